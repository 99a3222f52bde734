//! The cards as lanes, each lane with its own copy of the model.

use crate::card::OpenCard;
use crate::model::CardModel;
use crate::{Arithmetic, Driver};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::Result;
use video_mcp_speech::scheduler::{LaneSpec, Pacing};
use video_mcp_speech::{Device, ModelName};
use video_mcp_whisper::engine::{Engine, Model};
use video_mcp_whisper::model::ModelFiles;

/// This much holds large-v3 and its largest batch twice. A second lane then keeps the card at work
/// while the first copies features or aligns words on the host.
const TWO_LANES_BYTES: u64 = 64 << 30;
/// Most of a small batch's time goes in launching kernels, which takes as long for a large one.
const PACING: Pacing = Pacing {
    gather: Duration::from_millis(40),
    defer: Duration::from_secs(20),
};

/// All the cards that a driver has.
pub struct Gpus {
    cards: Vec<Arc<OpenCard>>,
    /// The card of each lane.
    lanes: Vec<Arc<OpenCard>>,
}

impl Gpus {
    /// Loads no model. Without `arithmetic`, each card computes in the best type that it has.
    pub fn new(driver: Arc<dyn Driver>, arithmetic: Option<Arithmetic>) -> Self {
        let open = |(index, card)| Arc::new(OpenCard::new(driver.clone(), index, card, arithmetic));
        let cards: Vec<_> = driver.cards().into_iter().enumerate().map(open).collect();
        let lanes_of = |card: &Arc<OpenCard>| {
            let is_roomy = card.memory().is_ok_and(|m| m.free_bytes > TWO_LANES_BYTES);
            vec![card.clone(); if is_roomy { 2 } else { 1 }]
        };
        let lanes = cards.iter().flat_map(lanes_of).collect();
        Self { cards, lanes }
    }
}

impl Engine for Gpus {
    fn device(&self) -> Device {
        let cards = || self.cards.iter();
        let names: Vec<&str> = cards().map(|open| open.card.name.as_str()).collect();
        let mut types: Vec<&str> = cards().map(|open| open.arithmetic.name()).collect();
        types.sort_unstable();
        types.dedup();
        Device {
            device: "cuda".to_owned(),
            compute: types.join(","),
            reason: format!("CUDA finds {} GPU: {}", names.len(), names.join(", ")),
            gpus: cards().filter_map(|open| open.report()).collect(),
        }
    }

    fn lanes(&self) -> Vec<LaneSpec> {
        let spec = |card: &Arc<OpenCard>| LaneSpec {
            device: card.to_string(),
            is_fallback: false,
            pacing: PACING,
        };
        self.lanes.iter().map(spec).collect()
    }

    fn default_model(&self) -> ModelName {
        ModelName::large_v3()
    }

    fn fits(&self, lane: usize, files: &ModelFiles) -> bool {
        self.lanes[lane].fits(files)
    }

    fn load(&self, lane: usize, files: &ModelFiles) -> Result<Box<dyn Model>> {
        Ok(Box::new(CardModel::load(&self.lanes[lane], files)?))
    }

    fn release_spare_memory(&self, lane: usize) {
        self.lanes[lane].release_pool();
    }
}
