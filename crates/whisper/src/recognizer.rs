//! Whisper's side of the seam.

use crate::batch::WhisperRunner;
use crate::decode::{Prompting, WhisperSession};
use crate::engine::Engine;
use crate::model::Catalog;
use async_trait::async_trait;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Error, Result};
use video_mcp_speech::scheduler::Scheduler;
use video_mcp_speech::{
    Device, LaneReport, ModelName, Options, Piece, Priority, Recognizer, Session, Usage,
};

/// Runs any Whisper model of a catalog on one engine, and shares that engine between jobs.
pub struct WhisperRecognizer {
    scheduler: Scheduler<WhisperRunner>,
    catalog: Arc<Catalog>,
    /// Why the resident model never got as far as a lane, if that is so.
    resident_unreadable: Mutex<Option<Error>>,
}

impl WhisperRecognizer {
    /// Starts the engine's lanes, and loads no model. The `fallback` works while all of them have
    /// failed. With `idle_unload`, even the resident model is dropped after that long unused.
    pub fn start(
        engine: Box<dyn Engine>,
        fallback: Option<Box<dyn Engine>>,
        catalog: Catalog,
        idle_unload: Option<Duration>,
    ) -> Result<Self> {
        Ok(Self {
            scheduler: Scheduler::start(WhisperRunner::new(engine, fallback), idle_unload)?,
            catalog: Arc::new(catalog),
            resident_unreadable: Mutex::default(),
        })
    }

    /// The fallback, while it does the work.
    fn fallback(&self) -> Option<&dyn Engine> {
        let fallback = self.scheduler.runner().fallback.as_deref();
        fallback.filter(|_| self.scheduler.is_on_fallback())
    }

    /// As [`Recognizer::open`], for a caller that needs what only Whisper can do.
    pub async fn session(
        &self,
        options: &Options,
        priority: Priority,
        resumed: &Piece,
    ) -> Result<WhisperSession> {
        let prompting = Prompting::new(&self.catalog, options).await?;
        WhisperSession::open(
            &self.scheduler,
            prompting,
            priority,
            options.range.start(),
            resumed,
        )
    }
}

#[async_trait]
impl Recognizer for WhisperRecognizer {
    fn device(&self) -> Device {
        let preferred = self.scheduler.runner().engine.device();
        let Some(fallback) = self.fallback() else {
            return preferred;
        };
        Device {
            gpus: preferred.gpus,
            ..fallback.device()
        }
    }

    fn lanes(&self) -> Vec<LaneReport> {
        self.scheduler.lanes()
    }

    fn default_model(&self) -> ModelName {
        let preferred = &*self.scheduler.runner().engine;
        self.fallback().unwrap_or(preferred).default_model()
    }

    fn usage(&self) -> Usage {
        self.scheduler.usage()
    }

    fn is_installed(&self, model: &ModelName) -> bool {
        self.catalog.is_installed(model)
    }

    async fn install(&self, model: &ModelName) -> Result<()> {
        self.catalog.install(model, &|_| {}).await.map(drop)
    }

    async fn keep_loaded(&self, model: &ModelName) -> Result<()> {
        let loaded = match self.catalog.reopen(model).await {
            Ok(files) => self.scheduler.keep_loaded(files).await,
            Err(cause) => {
                *self.resident_unreadable.lock() = Some(cause.clone());
                return Err(cause);
            }
        };
        *self.resident_unreadable.lock() = None;
        loaded
    }

    fn health(&self) -> Result<()> {
        let unreadable = self.resident_unreadable.lock().clone();
        unreadable.map_or_else(|| self.scheduler.health(), Err)
    }

    async fn check(&self, options: &Options) -> Result<()> {
        Prompting::new(&self.catalog, options).await.map(drop)
    }

    async fn open(
        &self,
        options: &Options,
        priority: Priority,
        resumed: &Piece,
    ) -> Result<Box<dyn Session>> {
        Ok(Box::new(self.session(options, priority, resumed).await?))
    }
}
