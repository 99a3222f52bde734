//! One index file, with its connections and what is cached from it.

use super::{vectors, warn_of_damage};
use crate::database::{self, Database, execute};
use crate::{Reserve, files};
use parking_lot::Mutex;
use rusqlite::Connection;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::Result;

pub const MIGRATIONS: [&str; 3] = [
    include_str!("../../migrations/index-1.sql"),
    include_str!("../../migrations/index-2.sql"),
    include_str!("../../migrations/index-3.sql"),
];
const IDLE_READERS: usize = 4;

pub struct IndexFile {
    path: PathBuf,
    readers: Mutex<Vec<Connection>>,
    pub writer: Database,
    pub vectors: vectors::Cache,
}

impl IndexFile {
    /// Replaces a file whose schema cannot be read. One from a newer release is refused.
    pub fn open_or_replace(path: &Path, reserve: &Arc<Reserve>) -> Result<Self> {
        // The first release kept a damaged index under this name, deleted words and all.
        files::remove(&path.with_extension("damaged"))?;
        match Self::open(path, reserve) {
            Err(cause) if database::is_unreadable(&cause) => {
                warn_of_damage(path, &cause);
                Self::create(path, reserve, 0)
            }
            outcome => outcome,
        }
    }

    /// An empty index whose passage ids start above `last_passage`. The old file is deleted, since
    /// a copy would keep the words of videos that are deleted later.
    pub fn create(path: &Path, reserve: &Arc<Reserve>, last_passage: i64) -> Result<Self> {
        for file in database::files_of(path).iter().rev() {
            files::remove(file)?;
        }
        let file = Self::open(path, reserve)?;
        let statement = "INSERT INTO sqlite_sequence VALUES ('passages', ?)";
        file.writer
            .write_with_reserve(|db| execute(db, statement, [last_passage]))?;
        Ok(file)
    }

    fn open(path: &Path, reserve: &Arc<Reserve>) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            readers: Mutex::default(),
            writer: Database::open_unchecked(path, &MIGRATIONS, reserve.clone())?,
            vectors: vectors::Cache::default(),
        })
    }

    /// Readers never wait for the writer or for each other.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| database::connect_reader(&self.path), Ok)?;
        let outcome = work(&connection);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        outcome
    }
}
