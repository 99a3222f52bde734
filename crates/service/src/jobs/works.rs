//! The work that is under way: sharing it, running it to its end, and clearing up after it.

use super::strikes::Strikes;
use super::work::Claim;
use super::{Outcome, Run, Runner, Spec, Work};
use crate::metrics::Metrics;
use crate::tasks::{Tasks, blocking_on, until_stopped};
use futures::FutureExt;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::Semaphore;
use video_mcp_core::{Error, Result, VideoId, error};
use video_mcp_speech::Priority;
use video_mcp_store::journal::Journal;

const LONGEST_RUN: Duration = Duration::from_secs(8 * 3600);

pub fn cancelled() -> Error {
    error!(Cancelled, "The job was cancelled.")
}

struct UnderWay {
    work: Arc<Work>,
    /// Dead while unwanted work winds down.
    claim: Weak<Claim>,
}

pub struct Works {
    pub journal: Arc<Journal>,
    runner: Box<dyn Runner>,
    metrics: Arc<Metrics>,
    tasks: Tasks,
    quarantine: Arc<Semaphore>,
    by_key: Mutex<HashMap<String, UnderWay>>,
}

impl Works {
    pub fn new(
        journal: Arc<Journal>,
        runner: Box<dyn Runner>,
        metrics: Arc<Metrics>,
        tasks: Tasks,
    ) -> Self {
        Self {
            journal,
            runner,
            metrics,
            tasks,
            quarantine: Arc::new(Semaphore::new(1)),
            by_key: Mutex::default(),
        }
    }

    /// Joins the work if it is under way, and starts it in the current span if not.
    pub fn claim(self: &Arc<Self>, key: String, spec: Spec, priority: Priority) -> Arc<Claim> {
        let mut by_key = self.by_key.lock();
        if let Some(claim) = by_key.get(&key).and_then(|known| known.claim.upgrade()) {
            if !priority.is_background() {
                claim.work.priority.raise();
            }
            return claim;
        }
        let work = Arc::new(Work::new(
            key.clone(),
            spec,
            priority,
            self.tasks.stop_token(),
        ));
        let claim = Arc::new(Claim { work: work.clone() });
        let under_way = UnderWay {
            work: work.clone(),
            claim: Arc::downgrade(&claim),
        };
        let predecessor = by_key.insert(key, under_way).map(|unwanted| unwanted.work);
        self.tasks
            .spawn_awaited(self.clone().drive(work, predecessor).boxed());
        claim
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.lock().is_empty()
    }

    /// Includes work that only other work asked for.
    pub fn on_video(&self, id: &VideoId) -> Vec<Arc<Work>> {
        let by_key = self.by_key.lock();
        let works = by_key.values().map(|known| &known.work);
        works
            .filter(|work| work.spec.video_id() == Some(id))
            .cloned()
            .collect()
    }

    async fn drive(self: Arc<Self>, work: Arc<Work>, predecessor: Option<Arc<Work>>) {
        // Two runs must never write the same checkpoints.
        if let Some(predecessor) = predecessor {
            self.ended(&predecessor).await;
        }
        let attempt = AssertUnwindSafe(self.attempt(&work)).catch_unwind();
        let result = match until_stopped(work.stop.clone(), attempt).await {
            Some(Ok(result)) => result,
            Some(Err(_panic)) => Err(error!(
                Internal,
                "The job hit a bug in video-mcp. The server's log has the details."
            )),
            None => Err(cancelled()),
        };
        // A failure now may be the shutdown's doing, so the work is left to the next start.
        if self.tasks.is_stopping() {
            return;
        }
        if let Some(cause) = result.as_ref().err().filter(|cause| **cause != cancelled()) {
            self.metrics.count_error(cause.code);
        }
        let key = work.key.clone();
        let forgiven = blocking_on(&self.journal, move |journal| journal.forgive(&key)).await;
        if let Err(cause) = forgiven {
            tracing::warn!(
                "the work's strikes could not be cleared: {}",
                cause.with_causes()
            );
        }
        self.by_key
            .lock()
            .retain(|_, known| !Arc::ptr_eq(&known.work, &work));
        work.end(result);
    }

    async fn attempt(self: &Arc<Self>, work: &Arc<Work>) -> Result<Outcome> {
        let strikes = Strikes::load(work.clone(), self.journal.clone(), self.quarantine.clone());
        let run = Run {
            work: work.clone(),
            works: self.clone(),
            strikes: strikes.await?,
        };
        let time_limit = async {
            let _ = work.watch().wait_for(|state| !state.is_queued()).await;
            tokio::time::sleep(LONGEST_RUN).await;
        };
        tokio::select! {
            result = self.runner.run(&work.spec, &run) => result,
            cause = run.strikes.keep_journalled() => Err(cause),
            () = time_limit => Err(error!(
                Timeout,
                "The job ran for 8 hours, which is the limit. Ask again to go on, or for a \
                 shorter range."
            )),
        }
    }

    /// Waits until the work has ended, or the daemon stops.
    async fn ended(&self, work: &Work) {
        self.tasks
            .stop_token()
            .run_until_cancelled(work.ended())
            .await;
    }

    /// For when a job is over: waits until its work and the nested work have wound down, unless
    /// others still want them, and drops the checkpoints that `should_drop` picks.
    pub async fn clear_up(self: &Arc<Self>, work: &Arc<Work>, should_drop: fn(&Work) -> bool) {
        let mut next = Some(work.clone());
        while let Some(work) = next {
            if work.stop.is_cancelled() {
                self.ended(&work).await;
            }
            if should_drop(&work)
                && let Err(cause) = self.drop_checkpoints(work.key.clone()).await
            {
                tracing::warn!("checkpoints could not be cleared: {}", cause.with_causes());
            }
            next = work.nested.lock().clone();
        }
    }

    /// Erases the checkpoints of this key, unless some work under way may still read them.
    pub async fn drop_checkpoints(self: &Arc<Self>, key: String) -> Result<()> {
        blocking_on(self, move |works| {
            works
                .journal
                .erase_checkpoints(&key, || works.needs_checkpoints(&key))
        })
        .await
    }

    /// Nested work that has ended is done again from its checkpoints if its parent is resumed.
    fn needs_checkpoints(&self, key: &str) -> bool {
        let nests_it = |work: &Work| work.nested.lock().as_ref().is_some_and(|it| it.key == key);
        let by_key = self.by_key.lock();
        by_key.contains_key(key) || by_key.values().any(|known| nests_it(&known.work))
    }
}
