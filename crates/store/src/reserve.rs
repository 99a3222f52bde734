//! Room that is held back for deleting. SQLite must write in order to delete, so without this a
//! full disk could never be emptied through the daemon.

use crate::files::absent_is_none;
use fs_err::os::unix::fs::OpenOptionsExt;
use parking_lot::Mutex;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use video_mcp_core::{Code, Result};

/// SQLite lets its log reach 4 MB, and emptying the log can grow the database by as much.
const RESERVE_BYTES: u64 = 5 << 20;

/// A file of filler in the data folder.
pub struct Reserve {
    path: PathBuf,
    /// Held while the room is lent, so that `restore` cannot take it back early.
    lending: Mutex<()>,
}

impl Reserve {
    pub(crate) fn in_folder(data: &Path) -> Self {
        Self {
            path: data.join("daemon.reserve"),
            lending: Mutex::new(()),
        }
    }

    /// Grows the reserve to its full size, or as far as the disk allows.
    pub fn restore(&self) {
        let _lending = self.lending.lock();
        self.refill();
    }

    /// Runs `work`. If the disk is full, runs it again with the reserve's room.
    pub(crate) fn lend_to<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match work() {
            Err(cause) if cause.code == Code::DiskFull => {}
            outcome => return outcome,
        }
        let _lending = self.lending.lock();
        absent_is_none(fs_err::remove_file(&self.path))?;
        let outcome = work();
        // Whatever filled the disk would otherwise take this room too.
        self.refill();
        outcome
    }

    fn refill(&self) {
        if let Err(cause) = self.append_filler() {
            tracing::debug!("the room for deleting is not all held: {cause}");
        }
    }

    fn append_filler(&self) -> io::Result<()> {
        let mut file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&self.path)?;
        let missing = RESERVE_BYTES.saturating_sub(file.metadata()?.len());
        file.write_all(&incompressible(missing as usize))
    }
}

/// Zeros would take no room on a file system that compresses.
fn incompressible(length: usize) -> Vec<u8> {
    let mut state = 1_u64;
    let mut xorshift = || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state.to_le_bytes()
    };
    let words: Vec<[u8; 8]> = (0..length.div_ceil(8)).map(|_| xorshift()).collect();
    let mut bytes = words.into_flattened();
    bytes.truncate(length);
    bytes
}
