//! A recogniser whose engine answers from a script, over a folder of made-up models.

use std::path::{Path, PathBuf};
use tempfile::TempDir;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Result, TimeRange};
use video_mcp_speech::{Device, ModelName, Options};
use video_mcp_whisper::WhisperRecognizer;
use video_mcp_whisper::engine::{
    EncodedBatch, Engine, Generated, LanguageProbability, MEL_FRAMES_PER_STEP, Model,
};
use video_mcp_whisper::mel::Mel;
use video_mcp_whisper::model::weight_file::WeightWriter;
use video_mcp_whisper::model::{Catalog, ModelFiles, Token, WEIGHTS_FILE};

/// The vocabulary has the 256 bytes, the empty token, and then these.
const SPECIAL_TOKENS: [&str; 10] = [
    "endoftext",
    "startoftranscript",
    "en",
    "de",
    "translate",
    "transcribe",
    "startoflm",
    "startofprev",
    "nospeech",
    "notimestamps",
];
pub const ENGLISH: Token = 259;
pub const GERMAN: Token = 260;

/// What the script is told of one try at a window.
pub struct Asked {
    pub filled_frames: usize,
    pub beams: usize,
    pub language: Token,
}

impl Asked {
    /// One token for each byte, spread evenly over the window, with a good score.
    pub fn says(&self, text: &str) -> Generated {
        let step = |index| index * self.filled_frames / MEL_FRAMES_PER_STEP / text.len();
        Generated {
            tokens: text.bytes().map(Token::from).collect(),
            steps: (0..=text.len()).map(step).collect(),
            mean_log_probability: -0.1,
            no_speech_probability: 0.0,
        }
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

    fn lanes(&self) -> usize {
        1
    }

    fn fits(&self, _: usize, _: &ModelFiles) -> bool {
        true
    }

    fn load(&self, _: usize, _: &ModelFiles) -> Result<Box<dyn Model>> {
        Ok(Box::new(*self))
    }
}

impl Model for FakeEngine {
    fn batch_size(&self) -> usize {
        4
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
        let recognizer = WhisperRecognizer::start(Box::new(engine), catalog, None).unwrap();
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
        hotwords: None,
        word_timestamps: true,
    }
}

/// A whole model that has no weights.
pub fn write_model(folder: &Path) {
    let mut stand_ins = '\u{100}'..;
    let spell = |byte: u8| match byte {
        33..=126 | 161..=172 | 174.. => char::from(byte).to_string(),
        _ => stand_ins.next().unwrap().to_string(),
    };
    let tokens: Vec<String> = (0..=255)
        .map(spell)
        .chain([String::new()])
        .chain(SPECIAL_TOKENS.map(|name| format!("<|{name}|>")))
        .collect();
    std::fs::create_dir_all(folder).unwrap();
    let weights = WeightWriter::create(&folder.join(WEIGHTS_FILE), 0).unwrap();
    weights.finish(&[]).unwrap();
    let write = |name, text: &str| std::fs::write(folder.join(name), text).unwrap();
    write("vocabulary.json", &serde_json::to_string(&tokens).unwrap());
    write("config.json", r#"{"alignment_heads": []}"#);
    write("tokenizer.json", "{}");
}
