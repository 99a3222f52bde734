//! The library's transcripts, newest first.

use super::Index;
use crate::database::rows;
use video_mcp_core::transcript::Meta;
use video_mcp_core::{Millis, Result};

pub struct Listed {
    pub meta: Meta,
    pub title: String,
    pub duration: Millis,
}

impl Index {
    /// One page of those whose title, uploader or id holds `query`, and how many there are in all.
    pub fn list(&self, query: &str, limit: usize, offset: usize) -> Result<(Vec<Listed>, usize)> {
        let query = query.trim().to_lowercase();
        let matching =
            "?1 = '' OR +video_id IN (SELECT video_id FROM videos WHERE instr(filter, ?1))";
        let page = format!(
            "SELECT meta, title, duration_ms FROM transcripts JOIN videos USING (video_id) WHERE transcripts.rowid IN
             (SELECT rowid FROM transcripts WHERE {matching} ORDER BY created_at_ms DESC, video_id DESC LIMIT ?2 OFFSET ?3)
             ORDER BY created_at_ms DESC, video_id DESC"
        );
        let bounds = (
            &query,
            limit as i64,
            i64::try_from(offset).unwrap_or(i64::MAX),
        );
        let (found, total) = self.read(|db| {
            let found: Vec<(String, String, i64)> = rows(db, &page, bounds, |row| row.try_into())?;
            let total: Vec<i64> = rows(
                db,
                &format!("SELECT count(*) FROM transcripts WHERE {matching}"),
                [&query],
                |row| row.get(0),
            )?;
            Ok((found, total[0] as usize))
        })?;
        let listed = |(meta, title, duration): (String, String, i64)| {
            Ok(Listed {
                meta: serde_json::from_str(&meta)?,
                title,
                duration: Millis(duration as u64),
            })
        };
        Ok((found.into_iter().map(listed).collect::<Result<_>>()?, total))
    }
}
