//! A model in a lane's memory: its turn on the device, and the size of its batches.

use super::BatchRunner;
use super::queue::Queues;
use crate::SelfTest;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Models that cannot share the device take turns of at least this long.
const MIN_TURN: Duration = Duration::from_secs(20);
/// A turn also lasts this many times as long as the model took to load.
const TURN_PER_LOAD_TIME: u32 = 5;
/// How long a model keeps its turn while its jobs have nothing ready.
const TURN_GRACE: Duration = Duration::from_secs(1);
/// After running out of memory, a batch may double again after this many that went well.
const RECOVERY_BATCHES: usize = 16;

pub struct Tenant<R: BatchRunner> {
    pub files: Arc<R::Files>,
    pub model: R::Loaded,
    pub self_test: SelfTest,
    /// The slots that the device last said it had room for.
    pub room: usize,
    pub last_used: Instant,
    /// Running out of memory lowers this, since the device's word was then wrong.
    slot_limit: usize,
    good_batches: usize,
    turn_ends: Instant,
}

impl<R: BatchRunner> Tenant<R> {
    pub fn new(
        files: Arc<R::Files>,
        model: R::Loaded,
        self_test: SelfTest,
        room: usize,
        load_time: Duration,
    ) -> Self {
        let now = Instant::now();
        Self {
            files,
            model,
            self_test,
            room,
            last_used: now,
            slot_limit: usize::MAX,
            good_batches: 0,
            turn_ends: now + MIN_TURN.max(load_time * TURN_PER_LOAD_TIME),
        }
    }

    pub fn is(&self, files: &Arc<R::Files>) -> bool {
        Arc::ptr_eq(&self.files, files)
    }

    /// The slots of its next batch.
    pub fn slots(&self) -> usize {
        self.room.min(self.slot_limit).max(1)
    }

    /// Whether it would be too early to evict this model for another.
    pub fn holds_turn(&self, queues: &Queues<R>) -> bool {
        let is_ready = queues.has_waiting(&self.files);
        let is_ready_soon = queues.has_job(&self.files) && self.last_used.elapsed() < TURN_GRACE;
        Instant::now() < self.turn_ends && (is_ready || is_ready_soon)
    }

    pub fn count_good_batch(&mut self) {
        self.good_batches += 1;
        if self.good_batches.is_multiple_of(RECOVERY_BATCHES) {
            self.slot_limit = self.slot_limit.saturating_mul(2);
        }
    }

    /// Notes that a batch of so many slots ran out of memory.
    pub fn halve(&mut self, slots: usize) {
        self.slot_limit = slots / 2;
        self.good_batches = 0;
    }
}
