//! Whisper as the scheduler sees it: which windows share a batch, and that batch's trip through
//! the model.

use crate::engine::{Engine, Generated, LanguageProbability, Model};
use crate::mel::Mel;
use crate::model::{ModelFiles, Token, Vocabulary};
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_core::text::excerpt;
use video_mcp_core::transcript::Task;
use video_mcp_speech::scheduler::{BatchRunner, LaneSpec};
use video_mcp_speech::{SelfTest, not_numbers, test_clip};

/// So many further beams take the memory of one window.
const BEAMS_PER_SLOT: usize = 4;

/// One try at one window.
pub struct Attempt {
    pub mel: Mel,
    /// `None` takes the likeliest.
    pub language: Option<Token>,
    pub task: Task,
    /// The tokens that go before the prompt, for hotwords.
    pub prefix: Arc<[Token]>,
    /// With none, only the language is found.
    pub beams: usize,
}

/// What came of an [`Attempt`].
#[derive(Clone)]
pub struct Decoded {
    pub generated: Generated,
    /// The language that the prompt asked for.
    pub language: Token,
    /// Empty if the language was given.
    pub language_probabilities: Vec<LanguageProbability>,
    pub was_cut_short: bool,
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
    /// The operator's own model may not know English.
    is_operators_own: bool,
}

/// The fallback's lanes come after the engine's.
pub struct WhisperRunner {
    pub engine: Box<dyn Engine>,
    pub fallback: Option<Box<dyn Engine>>,
    own_lanes: usize,
}

impl WhisperRunner {
    pub fn new(engine: Box<dyn Engine>, fallback: Option<Box<dyn Engine>>) -> Self {
        Self {
            own_lanes: engine.lanes().len(),
            engine,
            fallback,
        }
    }

    /// The lane's engine, and its number there.
    fn engine_of(&self, lane: usize) -> (&dyn Engine, usize) {
        match (&self.fallback, lane.checked_sub(self.own_lanes)) {
            (Some(fallback), Some(lane)) => (&**fallback, lane),
            _ => (&*self.engine, lane),
        }
    }
}

impl BatchRunner for WhisperRunner {
    type Files = ModelFiles;
    type Loaded = LoadedModel;
    type Request = Attempt;
    type Reply = Decoded;
    type BatchKey = BatchKey;

    fn lanes(&self) -> Vec<LaneSpec> {
        let fallbacks = self.fallback.iter().flat_map(|engine| engine.lanes());
        let mark = |spec| LaneSpec {
            is_fallback: true,
            ..spec
        };
        let own = self.engine.lanes().into_iter();
        own.chain(fallbacks.map(mark)).collect()
    }

    fn fits(&self, lane: usize, files: &ModelFiles) -> bool {
        let (engine, lane) = self.engine_of(lane);
        engine.fits(lane, files)
    }

    fn load(&self, lane: usize, files: &ModelFiles) -> Result<LoadedModel> {
        let (engine, lane) = self.engine_of(lane);
        Ok(LoadedModel {
            model: engine.load(lane, files)?,
            vocabulary: files.vocabulary.clone(),
            is_operators_own: files.name.is_folder(),
        })
    }

    /// It takes the way of any window: the language, the words and their times.
    fn self_test(loaded: &LoadedModel) -> Result<SelfTest> {
        let (clip, vocabulary) = (test_clip::window(), &loaded.vocabulary);
        let attempt = Attempt {
            mel: Mel::new(clip.samples(), clip.gain(), vocabulary.mel_bins()),
            language: (!vocabulary.is_multilingual()).then(|| vocabulary.english()),
            task: Task::Transcribe,
            prefix: Arc::default(),
            beams: 1,
        };
        let decoded = Self::run(loaded, &[&attempt])?;
        let tokens = decoded.iter().flat_map(|one| &one.generated.tokens);
        let bytes: Vec<u8> = tokens.flat_map(|&token| vocabulary.bytes(token)).collect();
        let text = String::from_utf8_lossy(&bytes);
        match test_clip::judge(&text) {
            Err(_) if loaded.is_operators_own => {
                Ok(SelfTest::Inconclusive(excerpt(text.trim(), 80)))
            }
            verdict => verdict,
        }
    }

    fn batch_size(loaded: &LoadedModel) -> Result<usize> {
        loaded.model.batch_size()
    }

    fn batch_key(attempt: &Attempt) -> BatchKey {
        BatchKey {
            prefix_tokens: attempt.prefix.len(),
            beams: attempt.beams,
        }
    }

    /// Beams share the keys and values of the sound, which are most of a window's memory.
    fn slots(key: &BatchKey) -> usize {
        1 + key.beams.saturating_sub(1).div_ceil(BEAMS_PER_SLOT)
    }

    fn run(loaded: &LoadedModel, attempts: &[&Attempt]) -> Result<Vec<Decoded>> {
        let (model, vocabulary) = (&loaded.model, &loaded.vocabulary);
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
                was_cut_short: attempt.mel.may_be_cut_short && model.cuts_short(),
            });
        }
        if attempts[0].beams == 0 {
            return Ok(replies);
        }
        let generated = encoded.generate(&prompts, attempts[0].beams)?;
        if generated
            .iter()
            .any(|one| one.no_speech_probability.is_nan())
        {
            return Err(not_numbers());
        }
        let complete = |(reply, generated)| Decoded { generated, ..reply };
        Ok(replies.into_iter().zip(generated).map(complete).collect())
    }

    fn release_spare_memory(&self, lane: usize) {
        let (engine, lane) = self.engine_of(lane);
        engine.release_spare_memory(lane);
    }
}
