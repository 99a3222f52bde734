//! Who waits, and whose turn it is.

use super::{BatchRunner, MIN_IN_FLIGHT, Place};
use crate::Priority;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use video_mcp_core::Result;

/// What jobs keep under way until a model has loaded.
const ASSUMED_IN_FLIGHT: usize = 8;

/// Names an open job.
#[derive(Clone, Copy, PartialEq)]
pub struct JobKey(u64);

/// A request, and the way back to its caller.
pub struct Waiting<R: BatchRunner> {
    pub job: JobKey,
    pub request: R::Request,
    pub place: Place,
    pub reply: oneshot::Sender<Result<R::Reply>>,
    pub span: tracing::Span,
    pub queued_at: Instant,
}

impl<R: BatchRunner> Waiting<R> {
    /// The caller may have left, and then nobody is told.
    pub fn answer(self, reply: Result<R::Reply>) {
        let _ = self.reply.send(reply);
    }

    fn has_key(&self, key: &R::BatchKey) -> bool {
        R::batch_key(&self.request) == *key
    }

    fn is_deferred(&self) -> bool {
        self.place == Place::Deferred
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
    is_winding_down: bool,
    /// The lanes that could not load its model.
    refused_by: Vec<usize>,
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

    fn first_undeferred(&self) -> Option<&Waiting<R>> {
        self.waiting.iter().find(|waiting| !waiting.is_deferred())
    }

    fn is_refused_by_all(&self, lanes: &[usize]) -> bool {
        lanes.iter().all(|lane| self.refused_by.contains(lane))
    }
}

/// What a lane has taken on.
#[derive(Clone, Default)]
struct LaneLoad {
    /// The size of its batches. Zero if it takes none.
    slots: usize,
    /// The job of each request in its running batch.
    running: Vec<JobKey>,
}

/// The batch whose turn it is.
pub struct NextBatch<Key> {
    pub key: Key,
    /// How many requests with this key wait.
    pub ready: usize,
    /// How many of them a batch holds.
    pub capacity: usize,
}

impl<Key> NextBatch<Key> {
    pub fn is_full(&self) -> bool {
        self.ready >= self.capacity
    }
}

/// One queue for each open job.
pub struct Queues<R: BatchRunner> {
    jobs: Vec<OpenJob<R>>,
    lanes: Vec<LaneLoad>,
    jobs_opened: u64,
    requests_served: u64,
    is_shut_down: bool,
}

impl<R: BatchRunner> Queues<R> {
    pub fn new(lanes: usize) -> Self {
        Self {
            jobs: Vec::new(),
            lanes: vec![LaneLoad::default(); lanes],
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
            is_winding_down: false,
            refused_by: Vec::new(),
        });
        key
    }

