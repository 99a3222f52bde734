//! `get_job_status`

use crate::jobs::{Job, Outcome, Spec};
use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{JobId, Millis, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArgs {
    pub job_id: JobId,
    /// Wait this long for the job to end, up to 45. Default 0.
    pub wait_sec: Option<f64>,
}

impl Service {
    pub async fn get_job_status(
        self: &Arc<Self>,
        args: StatusArgs,
        caller: &Caller,
    ) -> Result<Reply> {
        let patience = Duration::from_millis(
            Millis::from_argument("wait_sec", args.wait_sec.unwrap_or(0.0))?.0,
        );
        let job = self.await_job(&args.job_id, patience, caller).await?;
        self.describe_job(job).await
    }

    /// The job, with its result if it has one.
    pub(crate) async fn describe_job(self: &Arc<Self>, job: Job) -> Result<Reply> {
        let result = match (&job.spec, &job.state.result) {
            (Spec::Transcribe(spec), Some(Ok(Outcome::Transcribed(done)))) => {
                self.describe_transcribed(spec, done).await?
            }
            (_, Some(Ok(Outcome::Prepared(done)))) => self.describe_prepared(&job, done).await?,
            (Spec::Playlist(spec), Some(Ok(Outcome::Ingested(done)))) => {
                super::playlist::describe(spec, done)
            }
            (_, Some(_)) => Reply::default(),
            (_, None) => self.describe_unfinished(&job),
        };
        Ok(job.summary().with(result.fields.into()))
    }

    fn describe_unfinished(&self, job: &Job) -> Reply {
        let wait = json!({"job_id": job.id, "wait_sec": self.settings.wait.as_secs().max(1)});
        let mut note =
            format!("The job goes on without you. To wait for it, call get_job_status with {wait}");
        let mut reply = Reply::default();
        if let Some(work) = self.jobs.work_of(&job.id)
            && let Spec::Transcribe(spec) = &work.spec
            && !work.live.lock().segments.is_empty()
        {
            let read = json!({"video_id": spec.source.id(), "transcript_id": spec.transcript_id});
            note += &format!(" For the words so far, call read_transcript with {read}");
            reply = reply.with(read);
        }
        reply.with(json!({"note": note}))
    }
}
