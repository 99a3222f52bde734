//! `screen_text.json`: the text that was read from a video's frames.

use super::recovery::{Recovered, refuse_newer};
use super::{Library, SCREEN_TEXT};
use crate::records::{self, SegmentRecord, Stored};
use video_mcp_core::transcript::Segment;
use video_mcp_core::video::Video;
use video_mcp_core::{Result, VideoId};

impl Library {
    /// The rows of a video's screen text, if it has any. A file from a newer release is refused.
    pub fn screen_text(&self, id: &VideoId) -> Result<Vec<Segment>> {
        let path = self.folder(id).join(SCREEN_TEXT);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let recover = || {
            let rows: Vec<SegmentRecord> = records::convert(&self.index.recall_screen_text(id));
            Ok(Some(Recovered {
                json: encode(&rows)?,
                value: rows,
                source: "what the index has of it",
            }))
        };
        match self.read_or_recover::<Vec<SegmentRecord>, _>(&path, recover)? {
            Stored::Sound(rows) => Ok(records::convert(rows)),
            Stored::Newer => Err(records::from_newer_release(&path)),
            Stored::Missing | Stored::Damaged(_) => Ok(Vec::new()),
        }
    }

    /// Stores the video, and its screen text as `merge` leaves the stored rows.
    pub fn update_screen_text(
        &self,
        video: &Video,
        merge: impl FnOnce(&mut Vec<Segment>),
    ) -> Result<()> {
        let id = &video.video_id;
        let path = self.folder(id).join(SCREEN_TEXT);
        refuse_newer(&path)?;
        self.change(id, || {
            let mut rows = self.screen_text(id)?;
            merge(&mut rows);
            self.write_video(video)?;
            let json = encode(&records::convert(&rows))?;
            self.staging.write(&path, json.as_bytes())
        })
    }
}

/// Version 1 is a bare array. A later one must be an object, to have a place for its version.
fn encode(rows: &[SegmentRecord]) -> Result<String> {
    Ok(serde_json::to_string_pretty(rows)?)
}
