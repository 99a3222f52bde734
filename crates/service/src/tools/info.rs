//! `get_video_info`

use crate::source::with_source;
use crate::{Caller, Reply, Service};
use serde_json::json;
use std::sync::Arc;
use video_mcp_core::captions::{self, Kind};
use video_mcp_core::{Result, text::excerpt};

const DESCRIPTION_CHARS: usize = 1000;
const MOST_CHAPTERS: usize = 150;
const MOST_TRANSCRIPTS: usize = 20;

with_source! {
    pub struct InfoArgs {}
}

impl Service {
    pub async fn get_video_info(self: &Arc<Self>, args: InfoArgs, caller: &Caller) -> Result<Reply> {
        let source = self.within_wait(caller, self.resolve(args.named()?, caller)).await?;
        self.remember(&source).await?;
        let id = source.id().clone();
        let stored = self.blocking(move |service| service.store.library.transcripts(&id)).await?;
        let (video, details) = (&source.video, &source.video.details);
        let note = if !stored.is_empty() {
            "A transcript is stored: read_transcript and search_videos answer at once."
        } else if details.tracks.iter().any(|track| !track.translated) {
            "Captions exist: get_subtitles is the cheapest way to the words."
        } else if details.audio.is_some() {
            "There are no captions: transcribe_video gets the words."
        } else {
            "There are no captions and no audio: prepare_video gets the pictures."
        };
        let clock = video.duration.clock();
        let reply = json!({
            "video_id": video.video_id,
            "title": video.title,
            "uploader": details.uploader,
            "duration_sec": video.duration.seconds(),
            "duration_string": clock.strip_prefix("0:0").or(clock.strip_prefix("0:")).unwrap_or(&clock),
            "upload_date": details.upload_date,
            "view_count": details.view_count,
            // Live streams are refused before this.
            "is_live": false,
            "description": excerpt(&details.description, DESCRIPTION_CHARS),
            "language": details.language,
            "chapters": details.chapters[..details.chapters.len().min(MOST_CHAPTERS)],
            "chapter_count": details.chapters.len(),
            "subtitles_manual": captions::languages(&details.tracks, Kind::Manual),
            "subtitles_auto": captions::languages(&details.tracks, Kind::Auto),
            "video_stream": details.picture,
            "audio_stream": details.audio,
            "size_bytes": details.size_bytes,
            "transcripts": stored.iter().take(MOST_TRANSCRIPTS).map(super::list::describe).collect::<Vec<_>>(),
            "note": note,
        });
        Ok(Reply::from(reply).untrusted())
    }
}
