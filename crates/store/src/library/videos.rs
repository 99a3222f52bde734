//! `video.json`: what is known of a video.

use super::recovery::{Recovered, set_aside};
use super::{Library, SCREEN_TEXT, VIDEO};
use crate::files;
use crate::records::{self, Stored, VideoRecord};
use video_mcp_core::video::{Details, Video};
use video_mcp_core::{Result, VideoId};

impl Library {
    /// `None` if the library does not have the video. A record from a newer release is refused.
    ///
    /// A record that was lost comes back with a title and a duration at most. Its `fetched_at` is
    /// zero, which tells the caller to examine the source again.
    pub fn video(&self, id: &VideoId) -> Result<Option<Video>> {
        let path = self.folder(id).join(VIDEO);
        match self.read_or_recover::<VideoRecord, _>(&path, || self.recover_video(id))? {
            Stored::Sound(video) => Ok(Some(Video {
                video_id: id.clone(),
                ..video
            })),
            Stored::Newer => Err(records::from_newer_release(&path)),
            Stored::Missing | Stored::Damaged(_) => Ok(None),
        }
    }

    /// Stores the video, unless the stored record is the more recent.
    pub fn put_video(&self, video: &Video) -> Result<()> {
        self.change(&video.video_id, || self.write_video(video))
    }

    pub(super) fn write_video(&self, video: &Video) -> Result<()> {
        let folder = self.folder(&video.video_id);
        let path = folder.join(VIDEO);
        let is_as_good = |stored: Video| {
            stored == *video || stored.details.fetched_at > video.details.fetched_at
        };
        match records::read::<VideoRecord>(&path)? {
            Stored::Sound(stored) if is_as_good(stored.clone().into()) => return Ok(()),
            Stored::Newer => return Err(records::from_newer_release(&path)),
            Stored::Damaged(_) => set_aside(&path)?,
            Stored::Sound(_) | Stored::Missing => {}
        }
        files::private_folder(&folder)?;
        let json = records::encode(&VideoRecord::from(video))?;
        self.staging.write(&path, json.as_bytes())
    }

    fn recover_video(&self, id: &VideoId) -> Result<Option<Recovered<Video>>> {
        let folder = self.folder(id);
        let metas = self.scan(id)?.into_metas();
        let has_words = !metas.is_empty() || folder.join(SCREEN_TEXT).exists();
        let recalled = self.index.recall_video(id);
        let source = match recalled {
            Some(_) if has_words || folder.join(VIDEO).exists() => "the index",
            None if has_words => "its transcripts",
            _ => return Ok(None),
        };
        let video = recalled.unwrap_or_else(|| {
            let transcripts = metas.iter().filter_map(|meta| self.transcript(meta).ok());
            let segments = transcripts.flat_map(|transcript| transcript.segments);
            let last_end = segments.map(|segment| segment.end).max();
            Video {
                video_id: id.clone(),
                title: id.to_string(),
                duration: last_end.unwrap_or_default(),
                details: Details::default(),
            }
        });
        Ok(Some(Recovered {
            json: records::encode(&VideoRecord::from(&video))?,
            value: video,
            source,
        }))
    }
}
