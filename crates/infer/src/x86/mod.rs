//! Whisper in int8 on x86-64, from the same model files that CTranslate2 reads.
//!
//! CTranslate2 keeps attention in float32, and computes a window's keys and values anew for the
//! language, the text and the alignment. Here one int8 product does all the heavy work, and those
//! three share one set of keys and values at a quarter of the size.

mod align;
mod attention;
mod avx2;
mod decoder;
mod encoder;
mod kernel;
mod matrix;
mod search;
mod vector;
mod weights;

pub use kernel::Isa;
pub use matrix::{Packed, Precision, Rows};

use crate::audio::Mel;
use crate::backend::{Encoded, Generated, Model, Token};
use crate::models::{ModelFiles, Vocabulary};
use decoder::{Memory, Sequence};
use rayon::ThreadPool;
use std::sync::Arc;
use video_mcp_core::{Error, Result};
use weights::Network;

/// Beams share a window's keys and values here, so a second costs about a tenth more time. It removes
/// about a twentieth of the errors.
const FEWEST_BEAMS: usize = 2;

pub struct Whisper {
    network: Network,
    vocabulary: Arc<Vocabulary>,
    pool: ThreadPool,
    batch_size: usize,
}

impl Whisper {
    /// `spare_bytes` is the memory that the model and its batches may take.
    pub fn load(files: &ModelFiles, isa: Isa, threads: usize, spare_bytes: u64) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("whisper-{index}"));
        let pool = pool.build().map_err(Error::internal)?;
        let network = pool.install(|| Network::load(&files.folder, isa))?;
        // Each step of the decoder reads all its weights, so a larger batch is faster, but holds up a newcomer.
        let window_bytes = (network.decoder.len()
            * network.width
            * 2
            * (encoder::STEPS + 4 * search::MOST_TOKENS)) as u64
            + (16 << 20);
        let room = spare_bytes.saturating_sub(files.weight_bytes) / 2 / window_bytes;
        let batch_size = (2 * threads).clamp(8, 32).min(room as usize).max(1);
        Ok(Self {
            network,
            vocabulary: files.vocabulary.clone(),
            pool,
            batch_size,
        })
    }
}

impl Model for Whisper {
    fn batch_size(&self) -> usize {
        self.batch_size
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn Encoded + '_>> {
        let memories = self
            .pool
            .install(|| windows.iter().map(|mel| self.network.encode(mel)).collect());
        Ok(Box::new(Batch {
            model: self,
            memories,
        }))
    }
}

struct Batch<'a> {
    model: &'a Whisper,
    memories: Vec<Memory>,
}

impl Encoded for Batch<'_> {
    fn languages(&mut self) -> Result<Vec<Vec<(Token, f32)>>> {
        let Whisper {
            network,
            vocabulary,
            pool,
            ..
        } = self.model;
        let mut sequences: Vec<Sequence> = (0..self.memories.len())
            .map(|window| Sequence::new(window, vocabulary.start))
            .collect();
        let mut logits =
            pool.install(|| network.logits(&network.step(&self.memories, &mut sequences)));
        let probabilities = |logits: &mut [f32]| {
            let weights = &mut logits[vocabulary.languages()];
            let total = vector::exponentiate(weights).1;
            vocabulary
                .languages()
                .zip(weights.iter().map(|weight| weight / total))
                .collect()
        };
        Ok(logits
            .chunks_mut(network.embeddings.columns())
            .map(probabilities)
            .collect())
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        let Whisper {
            network,
            vocabulary,
            pool,
            ..
        } = self.model;
        Ok(pool.install(|| {
            search::generate(
                network,
                vocabulary,
                &self.memories,
                prompts,
                beams.max(FEWEST_BEAMS),
            )
        }))
    }
}
