//! The SQLite index of the library. It holds nothing that cannot be rebuilt from the files, so a
//! damaged one is thrown away.
//!
//! From then until [`crate::Library::out_of_step`] is called, lists and searches fail with
//! `NotReady`, since they would otherwise answer that the library is empty.

mod erase;
mod file;
mod health;
mod list;
mod recall;
mod spelling;
mod update;
mod vectors;
mod words;

pub use list::Listed;
pub(crate) use update::Contents;
pub use vectors::{DIMENSIONS, Vector};
pub use words::{Filter, Found};

use crate::Reserve;
use crate::database;
use file::IndexFile;
use parking_lot::{Mutex, RwLock};
use rusqlite::Connection;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use video_mcp_core::{Error, Result, error};

/// Lists and searches the library.
pub struct Index {
    path: PathBuf,
    reserve: Arc<Reserve>,
    /// Every use holds the read lock, so that the file is replaced only when nothing uses it.
    current: RwLock<Current>,
    /// Erasing must empty the log, which the long read of a check would prevent.
    erasing_or_checking: Mutex<()>,
    /// Set when the file is replaced, and cleared by `needs_rebuild`.
    rebuild_wanted: AtomicBool,
    /// Set when the file is replaced, and cleared when the rebuild begins.
    awaits_rebuild: AtomicBool,
    /// The highest passage id that has been handed out for embedding. A new file's ids start above
    /// it, so that a vector that is under way cannot land on another passage.
    last_offered: AtomicI64,
}

struct Current {
    /// `None` if a replacement could not be made. The next use tries again.
    file: Option<IndexFile>,
    /// Counts replacements, so that callers who meet the same damage replace the file once.
    generation: u64,
}

impl Index {
    /// Reads only the schema, so that start-up is quick. The rest is checked behind.
    pub(crate) fn open(path: &Path, reserve: Arc<Reserve>) -> Result<Arc<Self>> {
        let file = IndexFile::open_or_replace(path, &reserve)?;
        let index = Arc::new(Self {
            path: path.to_owned(),
            reserve,
            current: RwLock::new(Current {
                file: Some(file),
                generation: 0,
            }),
            erasing_or_checking: Mutex::new(()),
            rebuild_wanted: AtomicBool::new(false),
            awaits_rebuild: AtomicBool::new(false),
            last_offered: AtomicI64::new(0),
        });
        health::watch(&index)?;
        Ok(index)
    }

    /// True once after the index has started afresh while running. The caller should then reindex
    /// what [`crate::Library::out_of_step`] lists. Quick.
    pub fn needs_rebuild(&self) -> bool {
        self.rebuild_wanted.swap(false, SeqCst)
    }

    /// Answers a caller's query, which a file that has just been replaced cannot do.
    fn query<T>(&self, mut work: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        self.with_file(|file| {
            self.check_ready()?;
            file.read(&mut work)
        })
    }

    fn check_ready(&self) -> Result<()> {
        if self.awaits_rebuild.load(SeqCst) {
            return Err(being_rebuilt());
        }
        Ok(())
    }

    /// If `work` meets damage, replaces the file and runs it again on the new one.
    fn with_file<T>(&self, mut work: impl FnMut(&IndexFile) -> Result<T>) -> Result<T> {
        let current = self.current.read();
        let generation = current.generation;
        if let Some(file) = &current.file {
            match work(file) {
                Err(cause) if health::is_due_to_damage(&self.path, &cause) => {
                    warn_of_damage(&self.path, &cause);
                }
                outcome => return outcome,
            }
        }
        drop(current);
        self.replace_file(generation)?;
        let current = self.current.read();
        work(current.file.as_ref().ok_or_else(being_rebuilt)?)
    }

    /// Does nothing if the file of that generation has already been replaced.
    fn replace_file(&self, generation: u64) -> Result<()> {
        let mut current = self.current.write();
        if current.generation == generation {
            current.file = None;
            current.generation += 1;
            self.awaits_rebuild.store(true, SeqCst);
            let last_passage = self.last_offered.load(SeqCst);
            current.file = Some(IndexFile::create(&self.path, &self.reserve, last_passage)?);
            self.rebuild_wanted.store(true, SeqCst);
        }
        Ok(())
    }
}

fn being_rebuilt() -> Error {
    error!(
        NotReady,
        "The index is being rebuilt. Ask again in a moment."
    )
}

fn warn_of_damage(path: &Path, cause: &Error) {
    let reason = database::reason(cause);
    tracing::warn!(
        "{} is damaged ({reason}), and is being rebuilt from the transcripts",
        path.display()
    );
}
