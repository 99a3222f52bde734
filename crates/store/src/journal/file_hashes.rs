//! The hashes of the files that have been read, so that none is read for it twice.

use super::Journal;
use crate::database::{execute, rows};
use video_mcp_core::Result;

const MOST_FILES: u32 = 100_000;

impl Journal {
    /// The file's SHA-256, if it was recorded in this state.
    pub fn file_hash(&self, file_key: &str, state_key: &str) -> Result<Option<[u8; 32]>> {
        let query = "SELECT sha256 FROM file_hashes WHERE file_key = ? AND state_key = ?";
        let found = self.0.write(|connection| {
            rows(connection, query, [file_key, state_key], |row| {
                Ok(row.get(0).ok())
            })
        })?;
        Ok(found.into_iter().flatten().next())
    }

    /// Beyond [`MOST_FILES`], the file that was read longest ago is forgotten.
    pub fn set_file_hash(&self, file_key: &str, state_key: &str, sha256: &[u8; 32]) -> Result<()> {
        let statement = "INSERT OR REPLACE INTO file_hashes VALUES (?, ?, ?)";
        self.execute(statement, (file_key, state_key, sha256))?;
        let statement =
            "DELETE FROM file_hashes WHERE rowid <= (SELECT max(rowid) FROM file_hashes) - ?";
        self.execute(statement, [MOST_FILES]).map(drop)
    }

    /// Works on a full disk, and leaves no trace of the hash.
    pub fn forget_file_hash(&self, sha256: &[u8]) -> Result<()> {
        let statement = "DELETE FROM file_hashes WHERE sha256 = ?";
        self.0
            .erase(|connection| execute(connection, statement, [sha256]).map(drop))
    }
}
