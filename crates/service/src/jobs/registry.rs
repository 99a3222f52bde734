//! The jobs that are under way. Those that have ended are only in the journal.

use super::{Claim, Ending, Job, Spec, Work};
use crate::Service;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use video_mcp_core::{JobId, Result, VideoId, error};
use video_mcp_store::journal::Entry;

/// Each holds an ffmpeg and a few windows. The scheduler shares the device among them.
const TRANSCRIPTIONS_AT_ONCE: usize = 24;

struct Live {
    claim: Arc<Claim>,
    /// The caller's own, which can differ from the work's in how the result is shown.
    spec: Spec,
    _place: Option<OwnedSemaphorePermit>,
}

impl Live {
    fn job(&self, id: &JobId) -> Job {
        let work = &self.claim.0;
        Job {
            id: id.clone(),
            work_key: work.key.clone(),
            spec: self.spec.clone(),
            state: work.state.borrow().clone(),
        }
    }
}

pub struct Registry {
    works: Mutex<HashMap<String, Weak<Claim>>>,
    jobs: Mutex<HashMap<JobId, Live>>,
    places: Arc<Semaphore>,
    capacity: usize,
    pub(crate) speech_slots: Semaphore,
    /// Each ffmpeg spreads over several cores by itself.
    pub(super) frame_slots: Semaphore,
    pub(super) playlist_slots: Semaphore,
    /// For pictures that a caller is waiting for.
    pub(crate) picture_slots: Semaphore,
    /// Work that was running at more than one crash runs alone, so that the culprit is found.
    pub(super) quarantine: Semaphore,
}

impl Registry {
    pub fn new(capacity: usize, cores: usize) -> Self {
        Self {
            works: Mutex::default(),
            jobs: Mutex::default(),
            places: Arc::new(Semaphore::new(capacity)),
            capacity,
            speech_slots: Semaphore::new(TRANSCRIPTIONS_AT_ONCE),
            frame_slots: Semaphore::new((cores / 4).max(2)),
            playlist_slots: Semaphore::new(1),
            picture_slots: Semaphore::new(cores.max(2)),
            quarantine: Semaphore::new(1),
        }
    }

    /// A place in the queue, for as long as it is held.
    pub fn admit(&self) -> Result<OwnedSemaphorePermit> {
        let busy = |_| {
            error!(
                Busy,
                "The server is busy: {} jobs are waiting, which is its limit. Try again in a minute.",
                self.capacity
            )
        };
        self.places.clone().try_acquire_owned().map_err(busy)
    }

    pub fn work_of(&self, job_id: &JobId) -> Option<Arc<Work>> {
        self.jobs
            .lock()
            .get(job_id)
            .map(|live| live.claim.0.clone())
    }

    pub fn live(&self, job_id: &JobId) -> Option<Job> {
        self.jobs.lock().get(job_id).map(|live| live.job(job_id))
    }

    pub fn all(&self) -> Vec<Job> {
        self.jobs
            .lock()
            .iter()
            .map(|(job_id, live)| live.job(job_id))
            .collect()
    }

    /// Also work that only other work asked for.
    pub fn works_on(&self, id: &VideoId) -> Vec<Arc<Work>> {
        let claims: Vec<Arc<Claim>> = self
            .works
            .lock()
            .values()
            .filter_map(Weak::upgrade)
            .collect();
        claims
            .iter()
            .map(|claim| claim.0.clone())
            .filter(|work| work.spec.uses(id))
            .collect()
    }

    /// How many jobs are queued, and how many are running.
    pub fn counts(&self) -> (usize, usize) {
        let jobs = self.jobs.lock();
        let queued = jobs
            .values()
            .filter(|live| live.claim.0.state.borrow().stage.is_none())
            .count();
        (queued, jobs.len() - queued)
    }

    /// Later requests start afresh. Returns false if one already has.
    pub(super) fn retire(&self, work: &Arc<Work>) -> bool {
        let mut works = self.works.lock();
        let replaced = works
            .get(&work.key)
            .and_then(Weak::upgrade)
            .is_some_and(|claim| !Arc::ptr_eq(&claim.0, work));
        if !replaced {
            works.remove(&work.key);
        }
        !replaced
    }
}

