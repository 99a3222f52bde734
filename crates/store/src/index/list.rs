//! The library's transcripts, newest first.

use super::{Index, words};
use crate::database::{bad_value, rows, value};
use crate::records::{self, MetaRecord};
use rusqlite::Row;
use video_mcp_core::language::chinese_spellings;
use video_mcp_core::transcript::Meta;
use video_mcp_core::{Millis, Result};

/// A transcript, with its video's title and duration.
pub struct Listed {
    pub meta: Meta,
    pub title: String,
    pub duration: Millis,
}

impl Index {
    /// One page of those whose title, uploader or id holds `query`, and how many there are in all.
    pub fn list(&self, query: &str, limit: usize, offset: usize) -> Result<(Vec<Listed>, usize)> {
        let query = serde_json::to_string(&chinese_spellings(&query.trim().to_lowercase()))?;
        let matching = "?1 = '[\"\"]' OR +video_id IN
            (SELECT video_id FROM json_each(?1) CROSS JOIN videos WHERE instr(filter, value))";
        let newest_first = "ORDER BY created_at_ms DESC, video_id DESC";
        let count = format!("SELECT count(*) FROM transcripts WHERE {matching}");
        let page = format!(
            "SELECT meta, title, duration_ms FROM transcripts JOIN videos USING (video_id)
             WHERE transcripts.rowid IN
                 (SELECT rowid FROM transcripts WHERE {matching} {newest_first} LIMIT ?2 OFFSET ?3)
             {newest_first}"
        );
        let offset = i64::try_from(offset).unwrap_or(i64::MAX);
        self.query(|db| {
            let listed = rows(db, &page, (&query, limit as i64, offset), |row| {
                Ok(Listed {
                    meta: meta_in(row, 0)?,
                    title: row.get(1)?,
                    duration: words::millis_in(row, 2)?,
                })
            })?;
            let total: i64 = value(db, &count, [&query])?;
            Ok((listed, total as usize))
        })
    }
}

pub(super) fn meta_in(row: &Row<'_>, column: usize) -> rusqlite::Result<Meta> {
    let record = records::decode::<MetaRecord>(row.get_ref(column)?.as_str()?);
    let meta = record.sound().map(Meta::from);
    meta.ok_or_else(|| bad_value("a transcript's description"))
}
