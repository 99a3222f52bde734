//! `get_video_info`

use super::prepare::shared_preparations;
use super::{TranscriptSummary, Untrusted};
use crate::Caller;
use crate::jobs::Jobs;
use crate::preparations::Preparations;
use crate::sources::{Sources, with_source};
use crate::transcripts::Transcripts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::audio_tracks::AudioTrack;
use video_mcp_core::captions::{self, Kind};
use video_mcp_core::frames::{self, Content, Encoding, Plan, PlanRequest, Profile, Size};
use video_mcp_core::video::{Audio, Chapter, Details, Picture, Video};
use video_mcp_core::{JobId, Millis, Result, TimeRange, VideoId, fail, text::excerpt};

const DESCRIPTION_CHARS: usize = 1000;
const MOST_CHAPTERS: usize = 150;
const MOST_AUDIO_TRACKS: usize = 64;
/// Of transcripts, and of preparations.
const MOST_LISTED: usize = 20;

with_source! {
    pub struct InfoArgs {
        /// For frame_plan, as in prepare_video.
        pub optimization_profile: Option<Profile>,
        pub content_profile: Option<Content>,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InfoReply {
    pub video_id: VideoId,
    pub title: String,
    pub uploader: Option<String>,
    pub duration_sec: f64,
    pub duration_string: String,
    pub upload_date: Option<String>,
    pub view_count: Option<u64>,
    /// Always false, since live streams are refused.
    pub is_live: bool,
    pub description: String,
    pub language: Option<String>,
    pub chapters: Vec<Chapter>,
    pub chapter_count: usize,
    pub subtitles_manual: Vec<String>,
    pub subtitles_auto: Vec<String>,
    pub video_stream: Option<Picture>,
    pub audio_stream: Option<Audio>,
    pub audio_tracks: Vec<AudioTrack>,
    pub size_bytes: Option<u64>,
    pub transcripts: Vec<TranscriptSummary>,
    pub preparations: Vec<PreparationSummary>,
    /// `None` without a picture.
    pub frame_plan: Option<FramePlan>,
    pub note: String,
    pub untrusted: Untrusted,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PreparationSummary {
    pub job_id: JobId,
    pub frame_count: usize,
}

/// What `prepare_video` would aim for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FramePlan {
    pub optimization_profile: Profile,
    pub content_profile: Content,
    pub base_interval_seconds: f64,
    pub soft_target_frames: usize,
    pub max_frames: usize,
    pub width: u32,
    pub height: u32,
    pub encoding: Encoding,
}

pub async fn get_video_info(
    jobs: &Jobs,
    preparations: &Preparations,
    sources: &Sources,
    transcripts: &Transcripts,
    args: InfoArgs,
    caller: &Caller,
) -> Result<InfoReply> {
    let source = sources.resolve(args.named()?, None, caller).await?;
    let frame_plan = frame_plan(&source.video, &args, preparations.limits)?;
    sources.remember(&source).await?;
    let stored = transcripts.of_video(source.id()).await?;
    let shared = shared_preparations(jobs, preparations, source.id()).await?;
    let prepared = shared.into_iter().map(|shared| PreparationSummary {
        job_id: shared.job_id,
        frame_count: shared.frames.len(),
    });
    let Video {
        video_id,
        title,
        duration,
        details,
    } = source.video.as_ref().clone();
    Ok(InfoReply {
        note: cheapest_way_to_the_words(&details, !stored.is_empty()).to_owned(),
        video_id,
        title,
        uploader: details.uploader,
        duration_sec: duration.seconds(),
        duration_string: as_players_show_it(duration),
        upload_date: details.upload_date,
        view_count: details.view_count,
        is_live: false,
        description: excerpt(&details.description, DESCRIPTION_CHARS),
        language: details.language,
        chapter_count: details.chapters.len(),
        chapters: details.chapters.into_iter().take(MOST_CHAPTERS).collect(),
        subtitles_manual: captions::languages(&details.tracks, Kind::Manual),
        subtitles_auto: captions::languages(&details.tracks, Kind::Auto),
        video_stream: details.picture,
        audio_stream: details.audio,
        audio_tracks: details
            .audio_tracks
            .into_iter()
            .take(MOST_AUDIO_TRACKS)
            .collect(),
        size_bytes: details.size_bytes,
        transcripts: stored
            .into_iter()
            .take(MOST_LISTED)
            .map(Into::into)
            .collect(),
        preparations: prepared.take(MOST_LISTED).collect(),
        frame_plan,
        untrusted: Untrusted::default(),
    })
}

fn frame_plan(video: &Video, args: &InfoArgs, limits: frames::Limits) -> Result<Option<FramePlan>> {
    let request = PlanRequest {
        profile: args.optimization_profile.unwrap_or_default(),
        content: args.content_profile.unwrap_or_default(),
        ..PlanRequest::default()
    };
    if request.profile == Profile::Custom {
        fail!(
            InvalidArgument,
            "optimization_profile custom has no plan of its own. Choose another, or leave it out."
        );
    }
    let Some(picture) = &video.details.picture else {
        return Ok(None);
    };
    let plan = Plan::new(video, TimeRange::ALL, &request, limits)?;
    let (encoding, sizing) = plan.look(plan.content == Content::TextHeavy);
    let (_, canvas) = sizing.apply(Size {
        width: picture.width.max(1),
        height: picture.height.max(1),
    });
    Ok(Some(FramePlan {
        optimization_profile: plan.profile,
        content_profile: plan.content,
        base_interval_seconds: Millis::from_seconds(plan.base_interval_seconds).seconds(),
        soft_target_frames: plan.soft_target(false),
        max_frames: plan.ceiling,
        width: canvas.width,
        height: canvas.height,
        encoding,
    }))
}

fn cheapest_way_to_the_words(details: &Details, is_stored: bool) -> &'static str {
    if is_stored {
        "A transcript is stored: read_transcript and search_videos answer at once."
    } else if details.tracks.iter().any(|track| !track.translated) {
        "Captions exist: get_subtitles is the cheapest way to the words."
    } else if details.audio.is_some() {
        "There are no captions: transcribe_video gets the words."
    } else {
        "There are no captions and no audio: prepare_video gets the pictures."
    }
}

/// `0:23`, `12:05` or `1:02:03`.
fn as_players_show_it(duration: Millis) -> String {
    let clock = duration.clock();
    let short = clock.strip_prefix("0:0").or(clock.strip_prefix("0:"));
    short.unwrap_or(&clock).to_owned()
}
