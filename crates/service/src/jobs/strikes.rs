//! Finds work that crashes the daemon, so that it is not resumed for ever.
//!
//! A crash cannot be recorded when it happens. So the journal always holds the strikes that the
//! work would have if the daemon died now, and a clean stop forgives them.

use super::Work;
use crate::tasks::blocking_on;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;
use video_mcp_core::{Error, Result, fail};
use video_mcp_store::journal::{Attempts, Journal};

/// Work that crashes the daemon does so at its furthest point, which costs it this many strikes.
const SUSPECT_CRASH: u32 = 8;
/// A crash at a point that the work has passed before probably has another cause.
const INNOCENT_CRASH: u32 = 1;
const QUARANTINE_AT: u32 = 2 * SUSPECT_CRASH;
const GIVE_UP_AT: u32 = 8 * SUSPECT_CRASH;
/// Progress this close to the furthest counts as there.
const NEAR_FURTHEST: f32 = 0.02;
/// Progress this far past the furthest clears the work of its earlier crashes.
const PAST_FURTHEST: f32 = 0.001;

pub struct Strikes {
    work: Arc<Work>,
    journal: Arc<Journal>,
    /// Suspects take turns, so that the next crash shows which of them is at fault.
    quarantine: Arc<Semaphore>,
    quarantine_turn: Mutex<Option<OwnedSemaphorePermit>>,
    /// Cancelled once the work is no suspect.
    cleared: CancellationToken,
    steps_running: watch::Sender<usize>,
    /// Locked across each write, which keeps the writes in order.
    ledger: tokio::sync::Mutex<Ledger>,
}

struct Ledger {
    /// What earlier runs left, less what has been forgiven.
    standing: Attempts,
    journalled: Attempts,
}

/// While this exists, a crash counts against the work.
pub struct Exposure<'a> {
    strikes: &'a Strikes,
    has_quarantine_turn: bool,
}

impl Strikes {
    /// Reads the work's record, and fails if it has been given up.
    pub async fn load(
        work: Arc<Work>,
        journal: Arc<Journal>,
        quarantine: Arc<Semaphore>,
    ) -> Result<Self> {
        let key = work.key.clone();
        let standing = blocking_on(&journal, move |journal| journal.attempts(&key)).await?;
        if standing.strikes >= GIVE_UP_AT {
            fail!(
                Internal,
                "The daemon kept crashing while it ran this job, so the job was given up. Try a \
                 shorter range."
            );
        }
        let cleared = CancellationToken::new();
        if standing.strikes < QUARANTINE_AT {
            cleared.cancel();
        }
        Ok(Self {
            work,
            journal,
            quarantine,
            quarantine_turn: Mutex::default(),
            cleared,
            steps_running: watch::Sender::default(),
            ledger: Ledger {
                standing,
                journalled: standing,
            }
            .into(),
        })
    }

    /// Begins a step. A suspect first waits for its turn.
    pub async fn expose(&self) -> Result<Exposure<'_>> {
        let turn = self.quarantine.clone().acquire_owned();
        let turn = self.cleared.run_until_cancelled(turn).await;
        let turn = turn.transpose().map_err(Error::internal)?;
        let exposure = Exposure {
            strikes: self,
            has_quarantine_turn: turn.is_some(),
        };
        if turn.is_some() {
            *self.quarantine_turn.lock() = turn;
        }
        self.steps_running.send_modify(|count| *count += 1);
        self.journal().await?;
        Ok(exposure)
    }

    /// Follows the work's progress and steps. It returns only if the journal cannot be written.
    pub async fn keep_journalled(&self) -> Error {
        let mut states = self.work.watch();
        let mut steps = self.steps_running.subscribe();
        loop {
            tokio::select! {
                _ = states.changed() => {}
                _ = steps.changed() => {}
            }
            if let Err(cause) = self.journal().await {
                return cause;
            }
        }
    }

    async fn journal(&self) -> Result<()> {
        let mut ledger = self.ledger.lock().await;
        let progress = self.work.state.borrow().progress;
        if progress > ledger.standing.furthest + PAST_FURTHEST {
            ledger.standing = Attempts {
                strikes: 0,
                furthest: progress,
            };
            self.cleared.cancel();
            self.quarantine_turn.lock().take();
        }
        let at_stake = match *self.steps_running.borrow() {
            0 => 0,
            _ if progress >= ledger.standing.furthest - NEAR_FURTHEST => SUSPECT_CRASH,
            _ => INNOCENT_CRASH,
        };
        let attempts = Attempts {
            strikes: ledger.standing.strikes + at_stake,
            ..ledger.standing
        };
        if attempts != ledger.journalled {
            let key = self.work.key.clone();
            blocking_on(&self.journal, move |journal| {
                journal.set_attempts(&key, attempts)
            })
            .await?;
            ledger.journalled = attempts;
        }
        Ok(())
    }
}

impl Drop for Exposure<'_> {
    fn drop(&mut self) {
        self.strikes.steps_running.send_modify(|count| *count -= 1);
        if self.has_quarantine_turn {
            self.strikes.quarantine_turn.lock().take();
        }
    }
}
