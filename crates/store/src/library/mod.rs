//! Transcripts and what is known of their videos, as plain files. The files are the truth, and the
//! index follows them.
//!
//! People can reach these files, so any of them may be missing, damaged or copied. A folder's name
//! is its id, whatever the records inside say. What is damaged is recovered if it can be, and is
//! otherwise logged and skipped. It is never destroyed, except by deleting its video.

mod delete;
mod derived;
mod recovery;
mod salvage;
mod screen_text;
mod transcripts;
mod verified;
mod videos;

use crate::index::{Contents, Index};
use crate::{Scratch, files};
use parking_lot::ReentrantMutex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use verified::Versions;
use video_mcp_core::transcript::{Format, Meta};
use video_mcp_core::{Result, VideoId};

const VIDEO: &str = "video.json";
const META: &str = "meta.json";
const SCREEN_TEXT: &str = "screen_text.json";

/// The `transcripts` folder.
pub struct Library {
    root: PathBuf,
    staging: Scratch,
    index: Arc<Index>,
    /// Each `transcript.json` that is known to parse.
    parsed: Versions,
    /// Each file that is known to hold just what its transcript renders as.
    rendered: Versions,
    /// Reentrant, because a change reads files, and reading one may repair it.
    writing: ReentrantMutex<()>,
}

impl Library {
    pub(crate) fn open(root: &Path, staging: Scratch, index: Arc<Index>) -> Result<Self> {
        files::private_folder(root)?;
        Ok(Self {
            root: root.to_owned(),
            staging,
            index,
            parsed: Versions::default(),
            rendered: Versions::default(),
            writing: ReentrantMutex::new(()),
        })
    }

    /// The videos that have a folder, in order of id.
    pub fn video_ids(&self) -> Result<Vec<VideoId>> {
        ids_in(&self.root)
    }

    /// The videos to [`Self::reindex`] after a crash, a restore, or the loss of the index.
    ///
    /// Call it at the start and whenever [`Index::needs_rebuild`] says so. It first checks an index
    /// that is small, and finishes any deletion that was cut off.
    pub fn out_of_step(&self) -> Result<Vec<VideoId>> {
        self.index.begin_catching_up();
        let mut unindexed: BTreeSet<VideoId> = self.video_ids()?.into_iter().collect();
        let mut behind = Vec::new();
        for (name, is_stale) in self.index.staleness()? {
            if let Ok(id) = name.parse()
                && (!unindexed.remove(&id) || is_stale)
            {
                behind.push(id);
            }
        }
        behind.extend(unindexed);
        behind.sort();
        Ok(behind)
    }

    /// Makes the index say of a video what its files say.
    pub fn reindex(&self, id: &VideoId) -> Result<()> {
        self.change(id, || Ok(()))
    }

    /// The file of a transcript in a format. `Timed` has none, and is made from the JSON.
    pub fn path(&self, meta: &Meta, format: Format) -> PathBuf {
        let stored = match format {
            Format::Timed | Format::Words | Format::Rttm => Format::Json,
            other => other,
        };
        self.transcript_folder(meta).join(file_name(stored))
    }

    fn folder(&self, id: &VideoId) -> PathBuf {
        self.root.join(id.as_str())
    }

    fn transcript_folder(&self, meta: &Meta) -> PathBuf {
        self.folder(&meta.video_id)
            .join(meta.transcript_id.as_str())
    }

    /// Tells the index first, so that the next start finishes a change that was cut off.
    fn change(&self, id: &VideoId, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let writing = self.writing.lock();
        recovery::refuse_newer(&self.folder(id).join(VIDEO))?;
        let was_cut_off = self.index.mark_stale(id)?;
        if was_cut_off {
            self.drop_replaced(id, |_| true)?;
        }
        write()?;
        let any_obsolete = self.update_index(id)?;
        // Erasing can take a while, and other videos need not wait for it.
        drop(writing);
        if any_obsolete && let Err(cause) = self.index.erase_obsolete() {
            tracing::warn!(video_id = %id, "replaced words are still in the index: {cause}");
        }
        Ok(())
    }

    /// Returns whether any passage became obsolete.
    fn update_index(&self, id: &VideoId) -> Result<bool> {
        let Some(video) = self.video(id)? else {
            return self.index.remove(id).map(|()| true);
        };
        let metas = self.scan(id)?.into_metas();
        self.link(id, metas.first())?;
        self.index.update(&Contents {
            video: &video,
            metas: &metas,
            screen_text: &or_skipped(self.screen_text(id)),
            load: &|meta| or_skipped(self.untimed_transcript(meta)),
        })
    }
}

fn file_name(format: Format) -> String {
    format!("transcript.{format}")
}

/// The ids among the names of a folder's subfolders, in order.
fn ids_in<Id: std::str::FromStr + Ord>(folder: &Path) -> Result<Vec<Id>> {
    let names = files::names(folder)?;
    let id = |name: &String| name.parse().ok().filter(|_| folder.join(name).is_dir());
    let mut ids: Vec<Id> = names.iter().filter_map(id).collect();
    ids.sort();
    Ok(ids)
}

/// One file that cannot be read must not keep the rest of a video out of the index.
fn or_skipped<T: Default>(outcome: Result<T>) -> T {
    outcome
        .inspect_err(|cause| tracing::warn!("{cause}"))
        .unwrap_or_default()
}
