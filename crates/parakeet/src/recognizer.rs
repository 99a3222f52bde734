//! Shares one Parakeet between jobs.

use crate::batch::ParakeetRunner;
use crate::engine::Engine;
use crate::model::Catalog;
use crate::{ParakeetSession, language};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Result, fail};
use video_mcp_speech::scheduler::Scheduler;
use video_mcp_speech::{LaneReport, ModelName, Options, Piece, Priority, Usage};

pub struct Parakeet {
    scheduler: Scheduler<ParakeetRunner>,
    catalog: Arc<Catalog>,
}

impl Parakeet {
    /// Starts its lane, and loads nothing.
    pub fn start(
        engine: Box<dyn Engine>,
        catalog: Catalog,
        idle_unload: Option<Duration>,
    ) -> Result<Self> {
        Ok(Self {
            scheduler: Scheduler::start(ParakeetRunner(engine), idle_unload)?,
            catalog: Arc::new(catalog),
        })
    }

    /// Fails on options that the model cannot honour.
    pub fn accepts(options: &Options) -> Result<()> {
        let lack = match &options.language {
            _ if options.task == Task::Translate => "cannot translate".to_owned(),
            _ if options.hotwords.is_some() => "takes no hotwords or prompt".to_owned(),
            Some(tag) if !language::is_known(tag) => format!("does not know the language {tag}"),
            _ => return Ok(()),
        };
        fail!(
            InvalidArgument,
            "The model parakeet {lack}. Choose auto, or a Whisper model such as small."
        )
    }

    pub fn is_installed(&self) -> bool {
        self.catalog.is_installed(&ModelName::parakeet())
    }

    pub async fn install(&self) -> Result<()> {
        self.catalog
            .install(&ModelName::parakeet(), &|_| {})
            .await
            .map(drop)
    }

    /// Returns once it has loaded and passed its self-test, or with why it cannot.
    pub async fn keep_loaded(&self) -> Result<()> {
        let files = self.catalog.reopen(&ModelName::parakeet()).await?;
        self.scheduler.keep_loaded(files).await
    }

    pub fn health(&self) -> Result<()> {
        self.scheduler.health()
    }

    pub fn lanes(&self) -> Vec<LaneReport> {
        self.scheduler.lanes()
    }

    pub fn usage(&self) -> Usage {
        self.scheduler.usage()
    }

    /// `resumed` is the last piece of an earlier run.
    pub async fn open(
        &self,
        options: &Options,
        priority: Priority,
        resumed: &Piece,
    ) -> Result<ParakeetSession> {
        Self::accepts(options)?;
        let files = self.catalog.open(&ModelName::parakeet()).await?;
        let queue = self.scheduler.open(files.clone(), (), priority);
        Ok(ParakeetSession::new(queue, files, options, resumed))
    }
}
