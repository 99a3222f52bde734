//! Bounds how many jobs do one kind of step at once, without making a short job wait for a long
//! one.

use tokio::sync::{Semaphore, SemaphorePermit, watch};

/// A job passes the queue if every running job costs at least this many times as much. Each that
/// passes so halves what the next may cost, and only a few ever run beyond the regular slots.
const PASSING_RATIO: u64 = 2;

pub struct Slots {
    /// Handed out in order of arrival.
    regular: Semaphore,
    running_costs: watch::Sender<Vec<u64>>,
}

/// Gives the slot back when it is dropped.
pub struct Slot<'a> {
    slots: &'a Slots,
    cost: u64,
    _regular: Option<SemaphorePermit<'a>>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self {
            regular: Semaphore::new(count),
            running_costs: watch::Sender::default(),
        }
    }

    /// Waits for a regular slot, or until all that runs is much longer. `cost` is in any one unit.
    pub async fn acquire(&self, cost: u64) -> Slot<'_> {
        let cost = cost.max(1);
        let regular = tokio::select! {
            biased;
            Ok(permit) = self.regular.acquire() => {
                self.running_costs.send_modify(|costs| costs.push(cost));
                Some(permit)
            }
            () = self.pass_the_queue(cost) => None,
        };
        Slot {
            slots: self,
            cost,
            _regular: regular,
        }
    }

    async fn pass_the_queue(&self, cost: u64) {
        let mut changes = self.running_costs.subscribe();
        let start_if_shortest = |costs: &mut Vec<u64>| {
            let cheapest = costs.iter().min().copied().unwrap_or(0);
            let passes = cost <= cheapest / PASSING_RATIO;
            costs.extend(passes.then_some(cost));
            passes
        };
        while !self.running_costs.send_if_modified(start_if_shortest) {
            let _ = changes.changed().await;
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.running_costs.send_modify(|costs| {
            if let Some(place) = costs.iter().position(|&cost| cost == self.cost) {
                costs.swap_remove(place);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[test]
    fn each_job_that_passes_halves_what_the_next_may_cost() {
        let slots = Slots::new(1);
        let start = |cost| slots.acquire(cost).now_or_never();
        let _regular = start(1001).unwrap();
        assert!(start(501).is_none());
        let half = start(500).unwrap();
        assert!(start(251).is_none());
        let _quarter = start(250).unwrap();
        drop(half);
        assert!(start(500).is_none());
        assert!(start(125).is_some());
    }

    #[test]
    fn a_long_job_gets_the_next_regular_slot_however_many_short_ones_come() {
        let slots = Slots::new(1);
        let running = slots.acquire(1000).now_or_never().unwrap();
        let mut long = Box::pin(slots.acquire(9000));
        assert!((&mut long).now_or_never().is_none());
        let _short = slots.acquire(10).now_or_never().unwrap();
        drop(running);
        assert!(slots.acquire(10).now_or_never().is_none());
        assert!(long.now_or_never().is_some());
    }
}
