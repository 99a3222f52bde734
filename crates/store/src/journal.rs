//! Jobs and their checkpoints, so that both outlive the process. What they hold is the service's affair.

use crate::Reserve;
use crate::database::{Database, execute, rows};
use rusqlite::params;
use serde::{Serialize, de::DeserializeOwned};
use std::path::Path;
use std::sync::Arc;
use video_mcp_core::{JobId, Result};

const MIGRATIONS: [&str; 1] = [include_str!("../migrations/journal-1.sql")];

pub struct Entry<Spec, Ending> {
    pub job_id: JobId,
    /// Given once. Made again from a parsed `spec`, it could differ.
    pub work_key: String,
    pub spec: Spec,
    pub ending: Option<Ending>,
}

pub struct Journal(Database);

impl Journal {
    pub(crate) fn open(path: &Path, reserve: Arc<Reserve>) -> Result<Self> {
        Ok(Self(Database::open(path, &MIGRATIONS, reserve)?))
    }

    pub fn add(&self, entry: &Entry<impl Serialize, impl Serialize>) -> Result<()> {
        let ending = entry
            .ending
            .as_ref()
            .map(serde_json::to_string)
            .transpose()?;
        let row = params![
            entry.job_id.as_str(),
            entry.work_key,
            serde_json::to_string(&entry.spec)?,
            ending,
            crate::now_ms()
        ];
        self.0
            .write(|db| execute(db, "INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", row))
            .map(drop)
    }

    /// Only a job's first ending counts. Returns whether this was it.
    pub fn end(&self, job_id: &JobId, ending: &impl Serialize) -> Result<bool> {
        let row = (serde_json::to_string(ending)?, job_id.as_str());
        Ok(self.0.write(|db| {
            execute(
                db,
                "UPDATE jobs SET ending = ? WHERE job_id = ? AND ending IS NULL",
                row,
            )
        })? > 0)
    }

    pub fn remove(&self, job_id: &JobId) -> Result<()> {
        self.0
            .erase(|db| execute(db, "DELETE FROM jobs WHERE job_id = ?", [job_id.as_str()]))
            .map(drop)
    }

    /// Removes the ended jobs whose spec holds this text.
    pub fn remove_mentioning(&self, text: &str) -> Result<()> {
        self.0.erase(|db| {
            execute(
                db,
                "DELETE FROM jobs WHERE ending IS NOT NULL AND instr(spec, ?)",
                [text],
            )
        })?;
        Ok(())
    }

    pub fn get<S: DeserializeOwned, E: DeserializeOwned>(
        &self,
        job_id: &JobId,
    ) -> Result<Option<Entry<S, E>>> {
        Ok(self.entries("job_id = ?", [job_id.as_str()])?.pop())
    }

    pub fn of_work<S: DeserializeOwned, E: DeserializeOwned>(
        &self,
        work_key: &str,
    ) -> Result<Vec<Entry<S, E>>> {
        self.entries("work_key = ?", [work_key])
    }

    /// Oldest first.
    pub fn unfinished<S: DeserializeOwned, E: DeserializeOwned>(&self) -> Result<Vec<Entry<S, E>>> {
        self.entries("ending IS NULL", [])
    }

    /// The last `most` of the ended jobs that were made after this time, oldest first.
    pub fn ended_since<S: DeserializeOwned, E: DeserializeOwned>(
        &self,
        time_ms: i64,
        most: usize,
    ) -> Result<Vec<Entry<S, E>>> {
        let latest = "rowid IN (SELECT rowid FROM jobs WHERE created_at_ms > ? AND ending IS NOT NULL ORDER BY created_at_ms DESC LIMIT ?)";
        self.entries(latest, (time_ms, most as i64))
    }

