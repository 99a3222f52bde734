//! Runs one piece of work to its end. To stop it is to drop it: its children and files go with it.

use super::{Outcome, Spec, Work};
use crate::Service;
use futures::FutureExt;
use futures::future::BoxFuture;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Code, Error, Result, error, fail};

const LONGEST_RUN: Duration = Duration::from_secs(8 * 3600);
/// A job that crashes the daemon does so at its furthest point, which costs it this many strikes.
/// A crash where it has passed before probably has another cause, and costs one.
const SUSPECT_CRASH: u32 = 8;
/// Progress this close to the furthest counts as there.
const NEAR: f32 = 0.02;
const QUARANTINE_AT_STRIKES: u32 = 2 * SUSPECT_CRASH;
const GIVE_UP_AT_STRIKES: u32 = 8 * SUSPECT_CRASH;

pub fn cancelled() -> Error {
    error!(Cancelled, "The job was cancelled.")
}

impl Service {
    /// Boxed, since work can start other work.
    pub(super) fn run(self: Arc<Self>, work: Arc<Work>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let result = tokio::select! {
                biased;
                () = work.cancel.cancelled() => Err(cancelled()),
                result = AssertUnwindSafe(self.attempt(&work)).catch_unwind() => {
                    result.unwrap_or_else(|_| Err(Error::internal("The job hit a bug in video-mcp. The server's log has the details.")))
                }
            };
            if let Some(cause) = result
                .as_ref()
                .err()
                .filter(|cause| cause.code != Code::Cancelled)
            {
                self.count_error(cause.code);
            }
            let ended = work.clone();
            let cleared = self.blocking(move |service| match service.jobs.retire(&ended) {
                true => service.store.journal.clear_work(&ended.key),
                false => Ok(()),
            });
            if let Err(cause) = cleared.await {
                tracing::warn!("checkpoints could not be cleared: {cause}");
            }
            work.state.send_modify(|state| state.result = Some(result));
        })
    }

    async fn attempt(self: &Arc<Self>, work: &Arc<Work>) -> Result<Outcome> {
        let key = work.key.clone();
        let strikes = self
            .blocking(move |service| service.store.journal.strikes(&key))
            .await?;
        if strikes >= GIVE_UP_AT_STRIKES {
            fail!(
                Internal,
                "The daemon kept crashing while it ran this job, so the job was given up. Try a shorter range."
            );
        }
        let _alone = if strikes >= QUARANTINE_AT_STRIKES {
            self.jobs.quarantine.acquire().await.ok()
        } else {
            None
        };
        let slots = match &work.spec {
            Spec::Transcribe(_) => &self.jobs.speech_slots,
            Spec::Prepare(_) => &self.jobs.frame_slots,
            Spec::Playlist(_) => &self.jobs.playlist_slots,
        };
        let slot = slots.acquire().await.map_err(Error::internal)?;
        work.stage("starting");
        let key = work.key.clone();
        let furthest = self
            .blocking(move |service| service.store.journal.strike(&key, 1))
            .await?;
        let pipeline = async {
            match &work.spec {
                Spec::Transcribe(spec) => self
                    .run_transcription(spec, work)
                    .await
                    .map(Outcome::Transcribed),
                Spec::Prepare(spec) => self
                    .run_preparation(spec, work, slot)
                    .await
                    .map(Outcome::Prepared),
                Spec::Playlist(spec) => self.run_ingestion(spec, work).await.map(Outcome::Ingested),
            }
        };
        tokio::select! {
            outcome = pipeline => outcome,
            Err(cause) = self.journal_progress(work, furthest) => Err(cause),
            () = tokio::time::sleep(LONGEST_RUN) => fail!(Timeout, "The job ran for 8 hours, which is the limit. Ask for a shorter range."),
        }
    }

    async fn journal_progress(self: &Arc<Self>, work: &Work, furthest: f32) -> Result<()> {
        let (mut states, mut journalled, key) = (work.state.subscribe(), 0.0, work.key.clone());
        drop(
            states
                .wait_for(|state| state.progress >= furthest - NEAR)
                .await
                .map_err(Error::internal)?,
        );
        self.blocking(move |service| service.store.journal.strike(&key, SUSPECT_CRASH - 1))
            .await?;
        loop {
            journalled = states
                .wait_for(|state| state.progress > journalled + 0.002)
                .await
                .map_err(Error::internal)?
                .progress;
            let key = work.key.clone();
            self.blocking(move |service| {
                service
                    .store
                    .journal
                    .reached(&key, journalled, SUSPECT_CRASH)
            })
            .await?;
        }
    }
}
