//! The thread that owns one permit: it loads models, runs batches, and gives memory back.

use super::queue::{Item, Queues};
use super::{Shared, batch};
use crate::backend::Model;
use crate::models::ModelFiles;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use video_mcp_core::{Code, Result, error};

/// Models that cannot share the device take turns of at least this long.
const SHORTEST_TURN: Duration = Duration::from_secs(20);
/// How long a model keeps its turn while its jobs have nothing ready.
const GRACE: Duration = Duration::from_secs(1);
/// A model other than the resident one is dropped after this long unused.
const GUEST_STAY: Duration = Duration::from_secs(600);
/// After running out of memory, a batch may double again after this many that went well.
const RECOVERY_BATCHES: usize = 100;

struct Loaded {
    files: Arc<ModelFiles>,
    model: Box<dyn Model>,
    capacity: usize,
    good_batches: usize,
    turn_ends: Instant,
    last_used: Instant,
}

struct Lane<'a> {
    shared: &'a Shared,
    index: usize,
    loaded: Vec<Loaded>,
    warmed: bool,
    rested: bool,
}

enum Step {
    Load(Arc<ModelFiles>),
    Run(usize, Vec<Item>),
    Tidy,
}

pub fn run(shared: &Shared, index: usize) {
    let mut lane = Lane {
        shared,
        index,
        loaded: Vec::new(),
        warmed: false,
        rested: true,
    };
    loop {
        let mut queues = shared.queues.lock();
        if queues.closed {
            return;
        }
        let step = lane.choose(&mut queues).unwrap_or_else(|| {
            shared.changed.wait_for(&mut queues, GRACE / 4);
            Step::Tidy
        });
        let resident = queues.resident.clone();
        drop(queues);
        match step {
            Step::Load(files) => lane.load(files),
            Step::Run(slot, items) => lane.run(slot, items),
            Step::Tidy => {}
        }
        lane.tidy(resident);
    }
}

impl Lane<'_> {
    fn slot(&self, files: &Arc<ModelFiles>) -> Option<usize> {
        self.loaded
            .iter()
            .position(|loaded| Arc::ptr_eq(&loaded.files, files))
    }

    fn choose(&mut self, queues: &mut Queues) -> Option<Step> {
        let now = Instant::now();
        let holds_turn = |loaded: &Loaded| {
            let ready = queues
                .next_model(|files| Arc::ptr_eq(files, &loaded.files))
                .is_some();
            now < loaded.turn_ends
                && (ready || (queues.is_wanted(&loaded.files) && now < loaded.last_used + GRACE))
        };
        let may_evict = !self.loaded.iter().any(holds_turn);
        let may_run = |files: &Arc<ModelFiles>| {
            self.slot(files).is_some() || may_evict || self.shared.backend.fits(self.index, files)
        };
        let Some(files) = queues.next_model(may_run) else {
            let resident = queues.resident.clone().filter(|_| !self.warmed)?;
            self.warmed = true;
            return self.loaded.is_empty().then_some(Step::Load(resident));
        };
        Some(match self.slot(&files) {
            Some(slot) => Step::Run(
                slot,
                queues.take(
                    &files,
                    self.loaded[slot].capacity,
                    self.shared.backend.lanes(),
                ),
            ),
            None => Step::Load(files),
        })
    }

    fn load(&mut self, files: Arc<ModelFiles>) {
        if !self.shared.backend.fits(self.index, &files) {
            self.unload(|_| true);
        }
        let started = Instant::now();
        match guarded(|| self.shared.backend.load(self.index, &files)) {
            Ok(model) => {
                tracing::debug!(model = %files.name, lane = self.index, batch = model.batch_size(), "model loaded");
                self.shared.counters.loads.fetch_add(1, Relaxed);
                self.shared.counters.resident.fetch_add(1, Relaxed);
                self.shared.batch_size.store(model.batch_size(), Relaxed);
                let (capacity, last_used) = (model.batch_size(), Instant::now());
                let turn_ends = last_used + SHORTEST_TURN.max(started.elapsed() * 5);
                self.loaded.push(Loaded {
                    files,
                    model,
                    capacity,
                    good_batches: 0,
                    turn_ends,
                    last_used,
                });
                self.rested = false;
            }
            Err(cause) if cause.code == Code::OutOfMemory && !self.loaded.is_empty() => {
                self.unload(|_| true)
            }
            Err(cause) => {
                tracing::error!(model = %files.name, "{cause}");
                for item in self.shared.queues.lock().take(&files, usize::MAX, 1) {
                    let _ = item.reply.send(Err(cause.clone()));
                }
            }
        }
    }

    fn run(&mut self, slot: usize, items: Vec<Item>) {
        let alone = self.loaded.len() == 1;
        let (loaded, counters) = (&mut self.loaded[slot], &self.shared.counters);
        let started = Instant::now();
        let outcome = guarded(|| batch::run(&*loaded.model, &items));
        tracing::trace!(lane = self.index, windows = items.len(), beams = items[0].request.beams, took = ?started.elapsed(), "batch");
        loaded.last_used = Instant::now();
        self.rested = false;
        match outcome {
            Ok(replies) => {
                counters.batches.fetch_add(1, Relaxed);
                counters.windows.fetch_add(items.len() as u64, Relaxed);
                counters.slots.fetch_add(loaded.capacity as u64, Relaxed);
                loaded.good_batches += 1;
                if loaded.good_batches.is_multiple_of(RECOVERY_BATCHES) {
                    loaded.capacity = (loaded.capacity * 2).min(loaded.model.batch_size());
                }
                self.shared.batch_size.store(loaded.capacity, Relaxed);
                for (item, reply) in items.into_iter().zip(replies) {
                    let _ = item.reply.send(Ok(reply));
                }
            }
            Err(cause) if cause.code == Code::OutOfMemory && (items.len() > 1 || !alone) => {
                if items.len() > 1 {
                    (loaded.capacity, loaded.good_batches) =
                        (items.len() * items[0].request.beams / 2, 0);
                    tracing::warn!(
                        batch = loaded.capacity,
                        "out of memory: going on with a smaller batch"
                    );
                } else {
                    self.unload(|other| !Arc::ptr_eq(&other.files, &items[0].profile.model));
                }
                self.shared.queues.lock().restore(items);
            }
            Err(cause) => {
                for item in items {
                    let _ = item.reply.send(Err(cause.clone()));
                }
            }
        }
    }

    fn tidy(&mut self, resident: Option<Arc<ModelFiles>>) {
        let idle_unload = self.shared.idle_unload.unwrap_or(Duration::MAX);
        self.unload(|loaded| {
            let is_resident = resident
                .as_ref()
                .is_some_and(|resident| Arc::ptr_eq(resident, &loaded.files));
            loaded.last_used.elapsed()
                > if is_resident {
                    idle_unload
                } else {
                    idle_unload.min(GUEST_STAY)
                }
        });
        if !self.rested
            && self
                .loaded
                .iter()
                .all(|loaded| loaded.last_used.elapsed() > 5 * GRACE)
        {
            self.shared.backend.rest();
            self.rested = true;
        }
    }

    fn unload(&mut self, goes: impl Fn(&Loaded) -> bool) {
        let before = self.loaded.len();
        self.loaded.retain(|loaded| !goes(loaded));
        if self.loaded.len() < before {
            self.shared.backend.rest();
            self.shared
                .counters
                .resident
                .fetch_sub(before - self.loaded.len(), Relaxed);
        }
    }
}

/// A panic must not take the lane with it.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(error!(
            InferenceFailed,
            "The model failed unexpectedly. Try again."
        ))
    })
}
