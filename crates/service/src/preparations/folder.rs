//! A preparation's folder, before and after it is published. The methods here block.

use super::{Frame, Frames, Metadata};
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;
use video_mcp_core::timeline::{self, Row};
use video_mcp_core::{Error, Result, error};
use video_mcp_store::shelf::Held;

/// The subfolder in which a preparation keeps its download.
pub const RETAINED_SOURCE: &str = "source";
pub(super) const FRAMES: &str = "frames.json";
/// Appears when the frames have been read.
pub(super) const SCREEN_TEXT: &str = "screen_text.json";

/// The files that a caller can read whole.
#[derive(Clone, Copy)]
pub enum Document {
    Metadata,
    Timeline,
    Transcript,
}

impl Document {
    pub(super) fn file_name(self) -> &'static str {
        match self {
            Self::Metadata => "metadata.json",
            Self::Timeline => "timeline.tsv",
            Self::Transcript => "transcript.vtt",
        }
    }
}

/// Goes from the disk with its last clone, so a write that outlasts a cancelled job leaves nothing.
#[derive(Clone)]
pub struct StagedFolder(Arc<TempDir>);

impl StagedFolder {
    pub(super) fn new(folder: TempDir) -> Self {
        Self(Arc::new(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// `name` may lie in a subfolder.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path().join(name);
        fs_err::create_dir_all(path.parent().unwrap_or(self.path()))?;
        Ok(fs_err::write(path, bytes)?)
    }

    pub(super) fn finish(self) -> Result<TempDir> {
        Arc::into_inner(self.0)
            .ok_or_else(|| Error::internal("The frames are still being written."))
    }
}

/// A published preparation, which neither expires nor is evicted while this exists.
#[derive(Clone)]
pub struct Published {
    pub name: String,
    pub held: Held,
}

impl Published {
    pub fn path(&self, document: Document) -> PathBuf {
        self.held.folder.join(document.file_name())
    }

    pub fn text(&self, document: Document) -> Result<String> {
        fs_err::read_to_string(self.path(document)).map_err(|cause| expired().caused_by(cause))
    }

    pub fn metadata(&self) -> Result<Metadata> {
        self.json(Document::Metadata.file_name())
    }

    pub fn frames(&self) -> Result<Frames> {
        self.json(FRAMES)
    }

    pub fn timeline(&self) -> Result<Vec<Row>> {
        Ok(timeline::from_tsv(&self.text(Document::Timeline)?))
    }

    pub fn image(&self, frame: &Frame) -> Result<Vec<u8>> {
        self.bytes(&frame.file)
    }

    pub(super) fn has_screen_text(&self) -> bool {
        self.held.folder.join(SCREEN_TEXT).exists()
    }

    fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        fs_err::read(self.held.folder.join(name)).map_err(|cause| expired().caused_by(cause))
    }

    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.bytes(name)?).map_err(|cause| expired().caused_by(cause))
    }
}

pub fn expired() -> Error {
    error!(
        NotFound,
        "This job's frames have expired or been deleted. Call prepare_video again."
    )
}