    fn entries<S: DeserializeOwned, E: DeserializeOwned>(
        &self,
        filter: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<Entry<S, E>>> {
        let query = format!(
            "SELECT job_id, work_key, spec, ending FROM jobs WHERE {filter} ORDER BY created_at_ms"
        );
        let found: Vec<(String, String, String, Option<String>)> = self
            .0
            .write(|db| rows(db, &query, parameters, |row| row.try_into()))?;
        let entry = |(job_id, work_key, spec, ending): (String, String, String, Option<String>)| {
            let ending = ending.as_deref().map(serde_json::from_str).transpose()?;
            Ok(Entry {
                job_id: job_id.parse()?,
                work_key,
                spec: serde_json::from_str(&spec)?,
                ending,
            })
        };
        found.into_iter().map(entry).collect()
    }

    /// Drops the jobs that ended and were made before this time, unless `kept` still wants their work.
    pub fn forget_before(&self, time_ms: i64, kept: &[String]) -> Result<()> {
        let kept = serde_json::to_string(kept)?;
        let statement = "DELETE FROM jobs WHERE created_at_ms < ? AND ending IS NOT NULL
            AND work_key NOT IN (SELECT value FROM json_each(?))";
        self.0
            .write(|db| execute(db, statement, (time_ms, &kept)))
            .map(drop)
    }

    pub fn strikes(&self, work_key: &str) -> Result<u32> {
        Ok(self
            .0
            .write(|db| {
                rows(
                    db,
                    "SELECT strikes FROM attempts WHERE work_key = ?",
                    [work_key],
                    |row| row.get(0),
                )
            })?
            .pop()
            .unwrap_or(0))
    }

    /// Counts against a run until it proves otherwise. Returns the progress that earlier runs reached.
    pub fn strike(&self, work_key: &str, strikes: u32) -> Result<f32> {
        let statement = "INSERT INTO attempts VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET strikes = strikes + ?2 RETURNING furthest";
        Ok(self
            .0
            .write(|db| rows(db, statement, (work_key, strikes), |row| row.get(0)))?
            .pop()
            .unwrap_or(0.0))
    }

    /// Getting further than any earlier run forgives those runs, and leaves this one's `strikes`.
    pub fn reached(&self, work_key: &str, progress: f32, strikes: u32) -> Result<()> {
        let statement =
            "UPDATE attempts SET strikes = ?3, furthest = ?2 WHERE work_key = ?1 AND furthest < ?2";
        self.0
            .write(|db| execute(db, statement, (work_key, progress, strikes)))
            .map(drop)
    }

    /// A clean shutdown is nobody's fault.
    pub fn forgive_all(&self) -> Result<()> {
        self.0
            .write(|db| execute(db, "DELETE FROM attempts", []))
            .map(drop)
    }

    pub fn checkpoint(
        &self,
        work_key: &str,
        position: usize,
        content: &impl Serialize,
    ) -> Result<()> {
        let row = (work_key, position as i64, serde_json::to_string(content)?);
        self.0
            .write(|db| {
                execute(
                    db,
                    "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)",
                    row,
                )
            })
            .map(drop)
    }

    /// The unbroken run of checkpoints from position 0. Any after a gap are dropped.
    pub fn checkpoints<T: DeserializeOwned>(&self, work_key: &str) -> Result<Vec<T>> {
        let query =
            "SELECT position, content FROM checkpoints WHERE work_key = ? ORDER BY position";
        let found: Vec<(i64, String)> = self
            .0
            .write(|db| rows(db, query, [work_key], |row| row.try_into()))?;
        let unbroken = found
            .iter()
            .zip(0..)
            .map_while(|((position, content), expected)| {
                serde_json::from_str(content)
                    .ok()
                    .filter(|_| *position == expected)
            });
        let unbroken: Vec<T> = unbroken.collect();
        self.0.write(|db| {
            execute(
                db,
                "DELETE FROM checkpoints WHERE work_key = ? AND position >= ?",
                (work_key, unbroken.len() as i64),
            )
        })?;
        Ok(unbroken)
    }

    /// Drops the checkpoints and attempts of work that has ended.
    pub fn clear_work(&self, work_key: &str) -> Result<()> {
        self.0
            .write(|db| execute(db, "DELETE FROM checkpoints WHERE work_key = ?", [work_key]))?;
        self.0
            .write(|db| execute(db, "DELETE FROM attempts WHERE work_key = ?", [work_key]))
            .map(drop)
    }

    /// Drops every checkpoint. For when no job is left to resume.
    pub fn clear_all_work(&self) -> Result<()> {
        self.0
            .write(|db| execute(db, "DELETE FROM checkpoints", []))?;
        self.forgive_all()
    }
}
