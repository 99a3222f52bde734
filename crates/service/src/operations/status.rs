//! `get_job_status`

use super::{JobReply, clip, playlist, prepare, transcribe};
use crate::Caller;
use crate::clips::Clips;
use crate::jobs::{Jobs, Spec};
use crate::preparations::Preparations;
use crate::transcripts::Transcripts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use video_mcp_core::{JobId, Millis, Result};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArgs {
    pub job_id: JobId,
    /// Wait this long for the job to end, up to 45. Default 0.
    pub wait_sec: Option<f64>,
}

pub async fn get_job_status(
    clips: &Clips,
    jobs: &Jobs,
    preparations: &Preparations,
    transcripts: &Transcripts,
    args: StatusArgs,
    caller: &Caller,
) -> Result<JobReply> {
    let patience = Millis::from_argument("wait_sec", args.wait_sec.unwrap_or(0.0))?;
    let job = jobs
        .wait_for(&args.job_id, Duration::from_millis(patience.0), caller)
        .await?;
    let result = match job.spec {
        Spec::Transcribe(_) => transcribe::result_of(transcripts, &job).await?,
        Spec::Prepare(_) => prepare::result_of(preparations, &job).await?,
        Spec::Clip(_) => clip::result_of(clips, &job, caller),
        Spec::Playlist(_) => playlist::result_of(&job),
    };
    JobReply::new(jobs, &job, result)
}
