//! How often each piece of work was running when the daemon crashed.

use super::Journal;
use crate::database::rows;
use video_mcp_core::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attempts {
    /// What the crashes since the work last passed `furthest` count against it.
    pub strikes: u32,
    /// The most progress that any run made, from 0 to 1.
    pub furthest: f32,
}

impl Journal {
    pub fn attempts(&self, work_key: &str) -> Result<Attempts> {
        let query = "SELECT strikes, furthest FROM attempts WHERE work_key = ?";
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Attempts {
                strikes: row.get(0).unwrap_or_default(),
                furthest: row.get(1).unwrap_or_default(),
            })
        };
        let mut found = self
            .0
            .write(|connection| rows(connection, query, [work_key], read))?;
        Ok(found.pop().unwrap_or_default())
    }

    pub fn set_attempts(&self, work_key: &str, attempts: Attempts) -> Result<()> {
        let statement = "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?)";
        self.execute(statement, (work_key, attempts.strikes, attempts.furthest))
            .map(drop)
    }

    pub fn forgive(&self, work_key: &str) -> Result<()> {
        self.execute("DELETE FROM attempts WHERE work_key = ?", [work_key])
            .map(drop)
    }

    pub fn forgive_all(&self) -> Result<()> {
        self.execute("DELETE FROM attempts", []).map(drop)
    }
}
