//! One card of a driver, with the type that it computes in.

use crate::footprint::Footprint;
use crate::{Arithmetic, Card, Driver, Memory};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use video_mcp_core::Result;
use video_mcp_speech::Gpu;
use video_mcp_whisper::engine::Model;
use video_mcp_whisper::model::ModelFiles;

/// A model is loaded beside another only if a batch of this size would fit too.
const MIN_SHARED_BATCH: u64 = 4;

pub struct OpenCard {
    driver: Arc<dyn Driver>,
    index: usize,
    pub card: Card,
    pub arithmetic: Arithmetic,
    /// How many of ours it holds.
    pub models: AtomicUsize,
}

impl OpenCard {
    pub fn new(
        driver: Arc<dyn Driver>,
        index: usize,
        card: Card,
        arithmetic: Option<Arithmetic>,
    ) -> Self {
        Self {
            driver,
            index,
            arithmetic: arithmetic.unwrap_or(card.best_arithmetic()),
            card,
            models: AtomicUsize::new(0),
        }
    }

    pub fn memory(&self) -> Result<Memory> {
        self.driver.memory(self.index)
    }

    pub fn report(&self) -> Option<Gpu> {
        self.driver.report(self.index)
    }

    pub fn footprint(&self, files: &ModelFiles) -> Footprint {
        Footprint::new(files, &self.card, self.arithmetic)
    }

    pub fn fits(&self, files: &ModelFiles) -> bool {
        let is_shared = self.models.load(Relaxed) > 0;
        let windows = if is_shared { MIN_SHARED_BATCH } else { 1 };
        let fits = |memory| self.footprint(files).fits(windows, memory);
        self.memory().is_ok_and(fits)
    }

    pub fn load(&self, files: &ModelFiles) -> Result<Box<dyn Model>> {
        self.driver.load(self.index, files, self.arithmetic)
    }

    pub fn release_pool(&self) {
        self.driver.release_pool(self.index);
    }
}

impl std::fmt::Display for OpenCard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (major, minor) = self.card.capability;
        let (index, name) = (self.index, &self.card.name);
        write!(f, "GPU {index} ({name}, capability {major}.{minor})")
    }
}
