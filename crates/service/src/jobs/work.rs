//! One piece of work: how far it has come, and who still wants it.

use super::{Ending, Outcome, Spec};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use video_mcp_core::transcript::Transcript;
use video_mcp_core::{Code, Result};
use video_mcp_speech::Priority;

/// Only a job that has succeeded shows as complete.
const NEARLY_DONE: f32 = 0.999;

/// What a waiting caller hears of a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: String,
    /// From 0 to 1.
    pub progress: f32,
    pub eta_sec: Option<u64>,
}

#[derive(Clone, Default)]
pub struct State {
    /// `None` while the work is queued.
    pub stage: Option<&'static str>,
    pub progress: f32,
    /// The failure that is being waited out, if any.
    pub setback: Option<String>,
    pub warnings: Vec<String>,
    pace_from: Option<Milestone>,
}

#[derive(Clone, Copy)]
struct Milestone {
    time: Instant,
    progress: f32,
}

impl State {
    pub fn is_queued(&self) -> bool {
        self.stage.is_none() && self.setback.is_none()
    }

    pub fn report(&self) -> Progress {
        let stage = match self.setback {
            Some(_) => "retrying",
            None => self.stage.unwrap_or("queued"),
        };
        let seconds_left = |from: Milestone| {
            let seconds = from.time.elapsed().as_secs_f32();
            (seconds / (self.progress - from.progress) * (1.0 - self.progress)).ceil() as u64
        };
        let pace_from = self.pace_from.filter(|from| self.progress > from.progress);
        Progress {
            stage: stage.to_owned(),
            progress: self.progress,
            eta_sec: pace_from.map(seconds_left),
        }
    }
}

pub struct Work {
    pub key: String,
    pub spec: Spec,
    pub priority: Priority,
    /// The words so far, while speech is being transcribed.
    pub words: Mutex<Transcript>,
    pub(super) state: watch::Sender<State>,
    /// Cancelled when nobody wants the work any more, or the daemon stops.
    pub(super) stop: CancellationToken,
    /// The latest work that this one asked for.
    pub(super) nested: Mutex<Option<Arc<Work>>>,
    /// Set once the work can write nothing more. Work that a shutdown stopped has no ending.
    ending: watch::Sender<Option<Ending>>,
}

impl Work {
    pub(super) fn new(
        key: String,
        spec: Spec,
        priority: Priority,
        stop: CancellationToken,
    ) -> Self {
        Self {
            key,
            spec,
            priority,
            words: Mutex::default(),
            state: watch::Sender::default(),
            stop,
            nested: Mutex::default(),
            ending: watch::Sender::default(),
        }
    }

    /// The work that is making this one's words: itself, or one that it has nested.
    pub fn transcriber(self: Arc<Self>) -> Arc<Self> {
        let nested = self.nested.lock().clone();
        nested
            .filter(|_| matches!(self.spec, Spec::Transcribe(_)))
            .unwrap_or(self)
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Sees each change of [`Self::state`].
    pub fn watch(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    pub fn set_stage(&self, stage: &'static str) {
        self.state.send_modify(|state| state.stage = Some(stage));
    }

    pub fn set_setback(&self, setback: Option<String>) {
        self.state.send_if_modified(|state| {
            let changed = state.setback != setback;
            state.setback = setback;
            changed
        });
    }

    /// Progress never goes back. Any that is made ends a setback.
    pub fn advance(&self, progress: f32) {
        self.state.send_if_modified(|state| {
            let before = state.progress;
            state.progress = before.max(progress.min(NEARLY_DONE));
            let now = Milestone {
                time: Instant::now(),
                progress: state.progress,
            };
            state.pace_from.get_or_insert(now);
            let has_advanced = state.progress > before;
            state.setback.take_if(|_| has_advanced);
            has_advanced
        });
    }

    /// Time in the queue says nothing of the time that is left.
    pub(super) fn measure_pace_from_now(&self) {
        self.state.send_modify(|state| {
            state.pace_from = Some(Milestone {
                time: Instant::now(),
                progress: state.progress,
            });
        });
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        self.state
            .send_modify(|state| state.warnings.extend(warnings));
    }

    pub(super) fn end(&self, result: Result<Outcome>) {
        let warnings = self.state().warnings;
        self.ending.send_replace(Some(Ending { result, warnings }));
    }

    /// Waits for the ending, which after a shutdown never comes.
    pub async fn ended(&self) -> Ending {
        let mut endings = self.ending.subscribe();
        let ending = endings.wait_for(Option::is_some).await;
        ending
            .ok()
            .and_then(|ending| ending.clone())
            .expect("the work holds the sender")
    }

    /// Whether the same request, made again, should go on from this work's checkpoints.
    pub(super) fn is_worth_resuming(&self) -> bool {
        let is_for_the_library = matches!(&self.spec, Spec::Transcribe(spec) if spec.keep);
        let ending = self.ending.borrow();
        is_for_the_library
            && match ending.as_ref().map(|ending| &ending.result) {
                Some(Ok(_)) => false,
                // Its windows may come from other bytes than the video's.
                Some(Err(cause)) => cause.code != Code::SourceChanged,
                None => true,
            }
    }
}

/// Shared by all who want the work. When the last lets go, the work stops. That deletes nothing:
/// a claim is also dropped by a shutdown, or by the failure of the work that held it.
pub struct Claim {
    pub work: Arc<Work>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.work.stop.cancel();
    }
}
