//! `delete_job` and `delete_video`. Both work on a full disk.

use crate::clips::Clips;
use crate::disk::Disk;
use crate::jobs::{Job, JobStatus, Jobs, Spec};
use crate::preparations::Preparations;
use crate::sources::{Sources, not_in_library};
use crate::transcripts::Transcripts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use video_mcp_core::{JobId, Result, VideoId, fail};

const MOST_JOBS_NAMED: usize = 5;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteJobArgs {
    pub job_id: JobId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeleteJobReply {
    pub job_id: JobId,
    pub deleted: bool,
    pub status: JobStatus,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteVideoArgs {
    pub video_id: VideoId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeleteVideoReply {
    pub video_id: VideoId,
    pub deleted: bool,
}

/// An unfinished job stays in the journal as cancelled. One that has ended is forgotten.
pub async fn delete_job(
    clips: &Clips,
    jobs: &Arc<Jobs>,
    preparations: &Preparations,
    args: DeleteJobArgs,
) -> Result<DeleteJobReply> {
    let job = jobs.get(&args.job_id).await?;
    let is_unfinished = job.status().is_unfinished();
    if is_unfinished {
        jobs.cancel(&job.id).await?;
    }
    // Its folder goes unless another job has, or is about to have, the same one.
    let wants_the_folder =
        |other: &Job| other.id != job.id && !matches!(other.result(), Some(Err(_)));
    if matches!(job.spec, Spec::Prepare(_))
        && !jobs
            .of_work(&job.work_key)
            .await?
            .iter()
            .any(wants_the_folder)
    {
        preparations.remove(&job.work_key).await?;
    }
    if let Spec::Clip(spec) = &job.spec {
        clips.remove(&spec.name).await?;
    }
    if !is_unfinished {
        jobs.forget(&job.id).await?;
    }
    let status = if is_unfinished {
        JobStatus::Cancelled
    } else {
        job.status()
    };
    Ok(DeleteJobReply {
        job_id: job.id,
        deleted: true,
        status,
    })
}

pub async fn delete_video(
    disk: &Disk,
    jobs: &Jobs,
    preparations: &Preparations,
    sources: &Sources,
    transcripts: &Transcripts,
    args: DeleteVideoArgs,
) -> Result<DeleteVideoReply> {
    let id = args.video_id;
    ensure_unused(jobs, &id)?;
    let video = sources.video(&id).await;
    let hash = video.ok().and_then(|video| video.details.sha256);
    // A reader of text on screen would put the video back in the library.
    preparations.stop_reading_screens(&id).await;
    // The library may refuse, so it goes before anything else is removed.
    let mut existed = transcripts.delete_video(&id).await?;
    existed |= disk.remove_video(&id).await?;
    existed |= jobs.forget_video(&id).await?;
    sources.forget(&id, hash).await?;
    if !existed {
        return Err(not_in_library(&id));
    }
    Ok(DeleteVideoReply {
        video_id: id,
        deleted: true,
    })
}

fn ensure_unused(jobs: &Jobs, id: &VideoId) -> Result<()> {
    if jobs.works_on(id).is_empty() {
        return Ok(());
    }
    let users = jobs
        .unfinished()
        .into_iter()
        .filter(|job| job.spec.video_id() == Some(id));
    let users: Vec<String> = users
        .take(MOST_JOBS_NAMED)
        .map(|job| job.id.to_string())
        .collect();
    let users = if users.is_empty() {
        "a playlist".to_owned()
    } else {
        users.join(", ")
    };
    fail!(
        InUse,
        "A job is using this video ({users}). Wait for it, or end it with delete_job."
    )
}
