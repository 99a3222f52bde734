//! What an inference library must provide.

use crate::audio::Mel;
use crate::models::ModelFiles;
use serde::Serialize;
use video_mcp_core::Result;

pub type Token = usize;

#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// `cpu` or `cuda`.
    pub device: &'static str,
    pub compute: &'static str,
    /// Why this device and not another.
    pub reason: String,
    pub gpus: Vec<Gpu>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Gpu {
    pub name: String,
    pub total_bytes: u64,
    pub free_bytes: u64,
}

pub trait Backend: Send + Sync {
    fn device(&self) -> Device;

    /// How many batches can run at once: one for each GPU, or for each group of cores.
    fn lanes(&self) -> usize;

    /// Whether the model could be loaded beside what the lane already holds.
    fn fits(&self, lane: usize, model: &ModelFiles) -> bool;

    fn load(&self, lane: usize, model: &ModelFiles) -> Result<Box<dyn Model>>;

    /// Called when a lane has run out of work or dropped a model, to give spare memory back.
    fn rest(&self) {}
}

/// A loaded model. Its methods block, and report a full device as `Code::OutOfMemory`.
pub trait Model {
    /// The most windows that a batch should hold.
    fn batch_size(&self) -> usize;

    fn encode(&self, windows: &[&Mel]) -> Result<Box<dyn Encoded + '_>>;
}

/// A batch that has been through the encoder. Each method answers once for each window.
pub trait Encoded {
    /// The probability of each language's token.
    fn languages(&mut self) -> Result<Vec<Vec<(Token, f32)>>>;

    /// Continues prompts of equal length, with at least this many beams.
    fn generate(&mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>>;
}

#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// Text tokens only.
    pub tokens: Vec<Token>,
    /// For each token, then for the end of the text: the 20 ms step at which it begins.
    pub steps: Vec<usize>,
    pub mean_log_probability: f32,
    pub no_speech_probability: f32,
}

impl Device {
    pub fn is_gpu(&self) -> bool {
        self.device != "cpu"
    }
}
