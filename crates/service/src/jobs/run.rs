//! What a pipeline may ask of the job system while it runs.

use super::keys::work_key_of;
use super::slots::{Slot, Slots};
use super::strikes::{Exposure, Strikes};
use super::work::Claim;
use super::works::Works;
use super::{Outcome, Spec, Work, record};
use crate::tasks::blocking_on;
use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use video_mcp_core::transcript::Meta;
use video_mcp_core::{Code, Error, Result};
use video_mcp_speech::Priority;
use video_mcp_store::journal::Checkpoint;

/// How long a failure that may pass is waited out, counted from the work's latest progress.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// Captions can fail while the rest of YouTube works, and there are other ways to the words.
const CAPTIONS_PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// Does the work that a spec describes.
#[async_trait]
pub trait Runner: Send + Sync {
    /// It may be dropped at any await, and called again with the same spec after a restart.
    async fn run(&self, spec: &Spec, run: &Run) -> Result<Outcome>;
}

/// One run of a piece of work, in one life of the daemon.
pub struct Run {
    pub work: Arc<Work>,
    pub(super) works: Arc<Works>,
    pub(super) strikes: Strikes,
}

/// A stretch in which the work itself does something. It must end before the work waits for other
/// work, which may need what it holds.
pub struct Step<'a> {
    _exposure: Exposure<'a>,
    _slot: Option<Slot<'a>>,
}

impl Run {
    /// Begins a step that needs no slot.
    pub async fn step(&self) -> Result<Step<'_>> {
        Ok(Step {
            _exposure: self.strikes.expose().await?,
            _slot: None,
        })
    }

    /// Waits for one of `slots`, and begins a step in it.
    pub async fn step_in<'a>(&'a self, slots: &'a Slots, cost: u64) -> Result<Step<'a>> {
        // In this order, whoever has the turn in quarantine waits for nothing else.
        let slot = slots.acquire(cost).await;
        let exposure = self.strikes.expose().await?;
        self.work.measure_pace_from_now();
        Ok(Step {
            _exposure: exposure,
            _slot: Some(slot),
        })
    }

    /// Joins or starts other work, which goes on for as long as the claim is held.
    pub fn nest(&self, spec: Spec, priority: Priority) -> Arc<Claim> {
        let claim = self.works.claim(spec.work_key(), spec, priority);
        *self.work.nested.lock() = Some(claim.work.clone());
        claim
    }

    /// What earlier runs saved, in order, up to the first that is missing or cannot be read.
    pub async fn checkpoints<R: DeserializeOwned + Send + 'static>(&self) -> Result<Vec<R>> {
        let key = self.work.key.clone();
        blocking_on(&self.works.journal, move |journal| {
            journal.checkpoints(&key, |version, json| record::read(version, json).ok())
        })
        .await
    }

    /// Saves the checkpoint that follows `position` earlier ones.
    pub async fn save_checkpoint(&self, position: usize, content: impl Serialize) -> Result<()> {
        let checkpoint = Checkpoint {
            work_key: self.work.key.clone(),
            video_id: self.work.spec.video_id().cloned(),
            position,
            version: record::VERSION,
            content: record::write(&content)?,
        };
        blocking_on(&self.works.journal, move |journal| {
            journal.save_checkpoint(&checkpoint)
        })
        .await
    }

    /// For work whose result is safe in the library.
    pub async fn clear_checkpoints(&self) -> Result<()> {
        let key = self.work.key.clone();
        blocking_on(&self.works.journal, move |journal| {
            journal.clear_checkpoints(&key)
        })
        .await
    }

    /// For work that finds a transcript stored, and so nests nothing. A crash just after the
    /// storing would leave that transcript's checkpoints with nobody to clear them.
    pub async fn clear_checkpoints_of(&self, stored: &Meta) -> Result<()> {
        self.works.drop_checkpoints(work_key_of(stored)).await
    }

    /// Calls `attempt` again, after a growing pause, for as long as its failure may pass by itself.
    /// An attempt begins its own step, so nothing is held during the pauses.
    pub async fn outlast_outages<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let backoff = ExponentialBuilder::new()
            .with_max_delay(LONGEST_PAUSE)
            .without_max_times();
        let mut pauses = backoff.build();
        let mut stuck_since = None;
        loop {
            let progress_before = self.work.state().progress;
            let cause = match attempt().await {
                Err(cause) if cause.is_transient() => cause,
                outcome => {
                    self.work.set_setback(None);
                    return outcome;
                }
            };
            if self.work.state().progress > progress_before {
                pauses = backoff.build();
                stuck_since = None;
            }
            if stuck_since.get_or_insert_with(Instant::now).elapsed() >= patience_with(&cause) {
                return Err(cause);
            }
            tracing::warn!("trying again: {}", cause.with_causes());
            self.work.set_setback(Some(cause.message));
            tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        }
    }
}

fn patience_with(cause: &Error) -> Duration {
    match cause.code {
        Code::CaptionsUnavailable => CAPTIONS_PATIENCE,
        _ => OUTAGE_PATIENCE,
    }
}