    pub fn wind_down(&mut self, key: JobKey) {
        if let Some(job) = self.jobs.iter_mut().find(|job| job.key == key) {
            job.is_winding_down = true;
        }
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

    /// A request whose job has closed is dropped.
    pub fn push(&mut self, waiting: Waiting<R>) {
        let is_first = waiting.place == Place::Front;
        self.insert(waiting, is_first);
    }

    /// Puts a batch back where it came from.
    pub fn restore(&mut self, batch: Vec<Waiting<R>>) {
        for waiting in batch.into_iter().rev() {
            self.insert(waiting, true);
        }
    }

    fn insert(&mut self, waiting: Waiting<R>, is_first: bool) {
        let job = self.jobs.iter_mut().find(|job| job.key == waiting.job);
        match job.filter(|_| !self.is_shut_down) {
            Some(job) if is_first => job.waiting.push_front(waiting),
            Some(job) => job.waiting.push_back(waiting),
            None => {}
        }
    }

    /// How many requests a job should have under way. The jobs that fill the same batches keep one
    /// running on each lane and one more ready. Each has its share of that, or what the rest leave.
    pub fn appetite(&self, key: JobKey) -> usize {
        let Some(own) = self.jobs.iter().find(|job| job.key == key) else {
            return MIN_IN_FLIGHT;
        };
        let slots = self.lanes.iter().map(|lane| lane.slots);
        let wanted = match slots.clone().max() {
            None | Some(0) => ASSUMED_IN_FLIGHT,
            Some(largest) => slots.sum::<usize>() + largest,
        };
        let others: Vec<usize> = self
            .jobs_of(&own.files)
            .filter(|job| job.key != key && job.usual_batch_key == own.usual_batch_key)
            .map(|job| self.under_way(job))
            .collect();
        let share = wanted.div_ceil(others.len() + 1);
        let left = wanted.saturating_sub(others.iter().sum());
        let deferred = own.waiting.iter().filter(|waiting| waiting.is_deferred());
        share.max(left).max(MIN_IN_FLIGHT) + deferred.count()
    }

    fn under_way(&self, job: &OpenJob<R>) -> usize {
        let running = self.lanes.iter().flat_map(|lane| &lane.running);
        let waiting = job.waiting.iter().filter(|waiting| !waiting.is_deferred());
        running.filter(|&&key| key == job.key).count() + waiting.count()
    }

    pub fn set_slots(&mut self, lane: usize, slots: usize) {
        self.lanes[lane].slots = slots;
    }

    pub fn is_running(&self, lane: usize) -> bool {
        !self.lanes[lane].running.is_empty()
    }

    pub fn finish_batch(&mut self, lane: usize) {
        self.lanes[lane].running.clear();
    }

    fn jobs_of(&self, files: &Arc<R::Files>) -> impl Iterator<Item = &OpenJob<R>> {
        self.jobs.iter().filter(|job| job.uses(files))
    }

    /// Whether some job of this model is open, even if it has nothing ready just now.
    pub fn has_job(&self, files: &Arc<R::Files>) -> bool {
        self.jobs_of(files).next().is_some()
    }

    pub fn has_waiting(&self, files: &Arc<R::Files>) -> bool {
        self.jobs_of(files).any(|job| !job.waiting.is_empty())
    }

    /// The model of the job whose turn it is on this lane, among the models that are `allowed`. A
    /// lane leaves a model that it could not load to the others that are `serving`.
    pub fn next_model(
        &self,
        lane: usize,
        serving: &[usize],
        allowed: impl Fn(&Arc<R::Files>) -> bool,
    ) -> Option<Arc<R::Files>> {
        self.jobs
            .iter()
            .filter(|job| !job.refused_by.contains(&lane) || job.is_refused_by_all(serving))
            .filter(|job| !job.waiting.is_empty() && allowed(&job.files))
            .min_by_key(|job| job.turn())
            .map(|job| job.files.clone())
    }

    /// Notes that a lane cannot load this model. Returns the requests that none of `serving` can.
    pub fn refuse(
        &mut self,
        files: &Arc<R::Files>,
        lane: usize,
        serving: &[usize],
    ) -> Vec<Waiting<R>> {
        let mut hopeless = Vec::new();
        for job in self.jobs.iter_mut().filter(|job| job.uses(files)) {
            job.refused_by.push(lane);
            if job.is_refused_by_all(serving) {
                hopeless.extend(job.waiting.drain(..));
            }
        }
        hopeless
    }

    /// What a lane with so many `slots` should run next. `None` only if nothing waits for the model.
    pub fn next_batch(
        &self,
        files: &Arc<R::Files>,
        slots: usize,
        defer: Duration,
    ) -> Option<NextBatch<R::BatchKey>> {
        let batch_of = |first: &Waiting<R>| {
            let key = R::batch_key(&first.request);
            let all = self.jobs_of(files).flat_map(|job| &job.waiting);
            NextBatch {
                ready: all.filter(|waiting| waiting.has_key(&key)).count(),
                capacity: (slots / R::slots(&key)).max(1),
                key,
            }
        };
        let has_undeferred = |job: &OpenJob<R>| job.first_undeferred().is_some();
        let has_other_work = self.jobs_of(files).any(has_undeferred);
        let choice_of = |job: &OpenJob<R>| {
            let needs_no_more = !has_other_work || (job.is_winding_down && !has_undeferred(job));
            let oldest = job.waiting.iter().find(|waiting| waiting.is_deferred());
            let deferred = oldest.and_then(|oldest| {
                let batch = batch_of(oldest);
                let is_due = needs_no_more || oldest.queued_at.elapsed() >= defer;
                (is_due || batch.is_full()).then_some(batch)
            });
            deferred.or_else(|| job.first_undeferred().map(batch_of))
        };
        let mut jobs: Vec<&OpenJob<R>> = self.jobs_of(files).collect();
        jobs.sort_by_key(|job| job.turn());
        jobs.into_iter().find_map(choice_of)
    }

    /// Fills a lane's batch with up to `size` requests, one from each job in turn.
    pub fn take_batch(
        &mut self,
        lane: usize,
        files: &Arc<R::Files>,
        key: &R::BatchKey,
        size: usize,
    ) -> Vec<Waiting<R>> {
        let requests = std::iter::from_fn(|| self.take_next(files, key));
        let batch: Vec<Waiting<R>> = requests.take(size).collect();
        self.lanes[lane].running = batch.iter().map(|waiting| waiting.job).collect();
        batch
    }

    fn take_next(&mut self, files: &Arc<R::Files>, key: &R::BatchKey) -> Option<Waiting<R>> {
        let has_key = |waiting: &Waiting<R>| waiting.has_key(key);
        let (position, job) = self
            .jobs
            .iter_mut()
            .filter(|job| job.uses(files))
            .filter_map(|job| Some((job.waiting.iter().position(has_key)?, job)))
            .min_by_key(|(_, job)| job.turn())?;
        self.requests_served += 1;
        job.last_served = self.requests_served;
        job.waiting.remove(position)
    }
}
