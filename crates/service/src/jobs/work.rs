//! One piece of work: what it is, how far it has come, and who still wants it.

use crate::Progress;
use crate::pipelines::playlist::{Ingested, Ingestion};
use crate::pipelines::prepare::{Preparation, Prepared};
use crate::pipelines::speech::{Transcribed, Transcription};
use crate::source::Source;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use video_mcp_core::transcript::Transcript;
use video_mcp_core::{Result, VideoId};
use video_mcp_speech::Priority;

/// Journalled, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spec {
    Transcribe(Box<Transcription>),
    Prepare(Box<Preparation>),
    Playlist(Ingestion),
}

impl Spec {
    /// Equal for requests that can share their work.
    pub fn key(&self) -> String {
        match self {
            Self::Transcribe(spec) => spec.work_key(),
            Self::Prepare(spec) => spec.work_key(),
            Self::Playlist(spec) => spec.work_key(),
        }
    }

    pub fn source(&self) -> Option<&Source> {
        match self {
            Self::Transcribe(spec) => Some(&spec.source),
            Self::Prepare(spec) => Some(&spec.source),
            Self::Playlist(_) => None,
        }
    }

    pub fn uses(&self, id: &VideoId) -> bool {
        self.source().is_some_and(|source| source.id() == id)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Transcribed(Transcribed),
    Prepared(Prepared),
    Ingested(Ingested),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ending {
    pub result: Result<Outcome>,
    pub warnings: Vec<String>,
}

impl From<Result<Outcome>> for Ending {
    fn from(result: Result<Outcome>) -> Self {
        Self {
            result,
            warnings: Vec::new(),
        }
    }
}

#[derive(Clone, Default)]
pub struct State {
    /// `None` while it is queued.
    pub stage: Option<&'static str>,
    pub progress: f32,
    /// The first progress of this run, and when it came. The pace is measured from there.
    first_step: Option<(Instant, f32)>,
    pub warnings: Vec<String>,
    pub result: Option<Result<Outcome>>,
}

impl State {
    pub fn progress(&self) -> Progress {
        let pace = self
            .first_step
            .filter(|&(_, from)| self.progress > from && self.progress < 1.0);
        let eta = pace.map(|(since, from)| {
            since.elapsed().as_secs_f32() / (self.progress - from) * (1.0 - self.progress)
        });
        Progress {
            stage: self.stage.unwrap_or("queued").to_owned(),
            progress: self.progress,
            eta_sec: eta.map(|eta| eta.ceil() as u64),
        }
    }
}

pub struct Work {
    pub key: String,
    pub spec: Spec,
    pub state: watch::Sender<State>,
    pub cancel: CancellationToken,
    /// Set while only playlists want this work.
    pub background: Priority,
    /// The words so far, while speech is being transcribed.
    pub live: Mutex<Transcript>,
}

impl Work {
    pub fn new(key: String, spec: Spec, background: bool) -> Arc<Self> {
        let (state, cancel, live) = Default::default();
        Arc::new(Self {
            key,
            spec,
            state,
            cancel,
            background: if background {
                Priority::background()
            } else {
                Priority::foreground()
            },
            live,
        })
    }

    pub fn stage(&self, stage: &'static str) {
        self.state.send_modify(|state| state.stage = Some(stage));
    }

    /// Progress never goes back.
    pub fn advance(&self, progress: f32) {
        self.state.send_if_modified(|state| {
            state.first_step.get_or_insert((Instant::now(), progress));
            let further = progress > state.progress;
            state.progress = state.progress.max(progress.min(1.0));
            further
        });
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.state
            .send_modify(|state| state.warnings.push(warning.into()));
    }

    pub async fn ended(&self) -> Ending {
        let mut states = self.state.subscribe();
        let state = states
            .wait_for(|state| state.result.is_some())
            .await
            .expect("self holds the sender");
        Ending {
            result: state.result.clone().expect("waited for it"),
            warnings: state.warnings.clone(),
        }
    }
}

/// Shared by all who want the work. When the last lets go, the work stops.
pub struct Claim(pub Arc<Work>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.cancel.cancel();
    }
}
