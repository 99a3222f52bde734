//! A recogniser whose engine answers from a script, over a folder of made-up models.

use crate::fake_model::{ENGLISH, GERMAN, is_self_test, says, write_model};
use std::path::PathBuf;
use tempfile::TempDir;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Result, TimeRange};
use video_mcp_speech::scheduler::LaneSpec;
use video_mcp_speech::{Device, ModelName, Options, test_clip};
use video_mcp_whisper::WhisperRecognizer;
use video_mcp_whisper::engine::{EncodedBatch, Engine, Generated, LanguageProbability, Model};
use video_mcp_whisper::mel::Mel;
use video_mcp_whisper::model::{Catalog, ModelFiles, Token};

/// What the script is told of one try at a window.
pub struct Asked {
    pub filled_frames: usize,
    pub beams: usize,
    pub language: Token,
}

impl Asked {
    pub fn says(&self, text: &str) -> Generated {
        says(text, self.filled_frames)
    }
}

#[derive(Clone, Copy)]
pub struct FakeEngine {
    pub answer: fn(&Asked) -> Generated,
    /// From a window's filled frames, the probability that it is German and not English.
    pub german: fn(usize) -> f32,
}

impl FakeEngine {
    pub fn answering(answer: fn(&Asked) -> Generated) -> Self {
        let german = |_| 0.0;
        Self { answer, german }
    }
}

impl Engine for FakeEngine {
    fn device(&self) -> Device {
        Device::default()
    }

    fn lanes(&self) -> Vec<LaneSpec> {
        vec![LaneSpec::default()]
    }

    fn default_model(&self) -> ModelName {
        tiny()
    }

    fn fits(&self, _: usize, _: &ModelFiles) -> bool {
        true
    }

    fn load(&self, _: usize, _: &ModelFiles) -> Result<Box<dyn Model>> {
        Ok(Box::new(*self))
    }
}

impl Model for FakeEngine {
    fn batch_size(&self) -> Result<usize> {
        Ok(4)
    }

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>> {
        Ok(Box::new(FakeBatch {
            engine: *self,
            filled_frames: windows.iter().map(|mel| mel.filled_frames).collect(),
        }))
    }
}

struct FakeBatch {
    engine: FakeEngine,
    filled_frames: Vec<usize>,
}

impl EncodedBatch for FakeBatch {
    fn detect_languages(&mut self) -> Result<Vec<Vec<LanguageProbability>>> {
        let chance = |language, probability| LanguageProbability {
            language,
            probability,
        };
        let detect = |&filled_frames: &usize| {
            let german = (self.engine.german)(filled_frames);
            vec![chance(ENGLISH, 1.0 - german), chance(GERMAN, german)]
        };
        Ok(self.filled_frames.iter().map(detect).collect())
    }

    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        let answer = |(&filled_frames, prompt): (&usize, &Vec<Token>)| {
            assert_eq!(prompt.len(), prompts[0].len());
            let [.., language, _task, _no_timestamps] = prompt[..] else {
                panic!("the prompt is too short");
            };
            if is_self_test(filled_frames) {
                return says(test_clip::WORDS, filled_frames);
            }
            (self.engine.answer)(&Asked {
                filled_frames,
                beams,
                language,
            })
        };
        Ok(self.filled_frames.iter().zip(prompts).map(answer).collect())
    }
}

/// A recogniser for which only `tiny` is installed.
pub struct Setup {
    pub recognizer: WhisperRecognizer,
    models: TempDir,
}

impl Setup {
    pub fn new(engine: FakeEngine) -> Self {
        let models = tempfile::tempdir().unwrap();
        write_model(&models.path().join("tiny"));
        // With no hub's address, an install that tries to download fails at once.
        let catalog = Catalog::new(models.path().to_owned(), String::new());
        let recognizer = WhisperRecognizer::start(Box::new(engine), None, catalog, None).unwrap();
        Self { recognizer, models }
    }

    pub fn tiny_folder(&self) -> PathBuf {
        self.models.path().join("tiny")
    }
}

pub fn tiny() -> ModelName {
    ModelName::listed("tiny").unwrap()
}

pub fn options(language: Option<&str>) -> Options {
    Options {
        model: tiny(),
        task: Task::Transcribe,
        language: language.map(str::to_owned),
        range: TimeRange::ALL,
        audio_track: None,
        hotwords: None,
        word_timestamps: true,
        speakers: None,
    }
}