impl Service {
    pub fn is_idle(&self) -> bool {
        self.jobs.works.lock().is_empty() && !self.readings.are_under_way()
    }

    /// Joins the work if it is under way, and starts it if not.
    pub(crate) fn claim(self: &Arc<Self>, key: String, spec: Spec, background: bool) -> Arc<Claim> {
        let work = Work::new(key, spec, background);
        let mut works = self.jobs.works.lock();
        if let Some(claim) = works.get(&work.key).and_then(Weak::upgrade) {
            if !background {
                claim.0.background.raise();
            }
            return claim;
        }
        let claim = Arc::new(Claim(work.clone()));
        works.insert(work.key.clone(), Arc::downgrade(&claim));
        self.spawn(self.clone().run(work));
        claim
    }

    /// Makes a job. One that is answered from the store has its `ending` at once.
    pub(crate) async fn submit(
        self: &Arc<Self>,
        spec: Spec,
        ending: Option<Ending>,
    ) -> Result<JobId> {
        let place = ending.is_none().then(|| self.jobs.admit()).transpose()?;
        let (service, runtime) = (self.clone(), tokio::runtime::Handle::current());
        // One blocking step, so that a caller who leaves cannot part the journal from the registry.
        self.blocking(move |_| {
            let entry = Entry {
                job_id: JobId::random(),
                work_key: spec.key(),
                spec,
                ending,
            };
            service.store.journal.add(&entry)?;
            if place.is_some() {
                let _inside = runtime.enter();
                service.follow(entry.job_id.clone(), entry.work_key, entry.spec, place);
            }
            Ok(entry.job_id)
        })
        .await
    }

    pub(crate) async fn resume_jobs(self: &Arc<Self>) -> Result<()> {
        let unfinished = self.blocking(|service| {
            let unfinished = service.store.journal.unfinished::<Spec, Ending>()?;
            if unfinished.is_empty() {
                service.store.journal.clear_all_work()?;
            }
            Ok(unfinished)
        });
        for entry in unfinished.await? {
            self.follow(
                entry.job_id,
                entry.work_key,
                entry.spec,
                self.jobs.admit().ok(),
            );
        }
        Ok(())
    }

    /// Ties a job to its work, and journals how that ends.
    fn follow(
        self: &Arc<Self>,
        job_id: JobId,
        key: String,
        spec: Spec,
        place: Option<OwnedSemaphorePermit>,
    ) {
        let video_id = spec
            .source()
            .map(|source| tracing::field::display(source.id().clone()));
        tracing::info!(%job_id, video_id, "job started");
        let claim = self.claim(key, spec.clone(), false);
        let (service, work) = (self.clone(), claim.0.clone());
        self.jobs.jobs.lock().insert(
            job_id.clone(),
            Live {
                claim,
                spec,
                _place: place,
            },
        );
        self.spawn(async move {
            let ending = work.ended().await;
            // On a full disk the job stays in memory, where its ending can be read, until there is room.
            while let Err(cause) = service.end_job(&job_id, ending.clone()).await {
                tracing::warn!(%job_id, "the job's ending could not be journalled: {cause}");
                tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            }
        });
    }

    async fn end_job(self: &Arc<Self>, job_id: &JobId, ending: Ending) -> Result<()> {
        let job_id = job_id.clone();
        self.blocking(move |service| {
            if service.store.journal.end(&job_id, &ending)? {
                match &ending.result {
                    Ok(_) => tracing::info!(%job_id, "job done"),
                    Err(cause) => tracing::info!(%job_id, code = %cause.code, "job ended: {cause}"),
                }
            }
            service.jobs.jobs.lock().remove(&job_id);
            Ok(())
        })
        .await
    }

    /// Ends the job. If nobody else wants its work, that has stopped and left nothing by the time this returns.
    pub(crate) async fn cancel_job(self: &Arc<Self>, job_id: &JobId) -> Result<()> {
        let Some(work) = self.jobs.work_of(job_id) else {
            return Ok(());
        };
        self.end_job(job_id, Err(super::run::cancelled()).into())
            .await?;
        if work.cancel.is_cancelled() {
            work.ended().await;
        }
        Ok(())
    }
}
