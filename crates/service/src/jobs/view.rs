//! A job as its caller sees it, and the wait for its end.

use super::{Ending, Outcome, Spec, work::State};
use crate::{Caller, Reply, Service};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Code, JobId, Millis, Result, error};
use video_mcp_store::journal::Entry;

/// Progress is sent at least this often, which keeps proxies from closing a quiet connection.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub struct Job {
    pub id: JobId,
    pub work_key: String,
    pub spec: Spec,
    pub state: State,
}

impl From<Entry<Spec, Ending>> for Job {
    fn from(entry: Entry<Spec, Ending>) -> Self {
        let mut state = State::default();
        if let Some(Ending { result, warnings }) = entry.ending {
            (state.result, state.warnings) = (Some(result), warnings);
        }
        Self {
            id: entry.job_id,
            work_key: entry.work_key,
            spec: entry.spec,
            state,
        }
    }
}

impl Job {
    pub fn status(&self) -> &'static str {
        match &self.state.result {
            None if self.state.stage.is_none() => "queued",
            None => "running",
            Some(Err(cause)) if cause.code == Code::Cancelled => "cancelled",
            Some(Err(_)) => "failed",
            Some(Ok(outcome)) if outcome.is_partial() => "partial_success",
            Some(Ok(_)) => "done",
        }
    }

    /// The fields that every job has.
    pub fn summary(&self) -> Reply {
        let progress = self.state.progress();
        let mut reply = Reply::from(json!({
            "job_id": self.id,
            "status": self.status(),
            "stage": if self.state.result.is_some() { "finished" } else { &progress.stage },
            "progress": if matches!(self.state.result, Some(Ok(_))) { 1.0 } else { (f64::from(progress.progress) * 1000.0).floor() / 1000.0 },
            "eta_sec": progress.eta_sec.filter(|_| self.state.result.is_none()),
            "warnings": self.state.warnings,
            "error": self.state.result.as_ref().and_then(|result| result.as_ref().err()),
        }));
        if let Some(source) = self.spec.source() {
            reply = reply
                .with(json!({"video_id": source.id(), "title": source.video.title}))
                .untrusted();
        }
        reply
    }
}

impl Outcome {
    fn is_partial(&self) -> bool {
        match self {
            Self::Transcribed(transcribed) => transcribed.meta.partial,
            Self::Prepared(prepared) => prepared.partial,
            Self::Ingested(ingested) => ingested.videos.iter().any(|video| video.error.is_some()),
        }
    }
}

impl Service {
    pub(crate) async fn job(self: &Arc<Self>, id: &JobId) -> Result<Job> {
        if let Some(job) = self.jobs.live(id) {
            return Ok(job);
        }
        let wanted = id.clone();
        let entry = self
            .blocking(move |service| service.store.journal.get::<Spec, Ending>(&wanted))
            .await?;
        let entry = entry.ok_or_else(|| {
            error!(
                NotFound,
                "There is no job {id}: it was deleted, or is over a week old. Make the request again."
            )
        })?;
        Ok(entry.into())
    }

    /// The job once it has ended or `patience` has run out. The caller hears of progress meanwhile.
    pub(crate) async fn await_job(
        self: &Arc<Self>,
        id: &JobId,
        patience: Duration,
        caller: &Caller,
    ) -> Result<Job> {
        let deadline = caller.began.0 + patience.min(self.settings.wait);
        if let Some(work) = self.jobs.work_of(id) {
            let mut states = work.state.subscribe();
            while tokio::time::Instant::now() < deadline
                && self.jobs.work_of(id).is_some()
                && !self.stopping.is_cancelled()
            {
                let state = states.borrow_and_update().clone();
                if state.result.is_some() {
                    break;
                }
                if let Some(progress) = &caller.progress {
                    let _ = progress.try_send(state.progress());
                }
                let changed = tokio::time::timeout_at(
                    deadline.min(tokio::time::Instant::now() + HEARTBEAT),
                    states.changed(),
                );
                self.stopping.run_until_cancelled(changed).await;
            }
        }
        self.job(id).await
    }

    /// Submits a job and waits for it, unless the video is long. A failure seen by then is the call's own.
    pub(crate) async fn submit_and_wait(
        self: &Arc<Self>,
        spec: Spec,
        ending: Option<Ending>,
        length: Millis,
        caller: &Caller,
    ) -> Result<Job> {
        let id = self.submit(spec, ending).await?;
        let patience = if caller.impatient || length > self.settings.sync_limit {
            Duration::ZERO
        } else {
            self.settings.wait
        };
        let job = self.await_job(&id, patience, caller).await?;
        match job.state.result {
            Some(Err(cause)) if cause.code != Code::Cancelled => Err(cause),
            _ => Ok(job),
        }
    }

    /// Bounds a step that has no job by the call's wait. The step must go on by itself if dropped.
    pub(crate) async fn within_wait<T>(
        &self,
        caller: &Caller,
        step: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let deadline = caller.began.0 + self.settings.wait.max(Duration::from_secs(30));
        let slow = |_| {
            error!(
                Timeout,
                "The source is slow to answer. Make the same call again."
            )
        };
        tokio::time::timeout_at(deadline, step)
            .await
            .map_err(slow)?
    }
}
