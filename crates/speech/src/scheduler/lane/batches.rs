//! How a lane runs a batch, and finds whose fault it is when that fails.

use super::{Lane, catch_panic};
use crate::scheduler::BatchRunner;
use crate::scheduler::queue::Waiting;
use std::sync::Arc;
use std::time::Instant;
use video_mcp_core::{Code, Error};

impl<R: BatchRunner> Lane<'_, R> {
    pub(super) fn run_batch(&mut self, files: &Arc<R::Files>, batch: Vec<Waiting<R>>) {
        let Some(place) = self.tenant_of(files) else {
            return self.shared.queues.lock().restore(batch);
        };
        let tenant = &mut self.tenants[place];
        let requests: Vec<&R::Request> = batch.iter().map(|waiting| &waiting.request).collect();
        let started = Instant::now();
        let outcome = catch_panic(|| R::run(&tenant.model, &requests));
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
        tenant.last_used = Instant::now();
        self.has_spare_memory = true;
        match outcome {
            Ok(replies) => {
                let mut usage = self.shared.usage.lock();
                usage.batches += 1;
                usage.windows += batch.len() as u64;
                usage.slots += tenant.slots() as u64;
                drop(usage);
                tenant.count_good_batch();
                for (waiting, reply) in batch.into_iter().zip(replies) {
                    waiting.answer(Ok(reply));
                }
            }
            Err(cause) if cause.code == Code::OutOfMemory => self.make_room(place, batch, &cause),
            Err(cause) => self.find_fault(place, batch, &cause),
        }
    }

    /// Halves the batch. If it was a single request, drops the other models, and at last this one.
    fn make_room(&mut self, place: usize, batch: Vec<Waiting<R>>, cause: &Error) {
        let tenant = &mut self.tenants[place];
        let files = tenant.files.clone();
        if batch.len() > 1 {
            tenant.halve(batch.len() * R::slots(&R::batch_key(&batch[0].request)));
            tracing::warn!(
                parent: &batch[0].span,
                batch = tenant.slots(),
                "out of memory: going on with a smaller batch"
            );
        } else if self.tenants.len() > 1 {
            self.unload(|other| !other.is(&files));
        } else if self.shared.roster.is_resident(&files) {
            return self.hand_over(&files, batch, cause);
        } else {
            return fail_all(batch, cause);
        }
        self.shared.queues.lock().restore(batch);
    }

    /// If the device still passes its self-test, some request is at fault, and only that one fails.
    fn find_fault(&mut self, place: usize, mut batch: Vec<Waiting<R>>, cause: &Error) {
        let tenant = &self.tenants[place];
        let files = tenant.files.clone();
        match catch_panic(|| R::self_test(&tenant.model)) {
            Err(fault) => self.hand_over(&files, batch, &fault),
            Ok(_) if batch.len() == 1 => fail_all(batch, cause),
            Ok(_) => {
                let second_half = batch.split_off(batch.len() / 2);
                self.run_batch(&files, batch);
                self.run_batch(&files, second_half);
            }
        }
    }

    /// Leaves service. The batch fails only if no other lane can take it.
    fn hand_over(&mut self, files: &Arc<R::Files>, batch: Vec<Waiting<R>>, cause: &Error) {
        self.leave_service(files, cause);
        match self.shared.roster.health() {
            Ok(()) => self.shared.queues.lock().restore(batch),
            Err(_) => fail_all(batch, cause),
        }
    }
}

pub(super) fn fail_all<R: BatchRunner>(batch: Vec<Waiting<R>>, cause: &Error) {
    for waiting in batch {
        waiting.answer(Err(cause.clone()));
    }
}
