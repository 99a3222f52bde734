//! `add_playlist`

use super::prepare::TranscriptArgs;
use crate::jobs::Spec;
use crate::pipelines::playlist::{Ingested, Ingestion, Status};
use crate::pipelines::words::{Policy, Wanted};
use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;
use video_mcp_core::{Millis, Result, TimeRange, fail, youtube_url};

const DEFAULT_VIDEOS: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlaylistArgs {
    /// A YouTube playlist or channel.
    pub url: String,
    /// From the top. Default 50, up to 500.
    pub max_videos: Option<usize>,
    /// Default any_captions_then_whisper.
    pub policy: Option<Policy>,
}

impl Service {
    pub async fn add_playlist(
        self: &Arc<Self>,
        args: PlaylistArgs,
        caller: &Caller,
    ) -> Result<Reply> {
        let (url, limit) = (
            youtube_url::playlist_url(&args.url)?,
            self.settings.limits.playlist_videos,
        );
        let max_videos = args.max_videos.unwrap_or(DEFAULT_VIDEOS.min(limit));
        if max_videos > limit {
            fail!(
                LimitExceeded,
                "max_videos is {max_videos}, and the limit is {limit} (VIDEO_MCP_MAX_PLAYLIST_VIDEOS)."
            );
        }
        super::count("max_videos", Some(max_videos), 1, limit)?;
        self.ensure_space(0)?;
        let mut transcript = TranscriptArgs::default();
        transcript.policy = args.policy.or(Some(Policy::AnyCaptionsThenWhisper));
        let words = Wanted {
            background: true,
            ..self.wanted_words(&transcript, TimeRange::ALL, true)?
        };
        let job = self
            .submit_and_wait(
                Spec::Playlist(Ingestion {
                    url,
                    max_videos,
                    words,
                }),
                None,
                Millis::ZERO,
                caller,
            )
            .await?;
        self.describe_job(job).await
    }
}

pub(crate) fn describe(spec: &Ingestion, done: &Ingested) -> Reply {
    let count = |status| {
        done.videos
            .iter()
            .filter(|video| video.status == status)
            .count()
    };
    let mut videos = crate::envelope::fitting(done.videos.iter().map(|video| json!(video)));
    if videos.len() < done.videos.len() {
        let brief = |video: &crate::pipelines::playlist::VideoOutcome| -> Value {
            json!({"video_id": video.video_id, "status": video.status, "code": video.error.as_ref().map(|cause| cause.code)})
        };
        videos = crate::envelope::fitting(done.videos.iter().map(brief));
    }
    let more = if done.videos.len() >= spec.max_videos {
        " There may be more videos: raise max_videos to get them."
    } else {
        ""
    };
    Reply::from(json!({
        "title": done.title,
        "added": count(Status::Added),
        "already_stored": count(Status::AlreadyStored),
        "no_transcript": count(Status::NoTranscript),
        "failed": count(Status::Failed),
        "skipped": count(Status::Skipped),
        "videos": videos,
        "note": format!("search_videos now covers these.{more}"),
    }))
    .untrusted()
}
