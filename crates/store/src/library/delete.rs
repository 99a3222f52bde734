//! Deletes a video from the files and the index.

use super::recovery::refuse_newer;
use super::{Library, META, SCREEN_TEXT, VIDEO, file_name, ids_in};
use crate::files;
use std::path::{Path, PathBuf};
use video_mcp_core::transcript::Format;
use video_mcp_core::{Result, TranscriptId, VideoId};

impl Library {
    /// Deletes a video's whole folder, however damaged, and returns whether there was one. Its
    /// words are then gone from the index's files too. Works on a full disk.
    ///
    /// A video with any record from a newer release is refused.
    pub fn delete(&self, id: &VideoId) -> Result<bool> {
        let folder = self.folder(id);
        let writing = self.writing.lock();
        let records = records_in(&folder)?;
        for record in &records {
            refuse_newer(record)?;
        }
        // Any name of eleven letters is a valid id, so the folder may be a stranger's.
        let is_ours = records.iter().any(|record| record.exists())
            || self.index.recall_video(id).is_some()
            || (folder.is_dir() && files::names(&folder)?.is_empty());
        // The files go first, since that frees the room that the index may need.
        let mut existed = false;
        if is_ours && let Some(discarded) = self.staging.discard(&folder)? {
            existed = true;
            discarded.delete()?;
        }
        self.index.remove(id)?;
        drop(writing);
        self.index.erase_obsolete()?;
        Ok(existed)
    }
}

/// Every place in a video's folder where a record may be.
fn records_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut records = vec![folder.join(VIDEO), folder.join(SCREEN_TEXT)];
    for id in ids_in::<TranscriptId>(folder)? {
        let transcript = folder.join(id.as_str());
        records.push(transcript.join(META));
        records.push(transcript.join(file_name(Format::Json)));
    }
    Ok(records)
}
