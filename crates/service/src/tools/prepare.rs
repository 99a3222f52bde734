//! `prepare_video`

use crate::envelope::{Paging, timestamp};
use crate::jobs::{Ending, Job, Outcome, Spec};
use crate::pipelines::outputs::{Extras, METADATA, Metadata, Published, expired};
use crate::pipelines::prepare::{Preparation, Prepared};
use crate::pipelines::speech::Transcription;
use crate::pipelines::words::{Policy, Wanted};
use crate::source::with_source;
use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use video_mcp_core::frames::{self, Content, ImagesArgs, Plan, Profile, SamplingArgs, Size};
use video_mcp_core::transcript::Task;
use video_mcp_core::video::Video;
use video_mcp_core::{Code, JobId, Millis, RangeArgs, Result, TimeRange, fail};
use video_mcp_speech::Options;

with_source! {
    pub struct PrepareArgs {
        pub range: Option<RangeArgs>,
        /// How many frames, and how large. auto is token_saver for files and content_first for YouTube.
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
    pub policy: Option<Policy>,
    model: Option<String>,
    language: Option<String>,
    task: Option<Task>,
    /// false joins speech into rows of about a minute.
    segment_timestamps: Option<bool>,
    word_timestamps: Option<bool>,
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

impl Service {
    pub async fn prepare_video(
        self: &Arc<Self>,
        args: PrepareArgs,
        caller: &Caller,
    ) -> Result<Reply> {
        let (named, range) = (args.named()?, args.range.unwrap_or_default().parse()?);
        let (transcript, output) = (
            args.transcript.unwrap_or_default(),
            args.output.unwrap_or_default(),
        );
        let mut words = self.wanted_words(&transcript, range, output.ephemeral != Some(true))?;
        let profiles = (
            args.optimization_profile.unwrap_or_default(),
            args.content_profile.unwrap_or_default(),
        );
        let options = (args.sampling, args.images.unwrap_or_default());
        // What is wrong whatever the video is refused before the video is looked up.
        Plan::check(profiles.0, &options, self.frame_limits())?;
        let source = self
            .within_wait(caller, self.resolve(named, caller))
            .await?;
        let length = self.check_length(&source.video, range)?;
        let plan = Plan::new(&source.video, range, profiles, options, self.frame_limits())?;
        words.options.range = range.open_past(source.video.duration);
        let spec = Preparation {
            sidecars: source
                .open_file()
                .iter()
                .flat_map(|file| &file.sidecars)
                .map(|(_, sidecar)| sidecar.id.to_string())
                .collect(),
            source,
            plan,
            words,
            segment_timestamps: transcript.segment_timestamps.unwrap_or(true),
            extras: Extras {
                context_markdown: output.generate_context_markdown.unwrap_or(false),
                timeline_jsonl: output.generate_timeline_jsonl.unwrap_or(false),
            },
            retain_source: output.source_retention == Some(Retention::RetainUntilJobExpiry),
        };
        let result = Ok(Outcome::Prepared(Prepared {
            partial: false,
            cached: true,
        }));
        let ending = self
            .published_warnings(spec.work_key())
            .await?
            .map(|warnings| Ending { result, warnings });
        if ending.is_none() {
            self.check_preparation(&spec, length).await?;
        }
        let length = if ending.is_some() {
            Millis::ZERO
        } else {
            length
        };
        let job = self
            .submit_and_wait(Spec::Prepare(spec.into()), ending, length, caller)
            .await?;
        self.describe_job(job).await
    }

    pub(crate) fn frame_limits(&self) -> frames::Limits {
        let limits = &self.settings.limits;
        frames::Limits {
            frames: limits.frames,
            pixels_a_side: limits.pixels_a_side,
            webp: self.settings.webp,
        }
    }

    pub(crate) fn wanted_words(
        &self,
        args: &TranscriptArgs,
        range: TimeRange,
        keep: bool,
    ) -> Result<Wanted> {
        let (policy, word_timestamps) = (
            args.policy.unwrap_or_default(),
            args.word_timestamps.unwrap_or(false),
        );
        if !policy.allows_whisper()
            && (args.model.is_some() || word_timestamps || args.task == Some(Task::Translate))
        {
            fail!(
                InvalidArgument,
                "transcript.model, task and word_timestamps are for Whisper, which this transcript.policy rules out."
            );
        }
        if word_timestamps && args.segment_timestamps == Some(false) {
            fail!(
                InvalidArgument,
                "transcript.word_timestamps needs segment_timestamps."
            );
        }
        let options = Options {
            range,
            word_timestamps,
            ..self.speech_options(args.model.as_deref(), args.language.as_deref(), args.task)?
        };
        Ok(Wanted {
            policy,
            options,
            keep,
            background: false,
        })
    }

    async fn check_preparation(self: &Arc<Self>, spec: &Preparation, length: Millis) -> Result<()> {
        let Video {
            details,
            duration,
            video_id,
            ..
        } = &spec.source.video;
        self.require_media(&spec.source)?;
        if spec.words.policy.allows_whisper() && details.audio.is_some() {
            // Anything else costs only the transcript, and the job says so.
            let checked = self
                .check_transcription(&Transcription::new(
                    spec.source.clone(),
                    spec.words.options.clone(),
                ))
                .await;
            checked.map(drop).or_else(|cause| {
                if cause.code == Code::InvalidArgument {
                    Err(cause)
                } else {
                    Ok(())
                }
            })?;
        }
        let Some(picture) = &details.picture else {
            return self.ensure_space(0);
        };
        let size = Size {
            width: picture.width,
            height: picture.height,
        };
        video_mcp_media::video::check_size(size, self.settings.limits.pixels_a_side)?;
        let (encoding, sizing) = spec.plan.look(true);
        let images =
            spec.plan.likely_frames() as u64 * encoding.estimate_bytes(sizing.apply(size).1);
        let download = details
            .size_bytes
            .filter(|_| !video_id.is_local())
            .unwrap_or(0)
            / duration.0.max(1)
            * length.0;
        self.ensure_space(images + download.min(length.0 * 1000))
    }

    /// A finished preparation. Asking for it starts its lifetime again.
    pub(crate) async fn published(self: &Arc<Self>, job_id: &JobId) -> Result<(String, Published)> {
        let job = self.job(job_id).await?;
        match (&job.spec, &job.state.result) {
            (Spec::Prepare(_), Some(Ok(_))) => {
                let name = job.work_key.clone();
                self.blocking(move |service| {
                    service
                        .store
                        .shelf
                        .get(&name)
                        .map(|held| (name, Published(held)))
                        .ok_or_else(expired)
                })
                .await
            }
            (Spec::Prepare(_), None) => fail!(
                NotReady,
                "The job is still {}. Wait for it with get_job_status and wait_sec.",
                job.status()
            ),
            (Spec::Prepare(_), Some(Err(cause))) => {
                fail!(NotFound, "The job has no frames: {cause}")
            }
            _ => fail!(
                InvalidArgument,
                "This job has no frames or timeline. They come from prepare_video."
            ),
        }
    }

    pub(crate) async fn describe_prepared(
        self: &Arc<Self>,
        job: &Job,
        done: &Prepared,
    ) -> Result<Reply> {
        let (name, published) = match self.published(&job.id).await {
            Err(cause) if cause.code == Code::NotFound => {
                return Ok(json!({"expired": true, "note": cause.message}).into());
            }
            published => published?,
        };
        let folder = published.clone();
        let metadata: Metadata = self.blocking(move |_| folder.json(METADATA)).await?;
        let uri = |part: &str| format!("{}{}/{part}", super::resources::PREFIX, job.id);
        let reply = Reply::from(json!({
            "cached": done.cached,
            "frame_count": metadata.frame_count,
            "frames_left_out": metadata.frames_left_out,
            "contact_sheet_count": metadata.contact_sheet_count,
            "optimization_profile": metadata.optimization_profile,
            "content_profile": metadata.content_profile,
            "transcript_source": metadata.transcript_source,
            "transcript_id": metadata.transcript_id,
            "language": metadata.language,
            "expires_at": timestamp(published.0.expires_at_ms()),
            "folder": published.0.folder.display().to_string(),
            "metadata_uri": uri("metadata"),
            "timeline_uri": uri("timeline"),
            "transcript_uri": uri("transcript"),
            "frame_uri_template": uri("frames/{frame_id}"),
        }));
        let page = self
            .timeline_page(&job.id, (name, published), (None, None), Paging::default())
            .await?;
        Ok(reply.with(page.fields.into()))
    }
}
