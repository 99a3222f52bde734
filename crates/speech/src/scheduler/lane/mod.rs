//! A lane's thread: it chooses what to do next, and gives memory back when there is nothing.

mod batches;
mod loading;

use super::queue::{NextBatch, Queues, Waiting};
use super::tenant::Tenant;
use super::{BatchRunner, LaneSpec, SchedulerState};
use loading::Failure;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use video_mcp_core::{Result, fail};

/// A model other than the resident one is dropped after this long unused.
const GUEST_IDLE_LIMIT: Duration = Duration::from_secs(600);
/// Spare memory is given back after this long without a batch.
const RELEASE_MEMORY_AFTER: Duration = Duration::from_secs(5);
/// An idle lane looks at the clock this often.
const IDLE_TICK: Duration = Duration::from_millis(250);
/// The device is asked how much room it has after each batch, and this often between them.
const MEASURE_EVERY: Duration = Duration::from_secs(1);

struct Lane<'a, R: BatchRunner> {
    shared: &'a SchedulerState<R>,
    index: usize,
    spec: &'a LaneSpec,
    tenants: Vec<Tenant<R>>,
    failure: Option<Failure<R>>,
    has_spare_memory: bool,
    measured_at: Instant,
    /// When it stops waiting for a part-filled batch to grow.
    gathers_until: Option<Instant>,
}

enum LaneStep<R: BatchRunner> {
    Load(Arc<R::Files>),
    Run(Arc<R::Files>, Vec<Waiting<R>>),
    Wait(Duration),
}

/// Serves the queues until the scheduler is dropped.
pub fn run<R: BatchRunner>(shared: &SchedulerState<R>, index: usize) {
    let mut lane = Lane {
        shared,
        index,
        spec: &shared.lanes[index],
        tenants: Vec::new(),
        failure: None,
        has_spare_memory: false,
        measured_at: Instant::now(),
        gathers_until: None,
    };
    loop {
        let mut queues = shared.queues.lock();
        if queues.is_shut_down() {
            return;
        }
        match lane.choose(&mut queues) {
            LaneStep::Wait(limit) => {
                shared.changed.wait_for(&mut queues, limit);
                drop(queues);
                if lane.measured_at.elapsed() > MEASURE_EVERY {
                    lane.measure_room();
                }
            }
            LaneStep::Load(files) => {
                drop(queues);
                lane.load(files);
                shared.changed.notify_all();
            }
            LaneStep::Run(files, batch) => {
                drop(queues);
                lane.run_batch(&files, batch);
                lane.measure_room();
                shared.queues.lock().finish_batch(index);
                shared.changed.notify_all();
            }
        }
        lane.drop_idle_models();
    }
}

impl<'a, R: BatchRunner> Lane<'a, R> {
    fn tenant_of(&self, files: &Arc<R::Files>) -> Option<usize> {
        self.tenants.iter().position(|tenant| tenant.is(files))
    }

    fn choose(&mut self, queues: &mut Queues<R>) -> LaneStep<R> {
        let SchedulerState { runner, roster, .. } = self.shared;
        let gathers_until = self.gathers_until.take();
        let may_evict = !self.tenants.iter().any(|tenant| tenant.holds_turn(queues));
        let may_run = |files: &Arc<R::Files>| {
            self.tenant_of(files).is_some() || may_evict || runner.fits(self.index, files)
        };
        if let Some(files) = roster.due(self.index).filter(may_run) {
            return LaneStep::Load(files);
        }
        let serving = roster.serving();
        if !serving.contains(&self.index) {
            queues.set_slots(self.index, 0);
            let retry = self.model_to_retry();
            return retry.map_or(LaneStep::Wait(IDLE_TICK), LaneStep::Load);
        }
        let Some(files) = queues.next_model(self.index, &serving, may_run) else {
            let slots = self.tenants.iter().map(Tenant::slots).max();
            queues.set_slots(self.index, slots.unwrap_or(0));
            return LaneStep::Wait(IDLE_TICK);
        };
        let Some(tenant) = self.tenant_of(&files) else {
            return LaneStep::Load(files);
        };
        let slots = self.tenants[tenant].slots();
        queues.set_slots(self.index, slots);
        let Some(next) = queues.next_batch(&files, slots, self.spec.pacing.defer) else {
            return LaneStep::Wait(IDLE_TICK);
        };
        let idle_devices = self.idle_devices(queues, &serving);
        if !next.is_full() {
            // Beside a running batch, a part-filled one would only slow both.
            if !idle_devices.contains(self.spec.device.as_str()) {
                return LaneStep::Wait(IDLE_TICK);
            }
            let now = Instant::now();
            let until = gathers_until.unwrap_or(now + self.spec.pacing.gather);
            if now < until {
                self.gathers_until = Some(until);
                return LaneStep::Wait(until - now);
            }
        }
        let NextBatch {
            key,
            ready,
            capacity,
        } = next;
        // A short queue is split between the devices that are free to take it.
        let size = capacity.min(ready.div_ceil(idle_devices.len().max(1)));
        let batch = queues.take_batch(self.index, &files, &key, size);
        LaneStep::Run(files, batch)
    }

    fn drop_idle_models(&mut self) {
        let shared = self.shared;
        let resident_limit = shared.idle_unload.unwrap_or(Duration::MAX);
        let is_stood_down = self.spec.is_fallback && !shared.roster.is_on_fallback();
        self.unload(|tenant| {
            let limit = if shared.roster.is_resident(&tenant.files) {
                resident_limit
            } else {
                resident_limit.min(GUEST_IDLE_LIMIT)
            };
            is_stood_down || tenant.last_used.elapsed() > limit
        });
        let is_idle = |tenant: &Tenant<R>| tenant.last_used.elapsed() > RELEASE_MEMORY_AFTER;
        if self.has_spare_memory && self.tenants.iter().all(is_idle) {
            shared.runner.release_spare_memory(self.index);
            self.has_spare_memory = false;
        }
    }

    /// The devices of these lanes on which no batch is running.
    fn idle_devices(&self, queues: &Queues<R>, lanes: &[usize]) -> HashSet<&'a str> {
        let device_of = |&lane: &usize| self.shared.lanes[lane].device.as_str();
        let mut idle: HashSet<&str> = lanes.iter().map(device_of).collect();
        for lane in lanes.iter().filter(|&&lane| queues.is_running(lane)) {
            idle.remove(device_of(lane));
        }
        idle
    }
}

/// A panic in a model must not take the lane with it.
fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| fail!(InferenceFailed, "The model failed unexpectedly. Try again."))
}
