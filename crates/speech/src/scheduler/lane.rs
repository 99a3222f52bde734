//! A lane's thread: it loads models, runs batches, and gives memory back.

use super::queue::{Queues, Waiting};
use super::{BatchRunner, SchedulerState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use video_mcp_core::{Code, Result, fail};

/// Models that cannot share the device take turns of at least this long.
const MIN_TURN: Duration = Duration::from_secs(20);
/// A turn also lasts this many times as long as the model took to load.
const TURN_PER_LOAD_TIME: u32 = 5;
/// How long a model keeps its turn while its jobs have nothing ready.
const TURN_GRACE: Duration = Duration::from_secs(1);
/// A model other than the resident one is dropped after this long unused.
const GUEST_IDLE_LIMIT: Duration = Duration::from_secs(600);
/// Spare memory is given back after this long without a batch.
const RELEASE_MEMORY_AFTER: Duration = Duration::from_secs(5);
/// An idle lane looks at the clock this often.
const IDLE_TICK: Duration = Duration::from_millis(250);
/// After running out of memory, a batch may double again after this many that went well.
const RECOVERY_BATCHES: usize = 100;

/// A model in this lane's memory.
struct Tenant<R: BatchRunner> {
    files: Arc<R::Files>,
    model: R::Loaded,
    /// The slots of its next batch. Running out of memory lowers this.
    slots: usize,
    good_batches: usize,
    turn_ends: Instant,
    last_used: Instant,
}

impl<R: BatchRunner> Tenant<R> {
    /// Whether it would be too early to evict this model for another.
    fn holds_turn(&self, queues: &Queues<R>) -> bool {
        let is_ready = queues.waiting_for(&self.files) > 0;
        let is_ready_soon = queues.has_job(&self.files) && self.last_used.elapsed() < TURN_GRACE;
        Instant::now() < self.turn_ends && (is_ready || is_ready_soon)
    }
}

struct Lane<'a, R: BatchRunner> {
    shared: &'a SchedulerState<R>,
    index: usize,
    tenants: Vec<Tenant<R>>,
    has_spare_memory: bool,
}

enum LaneStep<R: BatchRunner> {
    Load(Arc<R::Files>),
    Run {
        tenant: usize,
        batch: Vec<Waiting<R>>,
    },
}

/// Serves the queues until the scheduler is dropped.
pub fn run<R: BatchRunner>(shared: &SchedulerState<R>, index: usize) {
    let mut lane = Lane {
        shared,
        index,
        tenants: Vec::new(),
        has_spare_memory: false,
    };
    loop {
        let mut queues = shared.queues.lock();
        if queues.is_shut_down() {
            return;
        }
        let step = lane.choose(&mut queues);
        if step.is_none() {
            shared.changed.wait_for(&mut queues, IDLE_TICK);
        }
        drop(queues);
        match step {
            Some(LaneStep::Load(files)) => lane.load(files),
            Some(LaneStep::Run { tenant, batch }) => lane.run_batch(tenant, batch),
            None => {}
        }
        lane.drop_idle_models();
    }
}

