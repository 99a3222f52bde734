//! Jobs and their checkpoints, so that both outlive the process. The service gives them meaning.

mod attempts;
mod checkpoints;
mod file_hashes;
mod jobs;

pub use attempts::Attempts;
pub use checkpoints::Checkpoint;
pub use jobs::JobRow;

use crate::Reserve;
use crate::database::{Database, Sql, execute};
use rusqlite::types::ValueRef;
use rusqlite::{Params, Row};
use std::path::Path;
use std::sync::Arc;
use video_mcp_core::{Result, VideoId};

const MIGRATIONS: [&str; 2] = [
    include_str!("../../migrations/journal-1.sql"),
    include_str!("../../migrations/journal-2.sql"),
];

pub struct Journal(Database);

impl Journal {
    pub(crate) fn open(path: &Path, reserve: Arc<Reserve>) -> Result<Self> {
        Ok(Self(Database::open(path, &MIGRATIONS, reserve)?))
    }

    /// Erases the video's ended jobs and its checkpoints. Returns whether there were any.
    pub fn erase_video(&self, id: &VideoId) -> Result<bool> {
        self.0.erase(|connection| {
            let transaction = connection.transaction().sql()?;
            let mut erased = 0;
            for statement in [
                "DELETE FROM jobs WHERE video_id = ? AND ending IS NOT NULL",
                "DELETE FROM checkpoints WHERE video_id = ?",
            ] {
                erased += execute(&transaction, statement, [id.as_str()])?;
            }
            transaction.commit().sql()?;
            Ok(erased > 0)
        })
    }

    /// Runs one statement, and returns how many rows it changed.
    fn execute(&self, statement: &str, parameters: impl Params) -> Result<usize> {
        self.0
            .write(|connection| execute(connection, statement, parameters))
    }
}

/// A column as text, whatever it holds, so that one damaged row cannot fail a whole query.
fn lenient_text(row: &Row<'_>, column: &str) -> rusqlite::Result<Option<String>> {
    Ok(match row.get_ref(column)? {
        ValueRef::Null => None,
        value => Some(String::from_utf8_lossy(value.as_bytes().unwrap_or_default()).into_owned()),
    })
}
