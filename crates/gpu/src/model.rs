//! A model on a card, shielded from CUDA's habits.

use crate::card::OpenCard;
use crate::failure::is_stale;
use crate::footprint::Footprint;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use video_mcp_core::Result;
use video_mcp_whisper::engine::{EncodedBatch, Generated, LanguageProbability, Model};
use video_mcp_whisper::mel::Mel;
use video_mcp_whisper::model::{ModelFiles, Token};

pub struct CardModel {
    model: OnCard<dyn Model>,
    footprint: Footprint,
}

impl CardModel {
    pub fn load(card: &Arc<OpenCard>, files: &ModelFiles) -> Result<Self> {
        let model = past_stale_error(|| card.load(files))?;
        card.models.fetch_add(1, Relaxed);
        Ok(Self {
            model: OnCard::new(card, model),
            footprint: card.footprint(files),
        })
    }
}

impl Drop for CardModel {
    fn drop(&mut self) {
        self.model.card.models.fetch_sub(1, Relaxed);
    }
}

impl Model for CardModel {
    fn batch_size(&self) -> Result<usize> {
        Ok(self.footprint.batch_size(self.model.card.memory()?))
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>> {
        let batch = past_stale_error(|| self.model.get().encode(windows))?;
        Ok(Box::new(OnCard::new(&self.model.card, batch)))
    }
}

impl EncodedBatch for OnCard<dyn EncodedBatch + '_> {
    fn detect_languages(&mut self) -> Result<Vec<Vec<LanguageProbability>>> {
        past_stale_error(|| self.get_mut().detect_languages())
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        past_stale_error(|| self.get_mut().generate(prompts, beams))
    }
}

fn past_stale_error<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    match call() {
        Err(cause) if is_stale(&cause) => call(),
        outcome => outcome,
    }
}

/// Something that holds a card's memory. If the card is lost it is never dropped, since the C++
/// would throw while freeing that memory, and so end the process.
struct OnCard<T: ?Sized> {
    card: Arc<OpenCard>,
    /// `None` only while it is dropped.
    value: Option<Box<T>>,
}

impl<T: ?Sized> OnCard<T> {
    fn new(card: &Arc<OpenCard>, value: Box<T>) -> Self {
        Self {
            card: card.clone(),
            value: Some(value),
        }
    }

    fn get(&self) -> &T {
        self.value.as_deref().expect("it has not been dropped")
    }

    fn get_mut(&mut self) -> &mut T {
        self.value.as_deref_mut().expect("it has not been dropped")
    }
}

impl<T: ?Sized> Drop for OnCard<T> {
    fn drop(&mut self) {
        if self.card.memory().is_err() {
            std::mem::forget(self.value.take());
        }
    }
}
