//! `add_playlist`

use super::paging::fitting;
use super::{JobReply, JobResult, checked_count};
use crate::Caller;
use crate::disk::Disk;
use crate::jobs::{
    Ingestion, Job, Jobs, Outcome, Policy, Spec, VideoOutcome, VideoStatus, WordsWanted,
};
use crate::settings::Limits;
use crate::speech::Speech;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use video_mcp_core::transcript::Origin;
use video_mcp_core::{Code, Error, Millis, Result, VideoId, fail, youtube_url};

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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlaylistResult {
    pub added: usize,
    pub already_stored: usize,
    pub no_transcript: usize,
    pub failed: usize,
    pub skipped: usize,
    pub videos: Vec<PlaylistVideo>,
    pub note: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum PlaylistVideo {
    Full {
        video_id: VideoId,
        title: String,
        status: VideoStatus,
        #[serde(skip_serializing_if = "Option::is_none")]
        source: Option<Origin>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<Error>,
    },
    /// For a list that would not fit in a reply otherwise.
    Brief {
        video_id: VideoId,
        status: VideoStatus,
        code: Option<Code>,
    },
}

pub async fn add_playlist(
    disk: &Disk,
    jobs: &Arc<Jobs>,
    limits: &Limits,
    speech: &Speech,
    args: PlaylistArgs,
    caller: &Caller,
) -> Result<JobReply> {
    let url = youtube_url::playlist_url(&args.url)?;
    let limit = limits.playlist_videos;
    let max_videos = args.max_videos.unwrap_or(DEFAULT_VIDEOS.min(limit));
    if max_videos > limit {
        fail!(
            LimitExceeded,
            "max_videos is {max_videos}, and the limit is {limit} (VIDEO_MCP_MAX_PLAYLIST_VIDEOS)."
        );
    }
    checked_count("max_videos", max_videos, limit)?;
    disk.ensure_space(0)?;
    let words = WordsWanted {
        policy: args.policy.unwrap_or(Policy::AnyCaptionsThenWhisper),
        options: speech.options(None, None, None)?,
        keep: true,
        background: true,
    };
    let spec = Spec::Playlist(Ingestion {
        url,
        max_videos,
        words,
    });
    let job = jobs.submit(spec, Millis::ZERO, caller).await?;
    JobReply::new(jobs, &job, result_of(&job))
}

/// `None` unless the job is a playlist that has been gone through.
pub(super) fn result_of(job: &Job) -> Option<JobResult> {
    let (Spec::Playlist(spec), Some(Ok(Outcome::Ingested(done)))) = (&job.spec, job.result())
    else {
        return None;
    };
    let mut videos = fitting(done.videos.iter().cloned().map(PlaylistVideo::full));
    if videos.len() < done.videos.len() {
        videos = fitting(done.videos.iter().cloned().map(PlaylistVideo::brief));
    }
    let mut note = "search_videos now covers these.".to_owned();
    if done.videos.len() >= spec.max_videos {
        note += " There may be more videos: raise max_videos to get them.";
    }
    let count = |status| {
        done.videos
            .iter()
            .filter(|video| video.status == status)
            .count()
    };
    Some(JobResult::Playlist(PlaylistResult {
        added: count(VideoStatus::Added),
        already_stored: count(VideoStatus::AlreadyStored),
        no_transcript: count(VideoStatus::NoTranscript),
        failed: count(VideoStatus::Failed),
        skipped: count(VideoStatus::Skipped),
        videos,
        note,
    }))
}

impl PlaylistVideo {
    fn full(video: VideoOutcome) -> Self {
        let VideoOutcome {
            video_id,
            title,
            status,
            source,
            error,
        } = video;
        Self::Full {
            video_id,
            title,
            status,
            source,
            error,
        }
    }

    fn brief(video: VideoOutcome) -> Self {
        Self::Brief {
            video_id: video.video_id,
            status: video.status,
            code: video.error.map(|cause| cause.code),
        }
    }
}
