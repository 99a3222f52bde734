//! Whisper as the scheduler sees it: which windows share a batch, and that batch's trip through
//! the model.

use crate::engine::{Engine, Generated, LanguageProbability, Model};
use crate::mel::Mel;
use crate::model::{ModelFiles, Token, Vocabulary};
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_core::transcript::Task;
use video_mcp_speech::scheduler::BatchRunner;

/// One try at one window.
pub struct Attempt {
    pub mel: Mel,
    /// `None` takes the likeliest.
    pub language: Option<Token>,
    pub task: Task,
    /// The tokens that go before the prompt, for hotwords.
    pub prefix: Arc<[Token]>,
    pub beams: usize,
}

/// What came of an [`Attempt`].
pub struct Decoded {
    pub generated: Generated,
    /// The language that the prompt asked for.
    pub language: Token,
    /// Empty if the language was given.
    pub language_probabilities: Vec<LanguageProbability>,
}

/// The decoder steps through a batch's prompts together, with one width of beam.
#[derive(PartialEq)]
pub struct BatchKey {
    pub prefix_tokens: usize,
    pub beams: usize,
}

pub struct LoadedModel {
    model: Box<dyn Model>,
    vocabulary: Arc<Vocabulary>,
}

pub struct WhisperRunner {
    pub engine: Box<dyn Engine>,
}

impl BatchRunner for WhisperRunner {
    type Files = ModelFiles;
    type Loaded = LoadedModel;
    type Request = Attempt;
    type Reply = Decoded;
    type BatchKey = BatchKey;

    fn lanes(&self) -> usize {
        self.engine.lanes()
    }

    fn fits(&self, lane: usize, files: &ModelFiles) -> bool {
        self.engine.fits(lane, files)
    }

    fn load(&self, lane: usize, files: &ModelFiles) -> Result<LoadedModel> {
        Ok(LoadedModel {
            model: self.engine.load(lane, files)?,
            vocabulary: files.vocabulary.clone(),
        })
    }

    fn batch_size(loaded: &LoadedModel) -> usize {
        loaded.model.batch_size()
    }

    fn batch_key(attempt: &Attempt) -> BatchKey {
        BatchKey {
            prefix_tokens: attempt.prefix.len(),
            beams: attempt.beams,
        }
    }

    /// Every beam costs as much memory as a window.
    fn slots(key: &BatchKey) -> usize {
        key.beams
    }

    fn run(loaded: &LoadedModel, attempts: &[&Attempt]) -> Result<Vec<Decoded>> {
        let LoadedModel { model, vocabulary } = loaded;
        let mels: Vec<&Mel> = attempts.iter().map(|attempt| &attempt.mel).collect();
        let mut encoded = model.encode(&mels)?;
        let detected = if attempts.iter().any(|attempt| attempt.language.is_none()) {
            encoded.detect_languages()?
        } else {
            vec![Vec::new(); attempts.len()]
        };

        let mut replies = Vec::new();
        let mut prompts = Vec::new();
        for (attempt, mut language_probabilities) in attempts.iter().zip(detected) {
            if attempt.language.is_some() {
                language_probabilities.clear();
            }
            let likeliest = crate::decode::likeliest(&language_probabilities);
            let language = attempt.language.or(likeliest);
            let language = language.unwrap_or(vocabulary.english());
            prompts.push(vocabulary.prompt(&attempt.prefix, language, attempt.task));
            replies.push(Decoded {
                generated: Generated::default(),
                language,
                language_probabilities,
            });
        }
        let generated = encoded.generate(&prompts, attempts[0].beams)?;
        let complete = |(reply, generated)| Decoded { generated, ..reply };
        Ok(replies.into_iter().zip(generated).map(complete).collect())
    }

    fn release_spare_memory(&self) {
        self.engine.release_spare_memory();
    }
}
