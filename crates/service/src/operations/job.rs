//! A job as its caller sees it.

use super::paging::call_with;
use super::{ClipResult, PlaylistResult, PrepareResult, ReadArgs, TranscribeResult, Untrusted};
use crate::jobs::{Job, JobStatus, Jobs, Outcome, Spec, Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::{Error, JobId, Result, TranscriptId, VideoId};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobReply {
    #[serde(flatten)]
    pub job: JobSummary,
    /// `None` if the job failed or was cancelled.
    #[serde(flatten)]
    pub result: Option<JobResult>,
}

/// The fields that every job has.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobSummary {
    pub job_id: JobId,
    pub status: JobStatus,
    pub stage: String,
    pub progress: f64,
    pub eta_sec: Option<u64>,
    pub warnings: Vec<String>,
    pub error: Option<Error>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub video_id: Option<VideoId>,
    /// The video's, or a finished playlist's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untrusted: Option<Untrusted>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum JobResult {
    Transcribed(TranscribeResult),
    Prepared(PrepareResult),
    Playlist(PlaylistResult),
    Clipped(ClipResult),
    /// A preparation or a clip whose folder is gone.
    Expired {
        expired: bool,
        note: String,
    },
    Unfinished {
        /// Under which the words so far can be read, once there are some.
        #[serde(skip_serializing_if = "Option::is_none")]
        transcript_id: Option<TranscriptId>,
        note: String,
    },
}

impl JobSummary {
    pub(super) fn of(job: &Job) -> Self {
        let report = job.state.report();
        let source = job.spec.source();
        let title = match job.result() {
            Some(Ok(Outcome::Ingested(playlist))) => Some(playlist.title.clone()),
            _ => source.map(|source| source.video.title.clone()),
        };
        let unfinished = Self {
            job_id: job.id.clone(),
            status: job.status(),
            stage: report.stage,
            progress: (f64::from(report.progress) * 1000.0).floor() / 1000.0,
            eta_sec: report.eta_sec,
            warnings: job.state.warnings.clone(),
            error: None,
            video_id: job.spec.video_id().cloned(),
            untrusted: title.is_some().then(Untrusted::default),
            title,
        };
        match &job.ending {
            None => unfinished,
            Some(ending) => Self {
                stage: "finished".to_owned(),
                progress: if ending.result.is_ok() {
                    1.0
                } else {
                    unfinished.progress
                },
                eta_sec: None,
                warnings: ending.warnings.clone(),
                error: ending.result.as_ref().err().cloned(),
                ..unfinished
            },
        }
    }
}

impl JobReply {
    /// `result` is what the job made, if it has succeeded. An unfinished job says how to wait.
    pub(super) fn new(jobs: &Jobs, job: &Job, result: Option<JobResult>) -> Result<Self> {
        let result = match job.ending {
            Some(_) => result,
            None => Some(unfinished(jobs, job)?),
        };
        Ok(Self {
            job: JobSummary::of(job),
            result,
        })
    }
}

fn unfinished(jobs: &Jobs, job: &Job) -> Result<JobResult> {
    #[derive(Serialize)]
    struct Wait<'a> {
        job_id: &'a JobId,
        wait_sec: u64,
    }
    let wait = Wait {
        job_id: &job.id,
        wait_sec: jobs.wait.as_secs().max(1),
    };
    let mut note = String::new();
    if let Some(setback) = &job.state.setback {
        note = format!("A step failed, and the job is trying it again by itself: {setback} ");
    }
    note += &format!(
        "The job goes on without you. To wait for it, {}",
        call_with("get_job_status", &wait)?
    );
    let mut transcript_id = None;
    if let Some(work) = jobs.work_of(&job.id).map(Work::transcriber)
        && let Spec::Transcribe(spec) = &work.spec
        && !work.words.lock().segments.is_empty()
    {
        transcript_id = Some(spec.transcript_id.clone());
        let read = ReadArgs {
            transcript_id: transcript_id.clone(),
            ..ReadArgs::of(spec.source.id())
        };
        note += &format!(
            " For the words so far, {}",
            call_with("read_transcript", &read)?
        );
    }
    Ok(JobResult::Unfinished {
        transcript_id,
        note,
    })
}
