//! A Whisper model in CTranslate2, on any device.

use ct2rs::sys::{self, Config, StorageView, WhisperOptions};
use std::sync::Arc;
use video_mcp_core::{Error, Result, error};
use video_mcp_infer::audio::{MEL_FRAMES, Mel};
use video_mcp_infer::backend::{Encoded, Generated, Model, Token};
use video_mcp_infer::models::{ModelFiles, Vocabulary};

/// Smooths the attention before it is aligned.
const MEDIAN_FILTER_WIDTH: i64 = 3;

pub struct Ct2Model {
    whisper: sys::Whisper,
    vocabulary: Arc<Vocabulary>,
    batch_size: usize,
}

impl Ct2Model {
    pub fn load(files: &ModelFiles, config: Config) -> Result<Self> {
        let whisper = sys::Whisper::new(&files.folder, config).map_err(failure)?;
        Ok(Self {
            whisper,
            vocabulary: files.vocabulary.clone(),
            batch_size: 1,
        })
    }

    /// Set after loading, since it follows the memory that is left.
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }
}

impl Model for Ct2Model {
    fn batch_size(&self) -> usize {
        self.batch_size
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn Encoded + '_>> {
        let mut values = windows
            .iter()
            .map(|mel| &mel.values[..])
            .collect::<Vec<_>>()
            .concat();
        let features = StorageView::new(
            &[windows.len(), windows[0].bins, MEL_FRAMES],
            &mut values,
            sys::Device::CPU,
        )
        .map_err(failure)?;
        let states = self.whisper.encode(&features, false).map_err(failure)?;
        // Alignment needs at least one step of two frames.
        Ok(Box::new(Ct2Batch {
            model: self,
            states,
            frames: windows.iter().map(|mel| mel.filled.max(2)).collect(),
        }))
    }
}

struct Ct2Batch<'a> {
    model: &'a Ct2Model,
    states: StorageView<'static>,
    frames: Vec<usize>,
}

impl Encoded for Ct2Batch<'_> {
    fn languages(&mut self) -> Result<Vec<Vec<(Token, f32)>>> {
        let vocabulary = &self.model.vocabulary;
        let token = |found: sys::DetectionResult| {
            Some((
                vocabulary
                    .languages()
                    .find(|&token| vocabulary.name(token) == found.language)?,
                found.probability,
            ))
        };
        let detected = self
            .model
            .whisper
            .detect_language(&self.states)
            .map_err(failure)?;
        Ok(detected
            .into_iter()
            .map(|window| window.into_iter().filter_map(token).collect())
            .collect())
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        let Ct2Model {
            whisper,
            vocabulary,
            ..
        } = self.model;
        let names: Vec<Vec<&str>> = prompts
            .iter()
            .map(|prompt| prompt.iter().map(|&token| vocabulary.name(token)).collect())
            .collect();
        let options = WhisperOptions {
            beam_size: beams,
            return_scores: true,
            return_no_speech_prob: true,
            ..WhisperOptions::default()
        };
        let results = whisper
            .generate(&self.states, &names, &options)
            .map_err(failure)?;
        let text = |result: &sys::WhisperGenerationResult| {
            result.sequences_ids[0]
                .iter()
                .copied()
                .filter(|&token| token < vocabulary.end_of_text)
                .collect()
        };
        let texts: Vec<Vec<Token>> = results.iter().map(text).collect();
        // From the start token to the one that turns timestamps off, which `align` adds itself.
        let opening: Vec<Token> = prompts[0][..prompts[0].len() - 1]
            .iter()
            .copied()
            .skip_while(|&token| token != vocabulary.start)
            .collect();
        let aligned = whisper
            .align(
                &self.states,
                &opening,
                &texts,
                &self.frames,
                MEDIAN_FILTER_WIDTH,
            )
            .map_err(failure)?;
        let generated = |((result, tokens), aligned): (
            (sys::WhisperGenerationResult, Vec<Token>),
            sys::WhisperAlignmentResult,
        )| {
            let rows = aligned
                .alignments
                .chunk_by(|one, next| one.token_x == next.token_x);
            Generated {
                steps: rows.map(|row| row[0].frame_x.max(0) as usize).collect(),
                // The score is the sum divided by the number of tokens, the end not counted.
                mean_log_probability: result.scores[0] * tokens.len() as f32
                    / (tokens.len() + 1) as f32,
                no_speech_probability: result.no_speech_prob,
                tokens,
            }
        };
        Ok(results
            .into_iter()
            .zip(texts)
            .zip(aligned)
            .map(generated)
            .collect())
    }
}

fn failure(cause: anyhow::Error) -> Error {
    let words = cause.to_string().to_lowercase();
    if [
        "out of memory",
        "alloc_failed",
        "bad_alloc",
        "failed to allocate",
    ]
    .iter()
    .any(|sign| words.contains(sign))
    {
        return error!(
            OutOfMemory,
            "The device has too little free memory for this model. Free some, or choose a smaller model."
        );
    }
    error!(
        InferenceFailed,
        "The model failed: {cause}. The operator can run `video-mcp doctor`."
    )
}
