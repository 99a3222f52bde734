//! What an inference library must provide to run Parakeet.

use crate::features::Features;
use crate::model::ParakeetFiles;
use video_mcp_core::Result;
use video_mcp_speech::scheduler::LaneSpec;

/// The encoder gives one state for each step of this length.
pub const STEP_MILLIS: usize = 80;
/// Those of the longest window.
pub const MAX_STEPS: usize = 30_000 / STEP_MILLIS;

/// A device, and the library that runs Parakeet on it.
pub trait Engine: Send + Sync {
    fn lane(&self) -> LaneSpec;

    /// Called on the lane's own thread, which is the only one to use the model.
    fn load(&self, files: &ParakeetFiles) -> Result<Box<dyn Model>>;

    /// Called when the lane has run out of work or dropped the model.
    fn release_spare_memory(&self) {}
}

/// A loaded model. Its methods block.
pub trait Model {
    /// The most windows that a batch should hold.
    fn batch_size(&self) -> usize;

    /// The tokens of each window, in order.
    fn transcribe(&self, windows: &[&Features]) -> Vec<Vec<Emission>>;
}

/// A token, and when the model heard it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emission {
    pub token: usize,
    pub step: usize,
    /// How many steps it takes. That may be none.
    pub duration: usize,
    pub log_probability: f32,
}
