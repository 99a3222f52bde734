//! `get_clip`

use super::{JobReply, JobResult, timestamp};
use crate::Caller;
use crate::clips::{self, Clips};
use crate::jobs::{Clipping, Job, Jobs, Spec};
use crate::sources::{Sources, with_source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use video_mcp_core::{Millis, Result, TimeRange, fail};
use video_mcp_media::audio::no_audio;

const LONGEST: Millis = Millis(600_000);
/// Durations are rounded, so an end this far past one still means the end.
const END_SLACK: Millis = Millis(1000);
/// Generous, for the clip and its download together.
const PICTURE_BYTES_PER_MS: u64 = 2000;
const SOUND_BYTES_PER_MS: u64 = 50;

with_source! {
    pub struct ClipArgs {
        /// Default 0.
        pub start_ms: Option<Millis>,
        /// Default: the video's end.
        pub end_ms: Option<Millis>,
        pub audio_only: Option<bool>,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClipResult {
    pub url: String,
    pub expires_at: String,
    pub start_ms: Millis,
    pub end_ms: Millis,
}

pub async fn get_clip(
    clips: &Clips,
    jobs: &Arc<Jobs>,
    sources: &Sources,
    args: ClipArgs,
    caller: &Caller,
) -> Result<JobReply> {
    let asked = TimeRange::new(args.start_ms, args.end_ms)?;
    args.end_ms.map_or(Ok(()), |_| check_length(asked))?;
    let source = sources.resolve(args.named()?, Some(asked), caller).await?;
    let video = &source.video;
    let range = asked.within(video.duration)?;
    if let Some(end) = args.end_ms.filter(|&end| end > video.duration + END_SLACK) {
        fail!(
            InvalidArgument,
            "end_ms is {}, but the video is only {} ms long.",
            end.0,
            video.duration.0
        );
    }
    check_length(range)?;
    let has_picture = video.details.picture.is_some() && args.audio_only != Some(true);
    if !has_picture && video.details.audio.is_none() {
        return Err(no_audio());
    }
    source.ensure_readable()?;
    let bytes_per_ms = if has_picture {
        PICTURE_BYTES_PER_MS
    } else {
        SOUND_BYTES_PER_MS
    };
    clips.disk.ensure_space(range.length().0 * bytes_per_ms)?;
    let spec = Clipping {
        source,
        range,
        has_picture,
        name: clips::new_name(has_picture),
    };
    let job = jobs
        .submit(Spec::Clip(spec), range.length(), caller)
        .await?;
    JobReply::new(jobs, &job, result_of(clips, &job, caller))
}

fn check_length(range: TimeRange) -> Result<()> {
    if range.length() > LONGEST {
        fail!(
            TooLong,
            "That is {} of video, and a clip lasts at most {}. Give start_ms and end_ms within that.",
            range.length().clock(),
            LONGEST.clock()
        );
    }
    Ok(())
}

/// `None` unless the job is a clip's that has succeeded.
pub(super) fn result_of(clips: &Clips, job: &Job, caller: &Caller) -> Option<JobResult> {
    let (Spec::Clip(spec), Some(Ok(_))) = (&job.spec, job.result()) else {
        return None;
    };
    Some(match clips.find(&spec.name) {
        Some(file) => JobResult::Clipped(ClipResult {
            url: clips.link(&spec.name, &file, caller.origin.as_deref()),
            expires_at: timestamp(file.expires_at_ms),
            start_ms: spec.range.start(),
            end_ms: spec.range.end(),
        }),
        None => JobResult::Expired {
            expired: true,
            note: "This clip has expired or been deleted. Call get_clip again.".to_owned(),
        },
    })
}
