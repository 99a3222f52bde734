//! Shares a device between jobs. A lane is a thread that runs one batch at a time, on one GPU or on
//! the CPU. A batch takes one request from each job in turn.

mod lane;
mod queue;
mod resident;

use crate::{Priority, Usage};
use parking_lot::{Condvar, Mutex};
use queue::{JobKey, Queues, Waiting};
use resident::Resident;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use video_mcp_core::{Result, error};

/// The batch size that jobs plan for until a model has loaded.
const ASSUMED_BATCH_SIZE: usize = 4;
/// A job always keeps this many requests under way, however many jobs share its batches.
pub const MIN_IN_FLIGHT: usize = 4;

/// One kind of model on one kind of device. The methods that touch the device block, are called
/// on the lane's own thread, and report a full device as `Code::OutOfMemory`.
pub trait BatchRunner: Send + Sync + 'static {
    /// An installed model. Two are the same model only if they are in the same `Arc`.
    type Files: Display + Send + Sync;
    /// A model in a lane's memory.
    type Loaded;
    type Request: Send;
    type Reply: Send;
    /// Requests to one model can share a batch if their keys are equal.
    type BatchKey: PartialEq + Send;

    /// How many batches can run at once.
    fn lanes(&self) -> usize;

    /// Whether the model could be loaded beside what the lane already holds.
    fn fits(&self, lane: usize, files: &Self::Files) -> bool;

    /// Puts the model in the lane's memory, until the result is dropped.
    fn load(&self, lane: usize, files: &Self::Files) -> Result<Self::Loaded>;

    /// The most slots that a batch of this model should have.
    fn batch_size(model: &Self::Loaded) -> usize;

    /// What must be equal among the requests of a batch.
    fn batch_key(request: &Self::Request) -> Self::BatchKey;

    /// How many of a batch's slots a request with this key takes. It is at least one.
    fn slots(key: &Self::BatchKey) -> usize;

    /// Gives one reply for each request, in order. There is at least one, and all have one key.
    fn run(model: &Self::Loaded, requests: &[&Self::Request]) -> Result<Vec<Self::Reply>>;

    /// Called when a lane has run out of work or dropped a model.
    fn release_spare_memory(&self) {}
}

/// Where a request joins its own job's queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Back,
    /// For a retry, which the rest of its job may be waiting for.
    Front,
}

struct SchedulerState<R: BatchRunner> {
    runner: R,
    idle_unload: Option<Duration>,
    queues: Mutex<Queues<R>>,
    /// Wakes the lanes. It goes with the lock on `queues`.
    changed: Condvar,
    resident: Resident<R::Files>,
    /// The size of the latest batch that a lane could have run.
    batch_size: AtomicUsize,
    usage: Mutex<Usage>,
}

/// Owns the lanes. When it is dropped they end after their current batch. Nothing waits for them,
/// since a batch can take a minute.
pub struct Scheduler<R: BatchRunner> {
    shared: Arc<SchedulerState<R>>,
}

impl<R: BatchRunner> Scheduler<R> {
    /// Starts the lanes, with no model. With `idle_unload`, even the resident model is dropped
    /// after that long unused.
    pub fn start(runner: R, idle_unload: Option<Duration>) -> Result<Self> {
        let lanes = runner.lanes();
        let shared = Arc::new(SchedulerState {
            runner,
            idle_unload,
            queues: Mutex::new(Queues::new()),
            changed: Condvar::new(),
            resident: Resident::new(lanes),
            batch_size: AtomicUsize::new(ASSUMED_BATCH_SIZE),
            usage: Mutex::default(),
        });
        let scheduler = Self { shared };
        for index in 0..lanes {
            let shared = scheduler.shared.clone();
            std::thread::Builder::new()
                .name(format!("lane-{index}"))
                .spawn(move || lane::run(&shared, index))?;
        }
        Ok(scheduler)
    }

    /// The runner that it was started with.
    pub fn runner(&self) -> &R {
        &self.shared.runner
    }

    /// What the lanes have done so far.
    pub fn usage(&self) -> Usage {
        *self.shared.usage.lock()
    }

    /// Loads the model on every lane, and keeps it there between jobs. Returns once each lane has
    /// tried, with the error of any that failed.
    pub async fn keep_loaded(&self, files: Arc<R::Files>) -> Result<()> {
        self.shared.resident.replace(files);
        self.shared.changed.notify_all();
        self.shared.resident.loaded().await
    }

    /// Fails if some lane's latest load of the resident model failed.
    pub fn health(&self) -> Result<()> {
        self.shared.resident.health()
    }

    /// Opens a job's queue. `usual_key` is the batch key that most of its requests will have.
    pub fn open(
        &self,
        files: Arc<R::Files>,
        usual_key: R::BatchKey,
        priority: Priority,
    ) -> JobQueue<R> {
        JobQueue {
            job: self.shared.queues.lock().open(files, usual_key, priority),
            shared: self.shared.clone(),
        }
    }
}

impl<R: BatchRunner> Drop for Scheduler<R> {
    fn drop(&mut self) {
        self.shared.queues.lock().shut_down();
        self.shared.changed.notify_all();
    }
}

/// One job's place in the scheduler. Dropping it withdraws the requests that still wait.
pub struct JobQueue<R: BatchRunner> {
    shared: Arc<SchedulerState<R>>,
    job: JobKey,
}

impl<R: BatchRunner> JobQueue<R> {
    /// Waits for the request's turn in a batch, and returns its reply. What the lane logs about
    /// the request is in the caller's span.
    pub async fn submit(&self, request: R::Request, place: Place) -> Result<R::Reply> {
        let (reply, replied) = oneshot::channel();
        let waiting = Waiting {
            job: self.job,
            request,
            reply,
            span: tracing::Span::current(),
            queued_at: Instant::now(),
        };
        self.shared.queues.lock().push(waiting, place);
        self.shared.changed.notify_all();
        replied.await.map_err(|cause| {
            let message = "The model stopped unexpectedly. Try again.";
            error!(InferenceFailed, "{message}").caused_by(cause)
        })?
    }

    /// How many requests this job should have under way, so that a full batch is ready whenever a
    /// lane finishes one.
    pub fn requests_in_flight(&self) -> usize {
        let batches = self.shared.runner.lanes() + 1;
        let wanted = self.shared.batch_size.load(Relaxed) * batches;
        let sharers = self.shared.queues.lock().sharing_batches_with(self.job);
        wanted.div_ceil(sharers).max(MIN_IN_FLIGHT)
    }
}

impl<R: BatchRunner> Drop for JobQueue<R> {
    fn drop(&mut self) {
        self.shared.queues.lock().close(self.job);
    }
}
