//! What a recogniser runs on, and how much it has done.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The hardware that does the arithmetic.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// `cpu` or `cuda`.
    pub device: String,
    /// The type of the arithmetic, such as `int8` or `float16`.
    pub compute: String,
    /// Why this device and not another.
    pub reason: String,
    pub gpus: Vec<Gpu>,
}

impl Device {
    /// Whether models run on a graphics card.
    pub fn is_gpu(&self) -> bool {
        self.device == "cuda"
    }
}

/// A graphics card, and its memory at this moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Gpu {
    pub name: String,
    pub total_bytes: u64,
    pub free_bytes: u64,
}

/// A recogniser's counters since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Batches run.
    pub batches: u64,
    /// Windows in those batches, retries included.
    pub windows: u64,
    /// Windows that those batches had room for.
    pub slots: u64,
    /// Times that a lane loaded a model.
    pub loads: u64,
    /// Models in memory now, counted once for each lane.
    pub resident: usize,
}
