//! A Whisper model in CTranslate2, on any device.

use ct2rs::sys::{
    self, ComputeType, Config, StorageView, WhisperAlignmentResult, WhisperGenerationResult,
    WhisperOptions,
};
use std::sync::Arc;
use video_mcp_core::{Error, Result};
use video_mcp_gpu::Arithmetic;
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
            num_threads_per_replica: threads,
            ..Config::default()
        };
        let model = Self::load(files, arithmetic, config)?;
        let batch_size = (spare_bytes() / 2 / CPU_WINDOW_BYTES).clamp(1, MAX_CPU_BATCH) as usize;
        Ok(Self {
            batch_size,
            ..model
        })
    }

    /// Its batch size is one, until the caller finds a better.
    pub(crate) fn load(files: &ModelFiles, arithmetic: Arithmetic, config: Config) -> Result<Self> {
        let compute_type = match arithmetic {
            Arithmetic::Float16 => ComputeType::FLOAT16,
            Arithmetic::Int8Float16 => ComputeType::INT8_FLOAT16,
            Arithmetic::Int8 => ComputeType::INT8,
            Arithmetic::Float32 => ComputeType::FLOAT32,
        };
        let config = Config {
            compute_type,
            ..config
        };
        Ok(Self {
            whisper: sys::Whisper::new(&files.folder, config).map_err(failure)?,
            vocabulary: files.vocabulary.clone(),
            batch_size: 1,
        })
    }
}

impl Model for Ct2Whisper {
    fn batch_size(&self) -> Result<usize> {
        Ok(self.batch_size)
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>> {
        let mels: Vec<&[f32]> = windows.iter().map(|mel| &mel.values[..]).collect();
        let mut values = mels.concat();
        let shape = [windows.len(), windows[0].bins, MEL_FRAMES];
        let features = StorageView::new(&shape, &mut values, sys::Device::CPU).map_err(failure)?;
        let states = self.whisper.encode(&features, false).map_err(failure)?;
        Ok(Box::new(Ct2Batch {
            whisper: &self.whisper,
            vocabulary: &self.vocabulary,
            states,
            filled_frames: frames_to_align(windows),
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
        let alignments = self.align(prompts, &texts)?;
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

    /// CTranslate2 takes one prompt for the whole batch, and cannot take a part of the batch. So each
    /// language and task gets a pass of its own, in which the other windows have no text.
    fn align(
        &self,
        prompts: &[Vec<Token>],
        texts: &[Vec<Token>],
    ) -> Result<Vec<WhisperAlignmentResult>> {
        let openings: Vec<_> = prompts.iter().map(|prompt| self.opening(prompt)).collect();
        let mut aligned: Vec<Option<WhisperAlignmentResult>> = texts.iter().map(|_| None).collect();
        while let Some(first) = aligned.iter().position(Option::is_none) {
            let opening = &openings[first];
            let text_if_same = |(own, text): (_, &Vec<Token>)| match own == opening {
                true => text.clone(),
                false => Vec::new(),
            };
            let texts: Vec<_> = openings.iter().zip(texts).map(text_if_same).collect();
            let frames = &self.filled_frames;
            let results = self
                .whisper
                .align(&self.states, opening, &texts, frames, MEDIAN_FILTER_WIDTH)
                .map_err(failure)?;
            for ((slot, own), result) in aligned.iter_mut().zip(&openings).zip(results) {
                if own == opening {
                    *slot = Some(result);
                }
            }
        }
        Ok(aligned.into_iter().flatten().collect())
    }

    /// Alignment wants no hotwords, and itself adds the token that turns timestamps off.
    fn opening(&self, prompt: &[Token]) -> Vec<Token> {
        let special = self.vocabulary.special;
        let tokens = prompt.iter().copied();
        tokens
            .skip_while(|&token| token != special.start_of_transcript)
            .take_while(|&token| token != special.no_timestamps)
            .collect()
    }
}

/// The frames of each window that alignment looks at.
fn frames_to_align(windows: &[&Mel]) -> Vec<usize> {
    let mut steps: Vec<usize> = windows.iter().map(|mel| mel.filled_steps()).collect();
    // Among windows that are all as long, CTranslate2 takes the padding after a short text for
    // tokens, and that moves its times. A difference of one step avoids that.
    if steps.len() > 1 && steps.iter().all(|&count| count == steps[0]) {
        let is_full = steps[0] * MEL_FRAMES_PER_STEP == MEL_FRAMES;
        steps[0] = if is_full { steps[0] - 1 } else { steps[0] + 1 };
    }
    let frames = steps.into_iter().map(|count| count * MEL_FRAMES_PER_STEP);
    frames.collect()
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
        log_probabilities: alignment.text_token_probs.iter().map(|p| p.ln()).collect(),
        mean_log_probability: log_probability / (tokens.len() + 1) as f32,
        no_speech_probability: result.no_speech_prob,
        tokens,
    }
}

fn failure(cause: anyhow::Error) -> Error {
    video_mcp_gpu::failure(&cause.to_string())
}
