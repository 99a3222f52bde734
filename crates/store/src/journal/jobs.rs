//! One row for each job.

use super::{Journal, lenient_text};
use crate::database::{execute, rows};
use crate::now_ms;
use rusqlite::{Params, Row, params};
use video_mcp_core::{JobId, Result, VideoId};

const END: &str = "UPDATE jobs SET ending = ?, ended_at_ms = ? WHERE job_id = ? AND ending IS NULL";

pub struct JobRow {
    pub job_id: JobId,
    /// Given once. Made again from a parsed `spec`, it could differ.
    pub work_key: String,
    pub video_id: Option<VideoId>,
    /// The version of the records in `spec` and `ending`.
    pub version: u32,
    pub spec: String,
    pub ending: Option<String>,
}

impl Journal {
    pub fn add(&self, job: &JobRow) -> Result<()> {
        let statement = "INSERT INTO jobs
            (job_id, work_key, video_id, version, spec, ending, created_at_ms, ended_at_ms)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let now = now_ms();
        let values = params![
            job.job_id.as_str(),
            job.work_key,
            job.video_id.as_ref().map(VideoId::as_str),
            job.version,
            job.spec,
            job.ending,
            now,
            job.ending.as_ref().map(|_| now),
        ];
        self.execute(statement, values).map(drop)
    }

    /// Only a job's first ending counts. Returns whether this was it.
    pub fn end(&self, id: &JobId, ending: &str) -> Result<bool> {
        Ok(self.execute(END, (ending, now_ms(), id.as_str()))? > 0)
    }

    /// Like [`Self::end`], and it works on a full disk.
    pub fn end_to_make_room(&self, id: &JobId, ending: &str) -> Result<bool> {
        self.0.write_with_reserve(|connection| {
            Ok(execute(connection, END, (ending, now_ms(), id.as_str()))? > 0)
        })
    }

    /// Works on a full disk, and leaves no trace of the row.
    pub fn remove(&self, id: &JobId) -> Result<()> {
        let statement = "DELETE FROM jobs WHERE job_id = ?";
        self.0
            .erase(|connection| execute(connection, statement, [id.as_str()]).map(drop))
    }

    pub fn get(&self, id: &JobId) -> Result<Option<JobRow>> {
        Ok(self.jobs_where("job_id = ?", [id.as_str()])?.pop())
    }

    /// Oldest first.
    pub fn of_work(&self, work_key: &str) -> Result<Vec<JobRow>> {
        self.jobs_where("work_key = ? ORDER BY rowid", [work_key])
    }

    /// Oldest first.
    pub fn unfinished(&self) -> Result<Vec<JobRow>> {
        self.jobs_where("ending IS NULL ORDER BY created_at_ms, rowid", [])
    }

    /// The latest `most` jobs that ended after this time, latest first.
    pub fn ended_since(&self, time_ms: i64, most: usize) -> Result<Vec<JobRow>> {
        let filter = "ended_at_ms > ? ORDER BY ended_at_ms DESC, rowid DESC LIMIT ?";
        self.jobs_where(filter, (time_ms, most as i64))
    }

    /// Drops the jobs that ended before this time, unless their work key is among `kept`.
    pub fn forget_ended_before(&self, time_ms: i64, kept: &[String]) -> Result<()> {
        let statement = "DELETE FROM jobs
            WHERE ended_at_ms < ? AND work_key NOT IN (SELECT value FROM json_each(?))";
        self.execute(statement, (time_ms, serde_json::to_string(kept)?))
            .map(drop)
    }

    fn jobs_where(&self, filter: &str, parameters: impl Params) -> Result<Vec<JobRow>> {
        let query = format!("SELECT * FROM jobs WHERE {filter}");
        let found = self
            .0
            .write(|connection| rows(connection, &query, parameters, read_job))?;
        Ok(found.into_iter().flatten().collect())
    }
}

/// `None` for a row that no caller could name.
fn read_job(row: &Row<'_>) -> rusqlite::Result<Option<JobRow>> {
    let id = lenient_text(row, "job_id")?.unwrap_or_default();
    let Ok(job_id) = id.parse() else {
        tracing::warn!("job set aside: {id:?} in the journal is no job's id");
        return Ok(None);
    };
    Ok(Some(JobRow {
        job_id,
        work_key: lenient_text(row, "work_key")?.unwrap_or_default(),
        video_id: lenient_text(row, "video_id")?.and_then(|id| id.parse().ok()),
        version: row.get("version").unwrap_or_default(),
        spec: lenient_text(row, "spec")?.unwrap_or_default(),
        ending: lenient_text(row, "ending")?,
    }))
}
