//! Callers' jobs: making, resuming, finding, awaiting and ending them. Those that have ended are
//! only in the journal.

use super::job::stored_ending;
use super::keys::RESUMABLE_PREFIX;
use super::work::Claim;
use super::works::{Works, cancelled};
use super::{Ending, Job, Runner, Spec, Work};
use crate::metrics::Metrics;
use crate::sources::Source;
use crate::tasks::{Tasks, blocking, blocking_on};
use crate::{Caller, Settings};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tracing::Span;
use video_mcp_core::{Code, JobId, Millis, Result, VideoId, error};
use video_mcp_speech::Priority;
use video_mcp_store::journal::{JobRow, Journal};
use video_mcp_store::now_ms;

/// How long ended jobs, and the checkpoints of failed ones, are kept.
const KEPT_MS: i64 = 7 * 24 * 3600 * 1000;
/// Progress is sent at least this often, which keeps proxies from closing a quiet connection.
const HEARTBEAT: Duration = Duration::from_secs(5);
const RETRY_ENDING_EVERY: Duration = Duration::from_secs(5);

struct LiveJob {
    /// It has an ending here only while the journal has no room for that.
    job: Job,
    claim: Arc<Claim>,
    /// Cancelled when the job ends or the daemon stops, which wakes those who wait for it.
    over: CancellationToken,
    _place: Option<OwnedSemaphorePermit>,
}

impl LiveJob {
    fn snapshot(&self) -> Job {
        Job {
            state: self.claim.work.state(),
            ..self.job.clone()
        }
    }
}

impl Drop for LiveJob {
    fn drop(&mut self) {
        self.over.cancel();
    }
}

pub struct Jobs {
    journal: Arc<Journal>,
    works: Arc<Works>,
    tasks: Tasks,
    live: Mutex<HashMap<JobId, LiveJob>>,
    places: Arc<Semaphore>,
    capacity: usize,
    /// The longest that a call waits for a job.
    pub(crate) wait: Duration,
    sync_limit: Millis,
}

#[derive(Default)]
pub struct JobCounts {
    pub queued: usize,
    pub running: usize,
}

impl Jobs {
    pub(crate) fn new(
        settings: &Settings,
        journal: &Arc<Journal>,
        runner: impl Runner + 'static,
        metrics: &Arc<Metrics>,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let works = Works::new(
            journal.clone(),
            Box::new(runner),
            metrics.clone(),
            tasks.clone(),
        );
        Arc::new(Self {
            journal: journal.clone(),
            works: Arc::new(works),
            tasks: tasks.clone(),
            live: Mutex::default(),
            places: Arc::new(Semaphore::new(settings.limits.jobs)),
            capacity: settings.limits.jobs,
            wait: settings.wait,
            sync_limit: settings.sync_limit,
        })
    }

