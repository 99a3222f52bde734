//! `prepare_video`, and finding what it made.

use super::paging::PageRequest;
use super::timeline::{TimelineRequest, timeline_page};
use super::{
    JobReply, JobResult, RESOURCE_PREFIX, SpeakersArg, TimelinePage, TranscriptSource, timestamp,
};
use crate::Caller;
use crate::jobs::{Ending, Job, Jobs, Outcome, Policy, Preparation, Prepared, Spec, WordsWanted};
use crate::preparations::{Extras, Frame, Preparations, Published, expired};
use crate::sources::{Sources, with_source};
use crate::speech::Speech;
use crate::tasks::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use video_mcp_core::frames::{Content, ImagesArgs, Plan, PlanRequest, Profile, SamplingArgs, Size};
use video_mcp_core::transcript::Task;
use video_mcp_core::{
    Code, JobId, RangeArgs, Result, SourceKind, TimeRange, TranscriptId, VideoId, fail,
};
use video_mcp_speech::Options;

/// No stream that frames come from is denser than this, which is 8 Mb/s.
const MOST_BYTES_PER_MS: u64 = 1000;

with_source! {
    pub struct PrepareArgs {
        pub range: Option<RangeArgs>,
        /// How many frames, and how large. auto is token_saver for files and content_first for
        /// YouTube.
        pub optimization_profile: Option<Profile>,
        /// text_heavy gives larger, sharper frames.
        pub content_profile: Option<Content>,
        pub sampling: Option<SamplingArgs>,
        pub images: Option<ImagesArgs>,
        pub transcript: Option<TranscriptArgs>,
        pub output: Option<OutputArgs>,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TranscriptArgs {
    /// The default never takes automatic captions. none is fastest.
    policy: Option<Policy>,
    model: Option<String>,
    language: Option<String>,
    audio_track: Option<u32>,
    task: Option<Task>,
    /// false joins speech into rows of about a minute.
    segment_timestamps: Option<bool>,
    word_timestamps: Option<bool>,
    /// Labels who speaks: true, or how many people do.
    speakers: Option<SpeakersArg>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputArgs {
    generate_context_markdown: Option<bool>,
    generate_timeline_jsonl: Option<bool>,
    /// Lasts 15 minutes, and adds nothing to the library.
    ephemeral: Option<bool>,
    source_retention: Option<Retention>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Retention {
    DeleteAfterProcessing,
    RetainUntilJobExpiry,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PrepareResult {
    pub cached: bool,
    pub frame_count: usize,
    pub frames_left_out: usize,
    pub contact_sheet_count: usize,
    pub optimization_profile: Profile,
    pub content_profile: Content,
    pub transcript_source: TranscriptSource,
    pub transcript_id: Option<TranscriptId>,
    pub language: Option<String>,
    pub expires_at: String,
    pub folder: String,
    pub metadata_uri: String,
    pub timeline_uri: String,
    pub transcript_uri: String,
    pub frame_uri_template: String,
    #[serde(flatten)]
    pub timeline: TimelinePage,
}

pub async fn prepare_video(
    jobs: &Arc<Jobs>,
    preparations: &Preparations,
    sources: &Sources,
    speech: &Speech,
    args: PrepareArgs,
    caller: &Caller,
) -> Result<JobReply> {
    // What is wrong whatever the video is refused before the video is looked up.
    let named = args.named()?;
    let range = args.range.unwrap_or_default().parse()?;
    let transcript = args.transcript.unwrap_or_default();
    let output = args.output.unwrap_or_default();
    let options = transcript.options(speech)?;
    let request = PlanRequest {
        profile: args.optimization_profile.unwrap_or_default(),
        content: args.content_profile.unwrap_or_default(),
        sampling: args.sampling,
        images: args.images.unwrap_or_default(),
    };
    request.check(preparations.limits)?;

    let source = sources.resolve(named, Some(range), caller).await?;
    let duration = source.video.duration;
    let length = sources.limits.check_length(duration, range)?.length();
    let spec = Box::new(Preparation {
        plan: Plan::new(&source.video, range, &request, preparations.limits)?,
        words: WordsWanted {
            policy: transcript.policy.unwrap_or_default(),
            options: Options {
                range: range.open_past(duration),
                ..options
            },
            keep: output.ephemeral != Some(true),
            background: false,
        },
        segment_timestamps: transcript.segment_timestamps.unwrap_or(true),
        extras: Extras {
            context_markdown: output.generate_context_markdown.unwrap_or(false),
            timeline_jsonl: output.generate_timeline_jsonl.unwrap_or(false),
        },
        retain_source: output.source_retention == Some(Retention::RetainUntilJobExpiry),
        sidecars: sources.sidecar_hashes(&source).await?,
        source,
    });
    let job = match find_whole(preparations, &spec).await? {
        Some((spec, warnings)) => {
            let result = Ok(Outcome::Prepared(Prepared {
                partial: false,
                cached: true,
            }));
            jobs.record_answered(Spec::Prepare(spec), Ending { result, warnings })
                .await?
        }
        None => {
            check(preparations, speech, &spec).await?;
            jobs.submit(Spec::Prepare(spec), length, caller).await?
        }
    };
    JobReply::new(jobs, &job, result_of(preparations, &job).await?)
}

/// A stored preparation that answers this one, and its warnings.
async fn find_whole(
    preparations: &Preparations,
    spec: &Preparation,
) -> Result<Option<(Box<Preparation>, Vec<String>)>> {
    let asked = &spec.words.options;
    for options in [asked.clone()]
        .into_iter()
        .chain(asked.under_earlier_default())
    {
        let mut spec = Box::new(spec.clone());
        spec.words.options = options;
        if let Some(warnings) = preparations.warnings_if_whole(&spec.name()).await? {
            return Ok(Some((spec, warnings)));
        }
    }
    Ok(None)
}

impl TranscriptArgs {
    fn options(&self, speech: &Speech) -> Result<Options> {
        let word_timestamps = self.word_timestamps.unwrap_or(false);
        let needs_whisper = self.model.is_some()
            || self.audio_track.is_some()
            || word_timestamps
            || self.task == Some(Task::Translate);
        if needs_whisper && !self.policy.unwrap_or_default().allows_whisper() {
            fail!(
                InvalidArgument,
                "transcript.model, audio_track, task and word_timestamps are for Whisper, which \
                 this transcript.policy rules out."
            );
        }
        if word_timestamps && self.segment_timestamps == Some(false) {
            fail!(
                InvalidArgument,
                "transcript.word_timestamps needs segment_timestamps."
            );
        }
        let speakers = SpeakersArg::parse(self.speakers)?;
        if speakers.is_some() && self.policy == Some(Policy::None) {
            fail!(
                InvalidArgument,
                "transcript.speakers needs words, which the policy none rules out."
            );
        }
        let options = speech.options(self.model.as_deref(), self.language.as_deref(), self.task)?;
        Ok(Options {
            word_timestamps,
            audio_track: self.audio_track,
            speakers,
            ..options
        })
    }
}

/// Refuses what is bound to fail, before any download.
async fn check(preparations: &Preparations, speech: &Speech, spec: &Preparation) -> Result<()> {
    let video = &spec.source.video;
    spec.source.ensure_readable()?;
    // Any failure but a bad argument costs only the transcript, and the job says so.
    if spec.words.policy.allows_whisper()
        && let Err(cause) = speech.check(&spec.source, &spec.words.options).await
        && cause.code == Code::InvalidArgument
    {
        return Err(cause);
    }
    let Some(picture) = &video.details.picture else {
        return preparations.disk.ensure_space(0);
    };
    let size = Size {
        width: picture.width,
        height: picture.height,
    };
    video_mcp_media::video::check_size(size, preparations.limits.pixels_a_side)?;
    let (encoding, sizing) = spec.plan.look(true);
    let (_, canvas) = sizing.apply(size);
    let image_bytes = spec.plan.likely_frames() as u64 * encoding.estimate_bytes(canvas);
    let download_bytes_per_ms = match video.video_id.kind() {
        SourceKind::Youtube => video.details.size_bytes.unwrap_or(0) / video.duration.0.max(1),
        SourceKind::File => 0,
    };
    let download_bytes = download_bytes_per_ms.min(MOST_BYTES_PER_MS) * spec.plan.range.length().0;
    preparations.disk.ensure_space(image_bytes + download_bytes)
}

/// `None` unless the job is a preparation that has succeeded.
pub(super) async fn result_of(preparations: &Preparations, job: &Job) -> Result<Option<JobResult>> {
    let Some(Ok(Outcome::Prepared(done))) = job.result() else {
        return Ok(None);
    };
    let Some(published) = preparations.get(&job.work_key).await? else {
        return Ok(Some(JobResult::Expired {
            expired: true,
            note: expired().message,
        }));
    };
    let folder = published.clone();
    let metadata = blocking(move || folder.metadata()).await?;
    let uri = |part: &str| format!("{RESOURCE_PREFIX}{}/{part}", job.id);
    let first_page = TimelineRequest {
        job_id: job.id.clone(),
        range: TimeRange::ALL,
        page: PageRequest::default(),
    };
    Ok(Some(JobResult::Prepared(PrepareResult {
        cached: done.cached,
        frame_count: metadata.frame_count,
        frames_left_out: metadata.frames_left_out,
        contact_sheet_count: metadata.contact_sheet_count,
        optimization_profile: metadata.optimization_profile,
        content_profile: metadata.content_profile,
        transcript_source: metadata.transcript_source,
        transcript_id: metadata.transcript_id,
        language: metadata.language,
        expires_at: timestamp(published.held.expires_at_ms()),
        folder: published.held.folder.display().to_string(),
        metadata_uri: uri("metadata"),
        timeline_uri: uri("timeline"),
        transcript_uri: uri("transcript"),
        frame_uri_template: uri("frames/{frame_id}"),
        timeline: timeline_page(preparations, published, first_page).await?,
    })))
}

/// What a job of `prepare_video` made. Asking for it starts its lifetime again.
pub(super) async fn published_by(
    jobs: &Jobs,
    preparations: &Preparations,
    job_id: &JobId,
) -> Result<Published> {
    let job = jobs.get(job_id).await?;
    if !matches!(job.spec, Spec::Prepare(_)) {
        fail!(
            InvalidArgument,
            "This job has no frames or timeline. They come from prepare_video."
        );
    }
    match job.result() {
        Some(Ok(_)) => preparations.get(&job.work_key).await?.ok_or_else(expired),
        Some(Err(cause)) => fail!(NotFound, "The job has no frames: {cause}"),
        None => fail!(
            NotReady,
            "The job is still {}. Wait for it with get_job_status and wait_sec.",
            job.status()
        ),
    }
}

/// A preparation that anyone may see, and a job by which to ask for it.
pub struct SharedPreparation {
    pub job_id: JobId,
    pub frames: Vec<Frame>,
}

/// The video's preparations that are not ephemeral. Looking renews nothing.
pub(super) async fn shared_preparations(
    jobs: &Jobs,
    preparations: &Preparations,
    id: &VideoId,
) -> Result<Vec<SharedPreparation>> {
    let shares_it = |job: &Job| {
        matches!(&job.spec, Spec::Prepare(spec) if spec.words.keep)
            && matches!(job.result(), Some(Ok(_)))
    };
    let mut shared = Vec::new();
    for published in preparations.of_video(id) {
        let job = jobs
            .of_work(&published.name)
            .await?
            .into_iter()
            .rfind(shares_it);
        if let Some(job) = job
            && let Ok(made) = blocking(move || published.frames()).await
        {
            shared.push(SharedPreparation {
                job_id: job.id,
                frames: made.frames,
            });
        }
    }
    Ok(shared)
}
