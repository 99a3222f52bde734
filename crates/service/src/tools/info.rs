//! `get_video_info`

use crate::source::with_source;
use crate::{Caller, Reply, Service};
use serde_json::{Value, json};
use std::sync::Arc;
use video_mcp_core::captions::{self, Kind};
use video_mcp_core::frames::{Content, Plan, Profile, Size};
use video_mcp_core::video::Video;
use video_mcp_core::{Result, TimeRange, fail, text::excerpt};

const DESCRIPTION_CHARS: usize = 1000;
const MOST_CHAPTERS: usize = 150;
const MOST_TRANSCRIPTS: usize = 20;

with_source! {
    pub struct InfoArgs {
        /// For frame_plan, as in prepare_video.
        pub optimization_profile: Option<Profile>,
        pub content_profile: Option<Content>,
    }
}

impl Service {
    /// What `prepare_video` would aim for. Null without a picture.
    fn frame_plan(&self, video: &Video, profiles: (Profile, Content)) -> Result<Value> {
        if profiles.0 == Profile::Custom {
            fail!(
                InvalidArgument,
                "optimization_profile custom has no plan of its own. Choose another, or leave it out."
            );
        }
        let Some(picture) = &video.details.picture else {
            return Ok(Value::Null);
        };
        let plan = Plan::new(
            video,
            TimeRange::ALL,
            profiles,
            Default::default(),
            self.frame_limits(),
        )?;
        let (encoding, sizing) = plan.look(plan.content == Content::TextHeavy);
        let size = sizing
            .apply(Size {
                width: picture.width.max(1),
                height: picture.height.max(1),
            })
            .1;
        Ok(json!({
            "optimization_profile": plan.profile,
            "content_profile": plan.content,
            "base_interval_seconds": (plan.base_interval_seconds * 1000.0).round() / 1000.0,
            "soft_target_frames": plan.soft_target(false),
            "max_frames": plan.ceiling,
            "width": size.width,
            "height": size.height,
            "encoding": encoding,
        }))
    }

    pub async fn get_video_info(
        self: &Arc<Self>,
        args: InfoArgs,
        caller: &Caller,
    ) -> Result<Reply> {
        let source = self
            .within_wait(caller, self.resolve(args.named()?, caller))
            .await?;
        let profiles = (
            args.optimization_profile.unwrap_or_default(),
            args.content_profile.unwrap_or_default(),
        );
        let frame_plan = self.frame_plan(&source.video, profiles)?;
        self.remember(&source).await?;
        let id = source.id().clone();
        let (stored, prepared) = self
            .blocking(move |service| {
                Ok((
                    service.store.library.transcripts(&id)?,
                    service.prepared_frames(&id),
                ))
            })
            .await?;
        let prepared = prepared
            .iter()
            .take(MOST_TRANSCRIPTS)
            .map(|(job_id, frames)| json!({"job_id": job_id, "frame_count": frames.frames.len()}));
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
            "preparations": prepared.collect::<Vec<_>>(),
            "frame_plan": frame_plan,
            "note": note,
        });
        Ok(Reply::from(reply).untrusted())
    }
}
