//! A Whisper model in CTranslate2, on any device.

use ct2rs::sys::{
    self, ComputeType, Config, StorageView, WhisperAlignmentResult, WhisperGenerationResult,
    WhisperOptions,
};
use std::sync::Arc;
use video_mcp_core::{Error, Result, error};
use video_mcp_whisper::engine::{
    EncodedBatch, Generated, LanguageProbability, MEL_FRAMES_PER_STEP, Model,
};
use video_mcp_whisper::mel::{MEL_FRAMES, Mel};
use video_mcp_whisper::model::{ModelFiles, Token, Vocabulary};

/// Smooths the attention before it is aligned.
const MEDIAN_FILTER_WIDTH: i64 = 3;
/// On a CPU, attention takes about this much for each window in a batch.
const CPU_WINDOW_BYTES: u64 = 400 << 20;
const MAX_CPU_BATCH: u64 = 8;
/// CTranslate2 has no error codes, so a full device is known by these words.
const OUT_OF_MEMORY_SIGNS: [&str; 4] = [
    "out of memory",
    "alloc_failed",
    "bad_alloc",
    "failed to allocate",
];

/// The type that a model computes in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    /// The fastest that the device has.
    Auto,
    Float16,
    Int8Float16,
    Int8,
    Float32,
}

impl Arithmetic {
    /// As `WHISPER_COMPUTE` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Float16 => "float16",
            Self::Int8Float16 => "int8_float16",
            Self::Int8 => "int8",
            Self::Float32 => "float32",
        }
    }

    pub(crate) fn compute_type(self) -> ComputeType {
        match self {
            Self::Auto => ComputeType::AUTO,
            Self::Float16 => ComputeType::FLOAT16,
            Self::Int8Float16 => ComputeType::INT8_FLOAT16,
            Self::Int8 => ComputeType::INT8,
            Self::Float32 => ComputeType::FLOAT32,
        }
    }
}

/// A Whisper model in a device's memory.
pub struct Ct2Whisper {
    whisper: sys::Whisper,
    vocabulary: Arc<Vocabulary>,
    batch_size: usize,
}

impl Ct2Whisper {
    /// Loads the model for so many threads. `spare_bytes` is then asked how much memory is left,
    /// and batches may take half of that.
    pub fn load_on_cpu(
        files: &ModelFiles,
        arithmetic: Arithmetic,
        threads: usize,
        spare_bytes: impl FnOnce() -> u64,
    ) -> Result<Self> {
        let config = Config {
            compute_type: arithmetic.compute_type(),
            num_threads_per_replica: threads,
            ..Config::default()
        };
        let batch_size = || (spare_bytes() / 2 / CPU_WINDOW_BYTES).clamp(1, MAX_CPU_BATCH) as usize;
        Self::load(files, config, batch_size)
    }

    /// `batch_size` is called after loading, since it follows the memory that is left.
    pub(crate) fn load(
        files: &ModelFiles,
        config: Config,
        batch_size: impl FnOnce() -> usize,
    ) -> Result<Self> {
        let whisper = sys::Whisper::new(&files.folder, config).map_err(failure)?;
        Ok(Self {
            whisper,
            vocabulary: files.vocabulary.clone(),
            batch_size: batch_size(),
        })
    }
}

impl Model for Ct2Whisper {
    fn batch_size(&self) -> usize {
        self.batch_size
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>> {
        let mels: Vec<&[f32]> = windows.iter().map(|mel| &mel.values[..]).collect();
        let mut values = mels.concat();
        let shape = [windows.len(), windows[0].bins, MEL_FRAMES];
        let features = StorageView::new(&shape, &mut values, sys::Device::CPU).map_err(failure)?;
        let states = self.whisper.encode(&features, false).map_err(failure)?;
        // Alignment needs at least one step.
        let filled_frames = |mel: &&Mel| mel.filled_frames.max(MEL_FRAMES_PER_STEP);
        Ok(Box::new(Ct2Batch {
            whisper: &self.whisper,
            vocabulary: &self.vocabulary,
            states,
            filled_frames: windows.iter().map(filled_frames).collect(),
        }))
    }
}

struct Ct2Batch<'a> {
    whisper: &'a sys::Whisper,
    vocabulary: &'a Vocabulary,
    states: StorageView<'static>,
    filled_frames: Vec<usize>,
}

