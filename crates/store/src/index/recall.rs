//! What the index remembers of a file, for when the file is damaged.

use super::{Index, list, words};
use crate::database::rows;
use rusqlite::{Params, Row};
use video_mcp_core::search::Kind;
use video_mcp_core::transcript::{Meta, Segment};
use video_mcp_core::video::{Details, Video};
use video_mcp_core::{Millis, TranscriptId, VideoId};

impl Index {
    /// The video's title and duration, without its details.
    pub(crate) fn recall_video(&self, id: &VideoId) -> Option<Video> {
        // A row without a filter only announces a change.
        let query = "SELECT title, duration_ms FROM videos WHERE video_id = ? AND filter != ''";
        let video = |row: &Row<'_>| {
            Ok(Video {
                video_id: id.clone(),
                title: row.get(0)?,
                duration: words::millis_in(row, 1)?,
                details: Details::default(),
            })
        };
        self.recall(query, [id.as_str()], video).pop()
    }

    pub(crate) fn recall_meta(&self, id: &VideoId, transcript: &TranscriptId) -> Option<Meta> {
        let query = "SELECT meta FROM transcripts WHERE video_id = ? AND transcript_id = ?";
        let ids = [id.as_str(), transcript.as_str()];
        self.recall(query, ids, |row| list::meta_in(row, 0)).pop()
    }

    /// The rows of screen text, in order of their start.
    pub(crate) fn recall_screen_text(&self, id: &VideoId) -> Vec<Segment> {
        let query = "SELECT owner, starts_ms, end_ms, body FROM passages
            WHERE video_id = ? AND kind = ? AND id NOT IN obsolete ORDER BY id";
        let parameters = (id.as_str(), Kind::ScreenText as u8);
        let pieces = self.recall(query, parameters, |row| {
            Ok(Piece {
                owner: row.get(0)?,
                start: words::starts_in(row, 1)?[0],
                end: words::millis_in(row, 2)?,
                body: row.get(3)?,
            })
        });
        let mut rows: Vec<Segment> = pieces.chunk_by(Piece::shares_row).map(join).collect();
        rows.sort_by_key(|row| row.start);
        rows
    }

    /// An index that cannot be read remembers nothing.
    fn recall<T>(
        &self,
        query: &str,
        parameters: impl Params + Copy,
        read: impl Fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Vec<T> {
        self.with_file(|file| file.read(|db| rows(db, query, parameters, &read)))
            .unwrap_or_default()
    }
}

/// A passage of screen text. A long row has several.
struct Piece {
    owner: String,
    start: Millis,
    end: Millis,
    body: String,
}

impl Piece {
    fn shares_row(&self, other: &Self) -> bool {
        self.owner == other.owner && self.start == other.start && self.end == other.end
    }
}

/// Each passage begins with the last lines of the one before.
fn join(pieces: &[Piece]) -> Segment {
    let mut lines: Vec<&str> = Vec::new();
    for piece in pieces {
        let next: Vec<&str> = piece.body.lines().collect();
        let overlap = (1..next.len()).find(|&count| lines.ends_with(&next[..count]));
        lines.extend(&next[overlap.unwrap_or(0)..]);
    }
    let text = words::readable(&lines.join("\n"));
    Segment::new(pieces[0].start, pieces[0].end, text)
}
