//! A job at one moment, and its row in the journal.

use super::record::{self, EndingRecord, SpecRecord};
use super::work::State;
use super::{Ending, Outcome, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::{Code, JobId, Result, error};
use video_mcp_store::journal::JobRow;

#[derive(Clone)]
pub struct Job {
    pub id: JobId,
    /// For a preparation, also the name of its folder.
    pub work_key: String,
    /// The caller's own, which can differ from the shared work's in how the result is shown.
    pub spec: Spec,
    pub state: State,
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    Queued,
    Running,
    Done,
    PartialSuccess,
    Failed,
    Cancelled,
}

impl JobStatus {
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

impl std::fmt::Display for JobStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Job {
    pub(super) fn new(spec: Spec, ending: Option<Ending>) -> Self {
        Self {
            id: JobId::random(),
            work_key: spec.work_key(),
            spec,
            state: State::default(),
            ending,
        }
    }

    /// `None` until the job has ended.
    pub fn result(&self) -> Option<&Result<Outcome>> {
        self.ending.as_ref().map(|ending| &ending.result)
    }

    pub fn status(&self) -> JobStatus {
        match self.result() {
            None if self.state.is_queued() => JobStatus::Queued,
            None => JobStatus::Running,
            Some(Err(cause)) if cause.code == Code::Cancelled => JobStatus::Cancelled,
            Some(Err(_)) => JobStatus::Failed,
            Some(Ok(outcome)) if is_partial(outcome) => JobStatus::PartialSuccess,
            Some(Ok(_)) => JobStatus::Done,
        }
    }

    pub(super) fn to_row(&self) -> Result<JobRow> {
        Ok(JobRow {
            job_id: self.id.clone(),
            work_key: self.work_key.clone(),
            video_id: self.spec.video_id().cloned(),
            version: record::VERSION,
            spec: record::write(&SpecRecord::from(&self.spec))?,
            ending: self.ending.clone().map(stored_ending).transpose()?,
        })
    }

    /// Fails with `not_found` if the row is damaged.
    pub(super) fn from_row(row: JobRow) -> Result<Self> {
        let damaged = |cause| {
            let id = &row.job_id;
            error!(
                NotFound,
                "The record of job {id} is damaged. Make the request again."
            )
            .caused_by(cause)
        };
        let spec: SpecRecord = record::read(row.version, &row.spec).map_err(damaged)?;
        let ending = row
            .ending
            .as_ref()
            .map(|json| record::read(row.version, json));
        let ending: Option<EndingRecord> = ending.transpose().map_err(damaged)?;
        Ok(Self {
            id: row.job_id,
            work_key: row.work_key,
            spec: spec.into(),
            state: State::default(),
            ending: ending.map(Ending::from),
        })
    }
}

pub(super) fn stored_ending(ending: Ending) -> Result<String> {
    record::write(&EndingRecord::from(ending))
}

fn is_partial(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Transcribed(transcribed) => transcribed.meta.partial,
        Outcome::Prepared(prepared) => prepared.partial,
        Outcome::Clipped => false,
        Outcome::Ingested(ingested) => ingested.videos.iter().any(|video| video.error.is_some()),
    }
}
