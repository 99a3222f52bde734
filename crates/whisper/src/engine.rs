//! What an inference library must provide to run Whisper.

use crate::mel::{MEL_FRAMES, Mel};
use crate::model::{ModelFiles, Token};
use video_mcp_core::Result;
use video_mcp_speech::scheduler::LaneSpec;
use video_mcp_speech::{Device, ModelName};

/// The encoder gives one state for each step of this many mel frames.
pub const MEL_FRAMES_PER_STEP: usize = 2;
/// The encoder's states for one window.
pub const STEPS: usize = MEL_FRAMES / MEL_FRAMES_PER_STEP;
/// The length of a step.
pub const STEP_MILLIS: usize = 20;
/// The decoder stops after this many tokens of text, whether or not the speech does.
pub const MAX_TEXT_TOKENS: usize = 224;

/// A device, and the library that runs Whisper on it.
pub trait Engine: Send + Sync {
    /// The device as it is now.
    fn device(&self) -> Device;

    /// One for each batch that can run at once.
    fn lanes(&self) -> Vec<LaneSpec>;

    /// The best model that it runs at a useful speed.
    fn default_model(&self) -> ModelName;

    /// Whether the model could be loaded beside what the lane already holds.
    fn fits(&self, lane: usize, files: &ModelFiles) -> bool;

    /// Called on the lane's own thread, which is the only one to use the model.
    fn load(&self, lane: usize, files: &ModelFiles) -> Result<Box<dyn Model>>;

    /// Called when a lane has run out of work or dropped a model.
    fn release_spare_memory(&self, _lane: usize) {}
}

/// A loaded model. Its methods block, and report a full device as `Code::OutOfMemory`.
pub trait Model {
    /// The most windows that a batch should hold now. Fails if the device is lost.
    fn batch_size(&self) -> Result<usize>;

    /// Whether it leaves out the padding where a [`Mel`] allows that.
    fn cuts_short(&self) -> bool {
        false
    }

    /// Runs the encoder on one or more windows.
    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn EncodedBatch + '_>>;
}

/// A batch that has been through the encoder. Each method answers once for each window, in order.
pub trait EncodedBatch {
    /// The probability of each language.
    fn detect_languages(&mut self) -> Result<Vec<Vec<LanguageProbability>>>;

    /// Continues prompts of equal length, with at least this many beams.
    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>>;
}

/// How likely it is that a window is in one language.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LanguageProbability {
    pub language: Token,
    pub probability: f32,
}

/// What the decoder made of one window.
#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// Text tokens only.
    pub tokens: Vec<Token>,
    /// The encoder step at which each token begins, and then the one at which the text ends.
    pub steps: Vec<usize>,
    /// One for each token.
    pub log_probabilities: Vec<f32>,
    /// The end of the text counts as a token.
    pub mean_log_probability: f32,
    pub no_speech_probability: f32,
}
