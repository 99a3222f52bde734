//! Shares the device between jobs. Each lane holds its permit for one batch, and a batch takes
//! windows from every job in turn.

mod batch;
mod lane;
mod queue;

use crate::audio::Mel;
use crate::backend::{Backend, Generated, Token};
use crate::models::ModelFiles;
use parking_lot::{Condvar, Mutex};
use queue::{Item, Queues};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::oneshot;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Result, error};

pub struct Request {
    pub mel: Mel,
    /// `None` takes the likeliest.
    pub language: Option<Token>,
    pub beams: usize,
    /// A second try, which the rest of its job may be waiting for.
    pub urgent: bool,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub generated: Generated,
    pub language: Token,
    /// Empty if the language was given.
    pub language_probabilities: Vec<(Token, f32)>,
}

/// What all the windows of one job have in common.
pub struct Profile {
    pub model: Arc<ModelFiles>,
    pub task: Task,
    pub hint: Vec<Token>,
    /// While set, the job gets only what other jobs leave.
    pub background: Arc<AtomicBool>,
}

#[derive(Default)]
pub struct Counters {
    pub batches: AtomicU64,
    pub windows: AtomicU64,
    /// The sum of the batches' capacities.
    pub slots: AtomicU64,
    pub loads: AtomicU64,
    pub resident: AtomicUsize,
}

struct Shared {
    backend: Arc<dyn Backend>,
    idle_unload: Option<Duration>,
    queues: Mutex<Queues>,
    changed: Condvar,
    /// The size of the latest batch that a lane could have run.
    batch_size: AtomicUsize,
    counters: Counters,
}

pub struct Scheduler {
    shared: Arc<Shared>,
}

impl Scheduler {
    pub fn start(backend: Arc<dyn Backend>, idle_unload: Option<Duration>) -> Result<Self> {
        let count = backend.lanes();
        let (queues, changed, counters) = Default::default();
        let shared = Arc::new(Shared {
            backend,
            idle_unload,
            queues,
            changed,
            batch_size: AtomicUsize::new(4),
            counters,
        });
        for index in 0..count {
            let shared = shared.clone();
            std::thread::Builder::new()
                .name(format!("lane-{index}"))
                .spawn(move || lane::run(&shared, index))?;
        }
        Ok(Self { shared })
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.shared.backend
    }

    pub fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    /// Loads the model on every lane ahead of any request, and keeps it there.
    pub fn make_resident(&self, model: Arc<ModelFiles>) {
        self.shared.queues.lock().resident = Some(model);
        self.shared.changed.notify_all();
    }

    pub fn session(&self, profile: Profile) -> Session {
        let profile = Arc::new(profile);
        self.shared.queues.lock().open(profile.clone());
        Session {
            shared: self.shared.clone(),
            profile,
        }
    }
}

/// Lanes end after their current batch. Nothing waits for them, since a batch can take a minute.
impl Drop for Scheduler {
    fn drop(&mut self) {
        self.shared.queues.lock().closed = true;
        self.shared.changed.notify_all();
    }
}

/// One job's place in the scheduler. Dropping it withdraws the windows that still wait.
pub struct Session {
    shared: Arc<Shared>,
    pub profile: Arc<Profile>,
}

impl Session {
    pub async fn decode(&self, request: Request) -> Result<Reply> {
        let (reply, replied) = oneshot::channel();
        self.shared.queues.lock().push(Item {
            profile: self.profile.clone(),
            request,
            reply,
        });
        self.shared.changed.notify_all();
        replied.await.map_err(|_| {
            error!(
                InferenceFailed,
                "The model stopped unexpectedly. Try again."
            )
        })?
    }

    /// How many windows this job should have under way, so that a full batch is always ready.
    pub fn appetite(&self) -> usize {
        let wanted = self.shared.batch_size.load(Relaxed) * (self.shared.backend.lanes() + 1);
        wanted
            .div_ceil(self.shared.queues.lock().peers(&self.profile))
            .max(4)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.queues.lock().close(&self.profile);
    }
}
