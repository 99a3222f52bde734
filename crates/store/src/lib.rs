//! What the daemon keeps on disk: the library and its index, the job journal, the shelf of folders
//! that expire, and scratch space.
//!
//! Models, the token, the log and the socket share the data folder, but other crates write them.
//! Calls block on the disk unless their documentation says that they are quick.

mod database;
mod files;
pub mod index;
pub mod journal;
mod library;
mod lock;
pub mod records;
mod reserve;
mod scratch;
pub mod shelf;

pub use files::{free_bytes, private_folder, write_atomically};
pub use library::Library;
pub use lock::{Lock, Locks};
pub use reserve::Reserve;
pub use scratch::Scratch;

use index::Index;
use journal::Journal;
use shelf::Shelf;
use std::path::Path;
use std::sync::Arc;
use video_mcp_core::Result;

/// The parts of an open data folder and cache folder.
pub struct Store {
    pub library: Arc<Library>,
    pub index: Arc<Index>,
    pub journal: Arc<Journal>,
    pub shelf: Arc<Shelf>,
    pub scratch: Arc<Scratch>,
    pub reserve: Arc<Reserve>,
    /// Keep this for as long as any other part is in use.
    pub locks: Locks,
}

impl Store {
    /// Opens the data folder that `lock` holds, and removes an earlier run's temporary files.
    ///
    /// Fails if another daemon uses `cache`, if a database is from a newer release, or if the disk
    /// is full and has no reserve left.
    pub fn open(lock: Lock, cache: &Path) -> Result<Self> {
        let data = lock.folder().to_owned();
        let locks = Locks::acquire(lock, cache)?;
        // Leftovers go first, since the databases may need their room.
        let scratch = Arc::new(Scratch::open(&cache.join("scratch"))?);
        let staging = Scratch::open(&data.join("staging"))?;
        let shelf = Shelf::open(&cache.join("shelf"), scratch.clone())?;
        let reserve = Arc::new(Reserve::in_folder(&data));
        let journal = Journal::open(&data.join("jobs.sqlite"), reserve.clone())?;
        let index = Index::open(&data.join("index.sqlite"), reserve.clone())?;
        let library = Library::open(&data.join("transcripts"), staging, index.clone())?;
        reserve.restore();
        Ok(Self {
            library: Arc::new(library),
            index,
            journal: Arc::new(journal),
            shelf: Arc::new(shelf),
            scratch,
            reserve,
            locks,
        })
    }
}

/// The time now, in Unix milliseconds.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
