//! The file that describes a folder on the shelf, and marks it as ours.

use crate::records::{self, Stored};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::SystemTime;
use video_mcp_core::{JobId, Result, VideoId};

/// Its modification time is when the folder was last asked for.
pub const LABEL: &str = "label.json";

#[derive(Serialize, Deserialize)]
pub struct LabelRecord {
    /// The folder's name, which tells it from a copy that someone made. The first release did not
    /// record it.
    pub name: Option<String>,
    pub video_id: VideoId,
    pub lifetime_ms: u64,
    pub bytes: u64,
}

/// What an entry in the shelf's folder turns out to be.
pub enum Entry {
    Ours {
        label: LabelRecord,
        asked: SystemTime,
    },
    /// Ours by its name, but without a label that can be read.
    Broken,
    Newer,
    Foreign,
}

pub fn examine(root: &Path, name: &str) -> Result<Entry> {
    let folder = root.join(name);
    if !fs_err::symlink_metadata(&folder)?.is_dir() {
        return Ok(Entry::Foreign);
    }
    let file = folder.join(LABEL);
    Ok(match records::read::<LabelRecord>(&file)? {
        Stored::Newer => Entry::Newer,
        Stored::Sound(label) if label.name.as_deref() == Some(name) || is_usual(name) => {
            let asked = fs_err::metadata(&file)?.modified()?;
            Entry::Ours { label, asked }
        }
        Stored::Missing | Stored::Damaged(_) if is_usual(name) => Entry::Broken,
        Stored::Sound(_) | Stored::Missing | Stored::Damaged(_) => Entry::Foreign,
    })
}

/// Whether this is the name of an upload, a preparation or a clip.
fn is_usual(name: &str) -> bool {
    match name.split_once('-') {
        Some(("upload", id)) => id.starts_with("local-") && id.parse::<VideoId>().is_ok(),
        // A digest has the shape of a job's id.
        Some(("prepared" | "clip", digest)) => digest.parse::<JobId>().is_ok(),
        _ => false,
    }
}