impl EncodedBatch for Ct2Batch<'_> {
    fn detect_languages(&mut self) -> Result<Vec<Vec<LanguageProbability>>> {
        let vocabulary = self.vocabulary;
        let by_token = |found: sys::DetectionResult| {
            let mut languages = vocabulary.languages();
            Some(LanguageProbability {
                language: languages.find(|&token| vocabulary.name(token) == found.language)?,
                probability: found.probability,
            })
        };
        let detected = self.whisper.detect_language(&self.states);
        let windows = detected.map_err(failure)?.into_iter();
        Ok(windows
            .map(|window| window.into_iter().filter_map(by_token).collect())
            .collect())
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        let results = self.search(prompts, beams)?;
        let texts: Vec<Vec<Token>> = results.iter().map(|result| self.text(result)).collect();
        let alignments = self.align(&prompts[0], &texts)?;
        let windows = results.iter().zip(texts).zip(&alignments);
        Ok(windows
            .map(|((result, text), alignment)| generated(result, text, alignment))
            .collect())
    }
}

impl Ct2Batch<'_> {
    fn search(&self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<WhisperGenerationResult>> {
        let name = |&token: &Token| self.vocabulary.name(token);
        let prompts: Vec<Vec<&str>> = prompts
            .iter()
            .map(|prompt| prompt.iter().map(name).collect())
            .collect();
        let options = WhisperOptions {
            beam_size: beams,
            return_scores: true,
            return_no_speech_prob: true,
            ..WhisperOptions::default()
        };
        self.whisper
            .generate(&self.states, &prompts, &options)
            .map_err(failure)
    }

    /// The best sequence, without its special tokens.
    fn text(&self, result: &WhisperGenerationResult) -> Vec<Token> {
        let tokens = result.sequences_ids[0].iter().copied();
        let end_of_text = self.vocabulary.special.end_of_text;
        tokens.filter(|&token| token < end_of_text).collect()
    }

    /// CTranslate2 takes one prompt for the whole batch.
    fn align(&self, prompt: &[Token], texts: &[Vec<Token>]) -> Result<Vec<WhisperAlignmentResult>> {
        let special = self.vocabulary.special;
        // It wants no hotwords, and itself adds the token that turns timestamps off.
        let opening: Vec<Token> = prompt
            .iter()
            .copied()
            .skip_while(|&token| token != special.start_of_transcript)
            .take_while(|&token| token != special.no_timestamps)
            .collect();
        let frames = &self.filled_frames;
        self.whisper
            .align(&self.states, &opening, texts, frames, MEDIAN_FILTER_WIDTH)
            .map_err(failure)
    }
}

fn generated(
    result: &WhisperGenerationResult,
    tokens: Vec<Token>,
    alignment: &WhisperAlignmentResult,
) -> Generated {
    let path = &alignment.alignments;
    let by_token = path.chunk_by(|one, next| one.token_x == next.token_x);
    // Its score is a mean over the tokens without the end of the text. Ours counts the end.
    let log_probability = result.scores[0] * tokens.len() as f32;
    Generated {
        steps: by_token.map(|run| run[0].frame_x.max(0) as usize).collect(),
        mean_log_probability: log_probability / (tokens.len() + 1) as f32,
        no_speech_probability: result.no_speech_prob,
        tokens,
    }
}

fn failure(cause: anyhow::Error) -> Error {
    let words = cause.to_string().to_lowercase();
    let error = if OUT_OF_MEMORY_SIGNS.iter().any(|sign| words.contains(sign)) {
        error!(
            OutOfMemory,
            "The device has too little free memory for this model. \
             Free some, or choose a smaller model."
        )
    } else {
        error!(
            InferenceFailed,
            "The model failed: {cause}. The operator can run `video-mcp doctor`."
        )
    };
    error.caused_by(cause)
}
