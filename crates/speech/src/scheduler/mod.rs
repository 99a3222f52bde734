//! Shares devices between jobs. A lane is a thread that runs one batch at a time, on a GPU or on
//! the CPU. A batch takes one request from each job in turn.

mod lane;
mod queue;
mod roster;
mod runner;
mod tenant;

pub use runner::{BatchRunner, LaneSpec, Pacing};

use crate::{LaneReport, Priority, Usage};
use parking_lot::{Condvar, Mutex};
use queue::{JobKey, Queues, Waiting};
use roster::Roster;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use video_mcp_core::{Result, error};

/// A job always keeps this many requests under way, however many jobs share its batches.
pub const MIN_IN_FLIGHT: usize = 4;

/// Where a request joins its own job's queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Back,
    /// For a retry, which the rest of its job may be waiting for.
    Front,
    /// For a retry that needs a batch of its own kind. It gives way to other requests until there
    /// are enough to fill one, or its job has nothing else left.
    Deferred,
}

struct SchedulerState<R: BatchRunner> {
    runner: R,
    lanes: Vec<LaneSpec>,
    idle_unload: Option<Duration>,
    queues: Mutex<Queues<R>>,
    /// Wakes the lanes. It goes with the lock on `queues`.
    changed: Condvar,
    roster: Roster<R::Files>,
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
            queues: Mutex::new(Queues::new(lanes.len())),
            changed: Condvar::new(),
            roster: Roster::new(&lanes),
            lanes,
            usage: Mutex::default(),
        });
        let scheduler = Self { shared };
        for index in 0..scheduler.shared.lanes.len() {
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

    /// Loads and tests the model on every lane that is in service, and keeps it there between jobs.
    /// Returns [`Self::health`] once each has tried.
    pub async fn keep_loaded(&self, files: Arc<R::Files>) -> Result<()> {
        self.shared.roster.replace_resident(files);
        self.shared.changed.notify_all();
        self.shared.roster.all_tried().await;
        self.health()
    }

    /// Fails if every lane has failed, the fallback included.
    pub fn health(&self) -> Result<()> {
        self.shared.roster.health()
    }

    /// Whether the fallback has taken over.
    pub fn is_on_fallback(&self) -> bool {
        self.shared.roster.is_on_fallback()
    }

    /// How each lane stands. The fallback is left out until it is needed.
    pub fn lanes(&self) -> Vec<LaneReport> {
        self.shared.roster.reports()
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
            place,
            reply,
            span: tracing::Span::current(),
            queued_at: Instant::now(),
        };
        self.shared.queues.lock().push(waiting);
        self.shared.changed.notify_all();
        replied.await.map_err(|cause| {
            let message = "The model stopped unexpectedly. Try again.";
            error!(InferenceFailed, "{message}").caused_by(cause)
        })?
    }

    /// How many requests this job should have under way, so that a full batch is ready whenever a
    /// lane finishes one.
    pub fn requests_in_flight(&self) -> usize {
        self.shared.queues.lock().appetite(self.job)
    }

    /// Says that only retries are still to come, so that they wait for nothing.
    pub fn wind_down(&self) {
        self.shared.queues.lock().wind_down(self.job);
    }
}

impl<R: BatchRunner> Drop for JobQueue<R> {
    fn drop(&mut self) {
        self.shared.queues.lock().close(self.job);
    }
}
