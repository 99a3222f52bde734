//! Who waits, and whose turn it is.

use super::{BatchRunner, Place};
use crate::Priority;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::oneshot;
use video_mcp_core::Result;

/// Names an open job.
#[derive(Clone, Copy, PartialEq)]
pub struct JobKey(u64);

/// A request, and the way back to its caller.
pub struct Waiting<R: BatchRunner> {
    pub job: JobKey,
    pub request: R::Request,
    pub reply: oneshot::Sender<Result<R::Reply>>,
    pub span: tracing::Span,
    pub queued_at: Instant,
}

impl<R: BatchRunner> Waiting<R> {
    /// The caller may have left, and then nobody is told.
    pub fn answer(self, reply: Result<R::Reply>) {
        let _ = self.reply.send(reply);
    }
}

struct OpenJob<R: BatchRunner> {
    key: JobKey,
    files: Arc<R::Files>,
    usual_batch_key: R::BatchKey,
    priority: Priority,
    waiting: VecDeque<Waiting<R>>,
    /// The count of served requests when it last got a slot. Zero if it never has.
    last_served: u64,
}

/// The least goes first: foreground before background, then a job that was never served, then the
/// one that was served longest ago.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_background: bool,
    last_served: u64,
}

impl<R: BatchRunner> OpenJob<R> {
    fn turn(&self) -> Turn {
        Turn {
            is_background: self.priority.is_background(),
            last_served: self.last_served,
        }
    }

    fn uses(&self, files: &Arc<R::Files>) -> bool {
        Arc::ptr_eq(&self.files, files)
    }

    /// Where its first request with this key is. With no key, any request will do.
    fn position_of(&self, key: Option<&R::BatchKey>) -> Option<usize> {
        self.waiting
            .iter()
            .position(|waiting| key.is_none_or(|key| *key == R::batch_key(&waiting.request)))
    }
}

/// One queue for each open job.
pub struct Queues<R: BatchRunner> {
    jobs: Vec<OpenJob<R>>,
    jobs_opened: u64,
    requests_served: u64,
    is_shut_down: bool,
}

impl<R: BatchRunner> Queues<R> {
    pub fn new() -> Self {
        Self {
            jobs: Vec::new(),
            jobs_opened: 0,
            requests_served: 0,
            is_shut_down: false,
        }
    }

    pub fn open(
        &mut self,
        files: Arc<R::Files>,
        usual_batch_key: R::BatchKey,
        priority: Priority,
    ) -> JobKey {
        self.jobs_opened += 1;
        let key = JobKey(self.jobs_opened);
        self.jobs.push(OpenJob {
            key,
            files,
            usual_batch_key,
            priority,
            waiting: VecDeque::new(),
            last_served: 0,
        });
        key
    }

    pub fn close(&mut self, key: JobKey) {
        self.jobs.retain(|job| job.key != key);
    }

    /// Drops every request, now and from now on, so that no caller waits for a lane that has ended.
    pub fn shut_down(&mut self) {
        self.is_shut_down = true;
        self.jobs.clear();
    }

    pub fn is_shut_down(&self) -> bool {
        self.is_shut_down
    }

    /// How many jobs fill the same batches as this one, itself included.
    pub fn sharing_batches_with(&self, key: JobKey) -> usize {
        let Some(own) = self.jobs.iter().find(|job| job.key == key) else {
            return 1;
        };
        self.jobs
            .iter()
            .filter(|job| job.uses(&own.files) && job.usual_batch_key == own.usual_batch_key)
            .count()
    }

    /// A request whose job has closed is dropped.
    pub fn push(&mut self, waiting: Waiting<R>, place: Place) {
        let job = self.jobs.iter_mut().find(|job| job.key == waiting.job);
        let Some(job) = job.filter(|_| !self.is_shut_down) else {
            return;
        };
        match place {
            Place::Front => job.waiting.push_front(waiting),
            Place::Back => job.waiting.push_back(waiting),
        }
    }

    /// Whether some job of this model is open, even if it has nothing ready just now.
    pub fn has_job(&self, files: &Arc<R::Files>) -> bool {
        self.jobs.iter().any(|job| job.uses(files))
    }

    /// How many requests wait for this model.
    pub fn waiting_for(&self, files: &Arc<R::Files>) -> usize {
        let jobs = self.jobs.iter().filter(|job| job.uses(files));
        jobs.map(|job| job.waiting.len()).sum()
    }

    /// The model of the job whose turn it is, among the models that are `allowed`.
    pub fn next_model(&self, allowed: impl Fn(&Arc<R::Files>) -> bool) -> Option<Arc<R::Files>> {
        self.jobs
            .iter()
            .filter(|job| !job.waiting.is_empty() && allowed(&job.files))
            .min_by_key(|job| job.turn())
            .map(|job| job.files.clone())
    }

    /// Fills a batch of up to `slots` with one request from each job in turn. A short queue is
    /// split between the `lanes`. If any request waits for the model, the batch is not empty.
    pub fn take_batch(
        &mut self,
        files: &Arc<R::Files>,
        slots: usize,
        lanes: usize,
    ) -> Vec<Waiting<R>> {
        let fair_share = self.waiting_for(files).div_ceil(lanes);
        let Some(first) = self.take_next(files, None) else {
            return Vec::new();
        };
        let key = R::batch_key(&first.request);
        let size = (slots / R::slots(&key)).min(fair_share);
        let mut batch = vec![first];
        while batch.len() < size
            && let Some(next) = self.take_next(files, Some(&key))
        {
            batch.push(next);
        }
        batch
    }

    /// Removes every request that waits for this model.
    pub fn take_all(&mut self, files: &Arc<R::Files>) -> Vec<Waiting<R>> {
        let jobs = self.jobs.iter_mut().filter(|job| job.uses(files));
        jobs.flat_map(|job| job.waiting.drain(..)).collect()
    }

    /// Puts a batch back where it came from.
    pub fn restore(&mut self, batch: Vec<Waiting<R>>) {
        for waiting in batch.into_iter().rev() {
            self.push(waiting, Place::Front);
        }
    }

    fn take_next(
        &mut self,
        files: &Arc<R::Files>,
        key: Option<&R::BatchKey>,
    ) -> Option<Waiting<R>> {
        let (position, job) = self
            .jobs
            .iter_mut()
            .filter(|job| job.uses(files))
            .filter_map(|job| Some((job.position_of(key)?, job)))
            .min_by_key(|(_, job)| job.turn())?;
        self.requests_served += 1;
        job.last_served = self.requests_served;
        job.waiting.remove(position)
    }
}
