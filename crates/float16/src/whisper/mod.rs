//! Whisper on a card, from the same model files that the other engines read.

mod decoder;
mod encoder;
mod network;

use decoder::Float16Decoder;
use encoder::Encoded;
use network::Network;
use std::sync::Arc;
use video_mcp_core::{Code, Result};
use video_mcp_whisper::engine::{
    EncodedBatch, Generated, LanguageProbability, MAX_TEXT_TOKENS, Model,
};
use video_mcp_whisper::mel::Mel;
use video_mcp_whisper::model::{ModelFiles, Token, Vocabulary};
use video_mcp_whisper::network::Generator;

/// A Whisper model in a card's memory, with a stream of its own.
pub struct Float16Whisper {
    network: Network,
    vocabulary: Arc<Vocabulary>,
}

impl Float16Whisper {
    /// `card` is CUDA's ordinal. Fails with `ModelMissing` if the files are damaged.
    pub fn load(files: &ModelFiles, card: usize) -> Result<Self> {
        let network = Network::load(files, card).map_err(|cause| match cause.code {
            Code::OutOfMemory | Code::InferenceFailed => cause,
            _ => files.damaged(cause),
        })?;
        Ok(Self {
            network,
            vocabulary: files.vocabulary.clone(),
        })
    }
}

impl Model for Float16Whisper {
    /// The caller finds a better from the card's memory.
    fn batch_size(&self) -> Result<usize> {
        Ok(1)
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>> {
        Ok(Box::new(Float16Batch {
            model: self,
            encoded: self.network.encode(windows)?,
        }))
    }
}

struct Float16Batch<'a> {
    model: &'a Float16Whisper,
    encoded: Encoded<'a>,
}

impl Float16Batch<'_> {
    /// It can read so many tokens for each window.
    fn generator(&self, tokens: usize) -> Result<Generator<'_, Float16Decoder<'_>>> {
        let network = &self.model.network;
        let slots = tokens * self.encoded.filled_steps.len();
        Ok(Generator {
            decoder: Float16Decoder::new(network, &self.encoded, slots)?,
            vocabulary: &self.model.vocabulary,
            max_sequence_length: network.layers.max_sequence_length,
        })
    }
}

impl EncodedBatch for Float16Batch<'_> {
    fn detect_languages(&mut self) -> Result<Vec<Vec<LanguageProbability>>> {
        let windows = self.encoded.filled_steps.len();
        self.generator(1)?.detect_languages(windows)
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        let generator = self.generator(prompts[0].len() + beams * MAX_TEXT_TOKENS)?;
        generator.generate(prompts, beams)
    }
}
