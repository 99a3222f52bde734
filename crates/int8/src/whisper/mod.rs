//! Whisper in int8, from the same model files that CTranslate2 reads.
//!
//! CTranslate2 keeps attention in float32, and computes a window's keys and values anew for the
//! language, the text and the alignment. Here one int8 product does all the heavy work, and those
//! three share one set of keys and values at a quarter of the size.

mod align;
mod decoder;
mod encoder;
mod likeliest;
mod network;

use crate::kernels::Isa;
use crate::thread_pool;
use decoder::Int8Decoder;
use encoder::EncodedWindow;
use network::Network;
use rayon::ThreadPool;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_whisper::engine::{
    EncodedBatch, Generated, LanguageProbability, MAX_TEXT_TOKENS, Model, STEPS,
};
use video_mcp_whisper::mel::Mel;
use video_mcp_whisper::model::{ModelFiles, Token, Vocabulary};
use video_mcp_whisper::network::Generator;

/// Beams share a window's keys and values here, so a second costs about a tenth more time. It
/// removes about a twentieth of the errors.
const MIN_BEAMS: usize = 2;
/// Each step of the decoder reads all its weights, so a larger batch is faster, but holds up a
/// newcomer. Batches get two windows for each thread, between these limits, if memory allows.
const MIN_BATCH: usize = 8;
const MAX_BATCH: usize = 32;
/// What a window in a batch needs besides its keys and values.
const WINDOW_OVERHEAD_BYTES: u64 = 16 << 20;

/// A Whisper model in memory, with the threads that run it.
pub struct Int8Whisper {
    network: Network,
    vocabulary: Arc<Vocabulary>,
    pool: ThreadPool,
    batch_size: usize,
}

impl Int8Whisper {
    /// Reads and quantises the weights. `spare_bytes` is the memory that the model and its batches
    /// may take. Fails with `ModelMissing` if the files are damaged.
    pub fn load(files: &ModelFiles, isa: Isa, threads: usize, spare_bytes: u64) -> Result<Self> {
        let pool = thread_pool("whisper", threads)?;
        let network = pool
            .install(|| Network::load(files, isa))
            .map_err(|cause| files.damaged(cause))?;
        let batch_bytes = spare_bytes.saturating_sub(files.weight_bytes) / 2;
        let fitting = (batch_bytes / window_bytes(&network)) as usize;
        let wanted = (2 * threads).clamp(MIN_BATCH, MAX_BATCH);
        Ok(Self {
            network,
            vocabulary: files.vocabulary.clone(),
            pool,
            batch_size: wanted.min(fitting).max(1),
        })
    }
}

/// Each decoder layer keeps keys and values: in int8 for each step, and in floats for each token.
fn window_bytes(network: &Network) -> u64 {
    let bytes_per_dimension = STEPS + size_of::<f32>() * MAX_TEXT_TOKENS;
    let dimensions = network.decoder.len() * 2 * network.width;
    (dimensions * bytes_per_dimension) as u64 + WINDOW_OVERHEAD_BYTES
}

impl Model for Int8Whisper {
    fn batch_size(&self) -> Result<usize> {
        Ok(self.batch_size)
    }

    fn cuts_short(&self) -> bool {
        true
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>> {
        let encode_all = || windows.iter().map(|mel| self.network.encode(mel)).collect();
        Ok(Box::new(Int8Batch {
            model: self,
            windows: self.pool.install(encode_all),
        }))
    }
}

struct Int8Batch<'a> {
    model: &'a Int8Whisper,
    windows: Vec<EncodedWindow>,
}

impl Int8Batch<'_> {
    fn in_pool<T: Send>(&self, work: impl FnOnce(Generator<Int8Decoder>) -> T + Send) -> T {
        let network = &self.model.network;
        let generator = Generator {
            decoder: Int8Decoder {
                network,
                windows: &self.windows,
                states: Vec::new(),
            },
            vocabulary: &self.model.vocabulary,
            max_sequence_length: network.max_sequence_length,
        };
        self.model.pool.install(|| work(generator))
    }
}

impl EncodedBatch for Int8Batch<'_> {
    fn detect_languages(&mut self) -> Result<Vec<Vec<LanguageProbability>>> {
        self.in_pool(|generator| generator.detect_languages(self.windows.len()))
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        self.in_pool(|generator| generator.generate(prompts, beams.max(MIN_BEAMS)))
    }
}
