//! What each piece of work has finished, in order, so that it is not done again.

use super::{Journal, lenient_text};
use crate::database::{execute, rows};
use crate::now_ms;
use rusqlite::{Row, params};
use video_mcp_core::{Result, VideoId};

const CLEAR: &str = "DELETE FROM checkpoints WHERE work_key = ?";

pub struct Checkpoint {
    pub work_key: String,
    pub video_id: Option<VideoId>,
    /// How many checkpoints come before it.
    pub position: usize,
    /// The version of the record in `content`.
    pub version: u32,
    pub content: String,
}

impl Journal {
    pub fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        let statement = "INSERT OR REPLACE INTO checkpoints
            (work_key, video_id, position, version, content, saved_at_ms) VALUES (?, ?, ?, ?, ?, ?)";
        let values = params![
            checkpoint.work_key,
            checkpoint.video_id.as_ref().map(VideoId::as_str),
            checkpoint.position as i64,
            checkpoint.version,
            checkpoint.content,
            now_ms(),
        ];
        self.execute(statement, values).map(drop)
    }

    /// The unbroken run of checkpoints that `read` accepts, given each one's version and content.
    /// Any after it are dropped.
    pub fn checkpoints<T>(
        &self,
        work_key: &str,
        read: impl Fn(u32, &str) -> Option<T>,
    ) -> Result<Vec<T>> {
        let query = "SELECT position, version, content FROM checkpoints
            WHERE work_key = ? ORDER BY position";
        let mut positions = 0_i64..;
        let read_row = |row: &Row<'_>| {
            let is_next = row.get("position").ok() == positions.next();
            let version = row.get("version").unwrap_or_default();
            let content = lenient_text(row, "content")?.filter(|_| is_next);
            Ok(content.and_then(|content| read(version, &content)))
        };
        let found = self
            .0
            .write(|connection| rows(connection, query, [work_key], read_row))?;
        let count = found.len();
        let unbroken: Vec<T> = found.into_iter().map_while(|record| record).collect();
        if unbroken.len() < count {
            tracing::warn!(
                "checkpoint {} is missing or damaged: work goes on from there",
                unbroken.len()
            );
            let statement =
                "DELETE FROM checkpoints WHERE work_key = ? AND position NOT BETWEEN 0 AND ? - 1";
            self.execute(statement, (work_key, unbroken.len() as i64))?;
        }
        Ok(unbroken)
    }

    pub fn clear_checkpoints(&self, work_key: &str) -> Result<()> {
        self.execute(CLEAR, [work_key]).map(drop)
    }

    /// Works on a full disk, and leaves no trace of them. Nobody can read checkpoints between
    /// `is_needed` saying no and their deletion.
    pub fn erase_checkpoints(&self, work_key: &str, is_needed: impl Fn() -> bool) -> Result<()> {
        let erased = self.0.write_with_reserve(|connection| match is_needed() {
            true => Ok(0),
            false => execute(connection, CLEAR, [work_key]),
        })?;
        if erased > 0 {
            self.0.scrub()?;
        }
        Ok(())
    }

    /// The work that has saved no checkpoint since this time. While a job from before then is
    /// unfinished, it may still need any of them, so there is none.
    pub fn abandoned_before(&self, time_ms: i64) -> Result<Vec<String>> {
        let query = "SELECT work_key FROM checkpoints
            WHERE NOT EXISTS (SELECT * FROM jobs WHERE ending IS NULL AND created_at_ms < ?1)
            GROUP BY work_key HAVING max(saved_at_ms) < ?1";
        let key = |row: &Row<'_>| Ok(lenient_text(row, "work_key")?.unwrap_or_default());
        self.0
            .write(|connection| rows(connection, query, [time_ms], key))
    }

    /// Drops the checkpoints that no unfinished job can need, except those whose key begins with
    /// `kept_prefix`.
    pub fn drop_orphans(&self, kept_prefix: &str) -> Result<()> {
        let statement = "DELETE FROM checkpoints WHERE instr(work_key, ?) != 1 AND NOT EXISTS (
            SELECT * FROM jobs WHERE ending IS NULL
            AND (work_key = checkpoints.work_key OR video_id = checkpoints.video_id))";
        self.execute(statement, [kept_prefix])?;
        let statement =
            "DELETE FROM attempts WHERE NOT EXISTS (SELECT * FROM jobs WHERE ending IS NULL)";
        self.execute(statement, []).map(drop)
    }
}
