//! Who waits, and whose turn it is.

use super::{Profile, Reply, Request};
use crate::models::ModelFiles;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tokio::sync::oneshot;
use video_mcp_core::Result;

pub struct Item {
    pub profile: Arc<Profile>,
    pub request: Request,
    pub reply: oneshot::Sender<Result<Reply>>,
}

impl Item {
    /// Items can share a batch when this is equal.
    fn kind(&self) -> (*const ModelFiles, usize, usize) {
        (
            Arc::as_ptr(&self.profile.model),
            self.profile.hint.len(),
            self.request.beams,
        )
    }
}

struct Job {
    profile: Arc<Profile>,
    items: VecDeque<Item>,
    /// When it last got a slot. Zero if it never has, which puts a new job first.
    served: u64,
}

impl Job {
    fn turn(&self) -> (bool, u64) {
        (self.profile.background.load(Relaxed), self.served)
    }
}

#[derive(Default)]
pub struct Queues {
    jobs: Vec<Job>,
    clock: u64,
    pub resident: Option<Arc<ModelFiles>>,
    pub closed: bool,
}

impl Queues {
    pub fn open(&mut self, profile: Arc<Profile>) {
        self.jobs.push(Job {
            profile,
            items: VecDeque::new(),
            served: 0,
        });
    }

    pub fn close(&mut self, profile: &Arc<Profile>) {
        self.jobs.retain(|job| !Arc::ptr_eq(&job.profile, profile));
    }

    /// How many jobs fill the same batches as this one, itself included.
    pub fn peers(&self, profile: &Profile) -> usize {
        let alike = |other: &Profile| {
            Arc::ptr_eq(&other.model, &profile.model) && other.hint.len() == profile.hint.len()
        };
        self.jobs
            .iter()
            .filter(|job| alike(&job.profile))
            .count()
            .max(1)
    }

    pub fn push(&mut self, item: Item) {
        if let Some(job) = self
            .jobs
            .iter_mut()
            .find(|job| Arc::ptr_eq(&job.profile, &item.profile))
        {
            if item.request.urgent {
                job.items.push_front(item)
            } else {
                job.items.push_back(item)
            }
        }
    }

    /// Whether some job of this model is open, even if it has nothing ready just now.
    pub fn is_wanted(&self, model: &Arc<ModelFiles>) -> bool {
        self.jobs
            .iter()
            .any(|job| Arc::ptr_eq(&job.profile.model, model))
    }

    /// The model of the job whose turn it is, among the models that are `allowed`.
    pub fn next_model(
        &self,
        allowed: impl Fn(&Arc<ModelFiles>) -> bool,
    ) -> Option<Arc<ModelFiles>> {
        let waiting = self
            .jobs
            .iter()
            .filter(|job| !job.items.is_empty() && allowed(&job.profile.model));
        waiting
            .min_by_key(|job| job.turn())
            .map(|job| job.profile.model.clone())
    }

    /// Fills a batch with one window from each job in turn. A short queue is split between `lanes`.
    pub fn take(&mut self, model: &Arc<ModelFiles>, capacity: usize, lanes: usize) -> Vec<Item> {
        let of_model = |job: &Job| Arc::ptr_eq(&job.profile.model, model);
        let waiting: usize = self
            .jobs
            .iter()
            .filter(|job| of_model(job))
            .map(|job| job.items.len())
            .sum();
        let mut batch: Vec<Item> = Vec::new();
        loop {
            let matches = |item: &Item| {
                batch
                    .first()
                    .is_none_or(|first| first.kind() == item.kind())
            };
            let candidates = self.jobs.iter_mut().filter(|job| of_model(job));
            let candidates =
                candidates.filter_map(|job| Some((job.items.iter().position(matches)?, job)));
            let Some((position, job)) = candidates.min_by_key(|(_, job)| job.turn()) else {
                return batch;
            };
            self.clock += 1;
            job.served = self.clock;
            batch.extend(job.items.remove(position));
            // Every beam costs as much memory as a window.
            if batch.len() >= (capacity / batch[0].request.beams).min(waiting.div_ceil(lanes)) {
                return batch;
            }
        }
    }

    /// Puts a batch back where it came from.
    pub fn restore(&mut self, batch: Vec<Item>) {
        for mut item in batch.into_iter().rev() {
            item.request.urgent = true;
            self.push(item);
        }
    }
}