    /// A place among the unfinished jobs, for as long as it is held.
    pub(crate) fn admit(&self) -> Result<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().map_err(|_| {
            error!(
                Busy,
                "The server is busy: {} jobs are waiting, which is its limit. Try again in a \
                 minute.",
                self.capacity
            )
        })
    }

    /// Makes a job that the store has already answered.
    pub(crate) async fn record_answered(&self, spec: Spec, ending: Ending) -> Result<Job> {
        let job = Job::new(spec, Some(ending));
        let row = job.to_row()?;
        blocking_on(&self.journal, move |journal| journal.add(&row)).await?;
        Ok(job)
    }

    /// Makes a job and waits for it, unless `length` of video is too much to wait for. A failure
    /// that is seen by then is the call's own.
    pub(crate) async fn submit(
        self: &Arc<Self>,
        spec: Spec,
        length: Millis,
        caller: &Caller,
    ) -> Result<Job> {
        let place = self.admit()?;
        let job = Job::new(spec, None);
        let id = job.id.clone();
        let jobs = self.clone();
        // One blocking call, so that a caller who leaves cannot part the journal from the registry.
        blocking(move || {
            jobs.journal.add(&job.to_row()?)?;
            jobs.start(job, Some(place));
            Ok(())
        })
        .await?;
        let waits = !caller.interactive && length <= self.sync_limit;
        let patience = if waits { self.wait } else { Duration::ZERO };
        let job = self.wait_for(&id, patience, caller).await?;
        match job.result() {
            Some(Err(cause)) if cause.code != Code::Cancelled => Err(cause.clone()),
            _ => Ok(job),
        }
    }

    /// Starts the jobs that the last run left unfinished. `adopt` readies each one's source.
    pub(crate) async fn resume(self: &Arc<Self>, adopt: impl Fn(&mut Source)) -> Result<()> {
        let unfinished = blocking_on(&self.journal, |journal| {
            // A stop can come between a job's ending and the clearing up after it.
            if let Err(cause) = journal.drop_orphans(RESUMABLE_PREFIX) {
                tracing::warn!(
                    "old checkpoints could not be cleared: {}",
                    cause.with_causes()
                );
            }
            journal.unfinished()
        });
        for row in unfinished.await? {
            let id = row.job_id.clone();
            match Job::from_row(row) {
                Ok(mut job) => {
                    job.spec.source_mut().map(&adopt);
                    // A lowered limit must not lose the jobs above it.
                    self.start(job, self.admit().ok());
                }
                Err(cause) => {
                    tracing::warn!(job_id = %id, "job set aside: {}", cause.with_causes());
                    // If this cannot be written, the next start sets it aside again.
                    let _ = self.journal_ending(&id, Err(cause).into()).await;
                }
            }
        }
        Ok(())
    }

    fn start(self: &Arc<Self>, job: Job, place: Option<OwnedSemaphorePermit>) {
        let _in_span = span_of(&job).entered();
        tracing::info!("job started");
        let id = job.id.clone();
        let claim = self.works.claim(
            job.work_key.clone(),
            job.spec.clone(),
            Priority::foreground(),
        );
        let work = claim.work.clone();
        let over = self.tasks.stop_token();
        let live = LiveJob {
            job,
            claim,
            over,
            _place: place,
        };
        self.live.lock().insert(id.clone(), live);
        self.tasks.spawn(self.clone().follow(id, work));
    }

    /// Gives the job its work's ending. Checkpoints go only after that is journalled.
    async fn follow(self: Arc<Self>, id: JobId, work: Arc<Work>) {
        let ending = work.ended().await;
        loop {
            match self.journal_ending(&id, ending.clone()).await {
                Ok(true) => break,
                // It was cancelled first.
                Ok(false) => return,
                Err(cause) => tracing::warn!("the ending could not be journalled: {cause}"),
            }
            if let Some(live) = self.live.lock().get_mut(&id) {
                live.job.ending = Some(ending.clone());
                live.over.cancel();
            }
            tokio::time::sleep(RETRY_ENDING_EVERY).await;
        }
        match &ending.result {
            Ok(_) => tracing::info!("job done"),
            Err(cause) => tracing::info!(code = %cause.code, "job failed: {}", cause.with_causes()),
        }
        self.works
            .clear_up(&work, |work| !work.is_worth_resuming())
            .await;
        self.live.lock().remove(&id);
    }

    /// Only a job's first ending counts. Returns whether this was it.
    async fn journal_ending(&self, id: &JobId, ending: Ending) -> Result<bool> {
        let id = id.clone();
        blocking_on(&self.journal, move |journal| {
            journal.end(&id, &stored_ending(ending)?)
        })
        .await
    }

    /// Ends an unfinished job. If nobody else wants its work, that has stopped and left nothing by
    /// the time this returns.
    pub(crate) async fn cancel(self: &Arc<Self>, id: &JobId) -> Result<()> {
        let Some(work) = self.work_of(id) else {
            return Ok(());
        };
        let id = id.clone();
        let was_unfinished = blocking_on(self, move |jobs| {
            let ending = stored_ending(Err(cancelled()).into())?;
            let was_unfinished = jobs.journal.end_to_make_room(&id, &ending)?;
            if let Some(live) = jobs.live.lock().remove(&id) {
                span_of(&live.job).in_scope(|| tracing::info!("job cancelled"));
            }
            Ok(was_unfinished)
        });
        if was_unfinished.await? && work.stop.is_cancelled() {
            self.works.clear_up(&work, |_| true).await;
        }
        Ok(())
    }

    pub(crate) async fn get(&self, id: &JobId) -> Result<Job> {
        if let Some(job) = self.live.lock().get(id).map(LiveJob::snapshot) {
            return Ok(job);
        }
        let wanted = id.clone();
        let row = blocking_on(&self.journal, move |journal| journal.get(&wanted)).await?;
        Job::from_row(row.ok_or_else(|| {
            error!(
                NotFound,
                "There is no job {id}: it was deleted, or is over a week old. Make the request \
                 again."
            )
        })?)
    }

    /// The job once it has ended or `patience` has run out. The caller hears of progress meanwhile.
    pub(crate) async fn wait_for(
        &self,
        id: &JobId,
        patience: Duration,
        caller: &Caller,
    ) -> Result<Job> {
        let watched = |live: &LiveJob| (live.claim.work.watch(), live.over.clone());
        let watched = self.live.lock().get(id).map(watched);
        if let Some((mut states, over)) = watched.filter(|_| !patience.is_zero()) {
            let report_progress = async {
                loop {
                    let report = states.borrow_and_update().report();
                    caller
                        .progress
                        .as_ref()
                        .map(|progress| progress.try_send(report));
                    if let Ok(Err(_)) = tokio::time::timeout(HEARTBEAT, states.changed()).await {
                        break;
                    }
                }
            };
            let deadline = caller.began + patience.min(self.wait);
            let waiting = over.run_until_cancelled(report_progress);
            let _ = tokio::time::timeout_at(deadline, waiting).await;
        }
        self.get(id).await
    }

    /// The work behind an unfinished job.
    pub(crate) fn work_of(&self, id: &JobId) -> Option<Arc<Work>> {
        self.live.lock().get(id).map(|live| live.claim.work.clone())
    }

    /// The work under way on this video, whoever asked for it.
    pub(crate) fn works_on(&self, id: &VideoId) -> Vec<Arc<Work>> {
        self.works.on_video(id)
    }

    pub(crate) fn unfinished(&self) -> Vec<Job> {
        self.live.lock().values().map(LiveJob::snapshot).collect()
    }

    /// The jobs that share this work key, oldest first.
    pub(crate) async fn of_work(&self, work_key: &str) -> Result<Vec<Job>> {
        let key = work_key.to_owned();
        blocking_on(&self.journal, move |journal| {
            journal.of_work(&key).map(readable)
        })
        .await
    }

    /// The latest `most` jobs that ended after this time, latest first.
    pub(crate) async fn ended_since(&self, time_ms: i64, most: usize) -> Result<Vec<Job>> {
        blocking_on(&self.journal, move |journal| {
            journal.ended_since(time_ms, most).map(readable)
        })
        .await
    }

    pub(crate) fn counts(&self) -> JobCounts {
        let live = self.live.lock();
        let is_queued = |live: &&LiveJob| live.claim.work.state.borrow().is_queued();
        let queued = live.values().filter(is_queued).count();
        JobCounts {
            queued,
            running: live.len() - queued,
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.works.is_empty()
    }

    /// Removes the record of a job that has ended. It works on a full disk.
    pub(crate) async fn forget(&self, id: &JobId) -> Result<()> {
        let removed = id.clone();
        blocking_on(&self.journal, move |journal| journal.remove(&removed)).await?;
        self.live.lock().remove(id);
        Ok(())
    }

    /// Erases the video's ended jobs and its checkpoints. Returns whether there were any.
    pub(crate) async fn forget_video(&self, id: &VideoId) -> Result<bool> {
        let id = id.clone();
        blocking_on(&self.journal, move |journal| journal.erase_video(&id)).await
    }

    /// Drops orphaned checkpoints, and what is over a week old, except the jobs of the preparations
    /// named in `kept`.
    pub(crate) async fn forget_old(&self, kept: Vec<String>) -> Result<()> {
        let abandoned = blocking_on(&self.journal, move |journal| {
            // A resumed job that is cancelled before it nests again does not know all of its own.
            journal.drop_orphans(RESUMABLE_PREFIX)?;
            journal.forget_ended_before(now_ms() - KEPT_MS, &kept)?;
            journal.abandoned_before(now_ms() - KEPT_MS)
        });
        for key in abandoned.await? {
            self.works.drop_checkpoints(key).await?;
        }
        Ok(())
    }

    /// A clean stop is no job's fault.
    pub(crate) async fn record_clean_stop(&self) {
        if let Err(cause) = blocking_on(&self.journal, Journal::forgive_all).await {
            tracing::warn!("the stop could not be journalled: {}", cause.with_causes());
        }
    }
}

/// At the level of errors, so that the job is named whatever `LOG_LEVEL` is.
fn span_of(job: &Job) -> Span {
    let video_id = job.spec.video_id().map(tracing::field::display);
    tracing::error_span!(parent: None, "job", job_id = %job.id, video_id)
}

/// One damaged row must not hide the others.
fn readable(rows: Vec<JobRow>) -> Vec<Job> {
    rows.into_iter()
        .filter_map(|row| Job::from_row(row).ok())
        .collect()
}