impl<R: BatchRunner> Lane<'_, R> {
    fn tenant_of(&self, files: &Arc<R::Files>) -> Option<usize> {
        self.tenants
            .iter()
            .position(|tenant| Arc::ptr_eq(&tenant.files, files))
    }

    fn choose(&self, queues: &mut Queues<R>) -> Option<LaneStep<R>> {
        let SchedulerState {
            runner, resident, ..
        } = self.shared;
        let may_evict = !self.tenants.iter().any(|tenant| tenant.holds_turn(queues));
        let may_run = |files: &Arc<R::Files>| {
            self.tenant_of(files).is_some() || may_evict || runner.fits(self.index, files)
        };
        if let Some(files) = resident.due(self.index).filter(may_run) {
            if self.tenant_of(&files).is_none() {
                return Some(LaneStep::Load(files));
            }
            resident.record_load(self.index, &files, Ok(()));
        }
        let files = queues.next_model(may_run)?;
        let Some(tenant) = self.tenant_of(&files) else {
            return Some(LaneStep::Load(files));
        };
        let batch = queues.take_batch(&files, self.tenants[tenant].slots, runner.lanes());
        Some(LaneStep::Run { tenant, batch })
    }

    fn load(&mut self, files: Arc<R::Files>) {
        let shared = self.shared;
        if !shared.runner.fits(self.index, &files) {
            self.unload(|_| true);
        }
        let started = Instant::now();
        match catch_panic(|| shared.runner.load(self.index, &files)) {
            Ok(model) => {
                self.admit(files.clone(), model, started.elapsed());
                shared.resident.record_load(self.index, &files, Ok(()));
            }
            // The next step tries again, with the device to itself.
            Err(cause) if cause.code == Code::OutOfMemory && !self.tenants.is_empty() => {
                self.unload(|_| true);
            }
            Err(cause) => {
                tracing::error!(model = %files, lane = self.index, "{}", cause.with_causes());
                let failure = Err(cause.clone());
                shared.resident.record_load(self.index, &files, failure);
                for waiting in shared.queues.lock().take_all(&files) {
                    waiting.answer(Err(cause.clone()));
                }
            }
        }
    }

    fn admit(&mut self, files: Arc<R::Files>, model: R::Loaded, load_time: Duration) {
        let slots = R::batch_size(&model);
        tracing::debug!(model = %files, lane = self.index, batch = slots, "model loaded");
        self.shared.batch_size.store(slots, Relaxed);
        let now = Instant::now();
        self.tenants.push(Tenant {
            files,
            model,
            slots,
            good_batches: 0,
            turn_ends: now + MIN_TURN.max(load_time * TURN_PER_LOAD_TIME),
            last_used: now,
        });
        self.has_spare_memory = true;
        let mut usage = self.shared.usage.lock();
        usage.loads += 1;
        usage.resident += 1;
    }

    fn run_batch(&mut self, tenant: usize, batch: Vec<Waiting<R>>) {
        let requests: Vec<&R::Request> = batch.iter().map(|waiting| &waiting.request).collect();
        let started = Instant::now();
        let outcome = catch_panic(|| R::run(&self.tenants[tenant].model, &requests));
        for waiting in &batch {
            tracing::trace!(
                parent: &waiting.span,
                lane = self.index,
                windows = batch.len(),
                queued = ?started.duration_since(waiting.queued_at),
                took = ?started.elapsed(),
                "batch"
            );
        }
        self.tenants[tenant].last_used = Instant::now();
        self.has_spare_memory = true;
        let can_make_room = batch.len() > 1 || self.tenants.len() > 1;
        match outcome {
            Ok(replies) => {
                self.count_good_batch(tenant, batch.len());
                for (waiting, reply) in batch.into_iter().zip(replies) {
                    waiting.answer(Ok(reply));
                }
            }
            Err(cause) if cause.code == Code::OutOfMemory && can_make_room => {
                self.make_room(tenant, &batch);
                self.shared.queues.lock().restore(batch);
            }
            Err(cause) => {
                for waiting in batch {
                    waiting.answer(Err(cause.clone()));
                }
            }
        }
    }

    fn count_good_batch(&mut self, tenant: usize, windows: usize) {
        let tenant = &mut self.tenants[tenant];
        let mut usage = self.shared.usage.lock();
        usage.batches += 1;
        usage.windows += windows as u64;
        usage.slots += tenant.slots as u64;
        tenant.good_batches += 1;
        if tenant.good_batches.is_multiple_of(RECOVERY_BATCHES) {
            tenant.slots = (tenant.slots * 2).min(R::batch_size(&tenant.model));
        }
        self.shared.batch_size.store(tenant.slots, Relaxed);
    }

    /// Halves a batch that ran out of memory. If it was a single request, drops the other models.
    fn make_room(&mut self, tenant: usize, batch: &[Waiting<R>]) {
        let tenant = &mut self.tenants[tenant];
        if batch.len() == 1 {
            let needed = tenant.files.clone();
            return self.unload(|other| !Arc::ptr_eq(&other.files, &needed));
        }
        let slots_each = R::slots(&R::batch_key(&batch[0].request));
        tenant.slots = batch.len() * slots_each / 2;
        tenant.good_batches = 0;
        tracing::warn!(
            parent: &batch[0].span,
            batch = tenant.slots,
            "out of memory: going on with a smaller batch"
        );
    }

    fn drop_idle_models(&mut self) {
        let shared = self.shared;
        let resident_limit = shared.idle_unload.unwrap_or(Duration::MAX);
        self.unload(|tenant| {
            let limit = if shared.resident.is(&tenant.files) {
                resident_limit
            } else {
                resident_limit.min(GUEST_IDLE_LIMIT)
            };
            tenant.last_used.elapsed() > limit
        });
        let is_idle = |tenant: &Tenant<R>| tenant.last_used.elapsed() > RELEASE_MEMORY_AFTER;
        if self.has_spare_memory && self.tenants.iter().all(is_idle) {
            shared.runner.release_spare_memory();
            self.has_spare_memory = false;
        }
    }

    fn unload(&mut self, goes: impl Fn(&Tenant<R>) -> bool) {
        let before = self.tenants.len();
        self.tenants.retain(|tenant| !goes(tenant));
        let dropped = before - self.tenants.len();
        if dropped > 0 {
            self.shared.runner.release_spare_memory();
            self.shared.usage.lock().resident -= dropped;
        }
    }
}

/// A panic in a model must not take the lane with it.
fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| fail!(InferenceFailed, "The model failed unexpectedly. Try again."))
}
