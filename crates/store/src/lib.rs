//! The data folder. Nothing else writes there. Every call blocks.

mod database;
mod files;
pub mod index;
pub mod journal;
mod library;
mod lock;
pub mod shelf;

pub use files::{free_bytes, private_folder, write_atomically};
pub use library::Library;
pub use lock::Lock;

use journal::Journal;
use shelf::Shelf;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use video_mcp_core::Result;

pub struct Store {
    pub library: Library,
    pub journal: Journal,
    pub shelf: Shelf,
    scratch: PathBuf,
    _lock: Lock,
}

impl Store {
    /// Also clears whatever an earlier run left half done.
    pub fn open(lock: Lock, cache: &Path) -> Result<Self> {
        let data = &lock.folder;
        let scratch = cache.join("scratch");
        private_folder(cache)?;
        files::empty_folder(&scratch)?;
        Ok(Self {
            library: Library::open(data)?,
            journal: Journal::open(&data.join("jobs.sqlite"))?,
            shelf: Shelf::open(&cache.join("shelf"), &scratch)?,
            scratch,
            _lock: lock,
        })
    }

    pub fn scratch_root(&self) -> &Path {
        &self.scratch
    }

    /// A folder that goes when it is dropped, or at the next start.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.scratch)?)
    }
}

/// Unix milliseconds.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
