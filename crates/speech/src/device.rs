//! What a recogniser runs on, whether that works, and how much it has done.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::Error;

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

/// How one of the places where batches run stands.
#[derive(Clone, Debug, PartialEq)]
pub struct LaneReport {
    /// Such as `the CPU`. A large card has two lanes.
    pub device: String,
    pub standing: Standing,
}

impl LaneReport {
    /// Why it is out of service, if it is.
    pub fn failure(&self) -> Option<&Error> {
        match &self.standing {
            Standing::Failed(cause) => Some(cause),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It has not yet loaded the resident model.
    Untested,
    Working(SelfTest),
    Failed(Error),
}

/// The outcome of a self-test that did not fail.
#[derive(Clone, Debug, PartialEq)]
pub enum SelfTest {
    Passed,
    /// It ran, but the model may never have known the words. Holds what it heard instead.
    Inconclusive(String),
}

impl std::fmt::Display for SelfTest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Passed => f.write_str("passed its self-test"),
            Self::Inconclusive(heard) => write!(f, "ran its self-test, but heard {heard:?}"),
        }
    }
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

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            batches: self.batches + other.batches,
            windows: self.windows + other.windows,
            slots: self.slots + other.slots,
            loads: self.loads + other.loads,
            resident: self.resident + other.resident,
        }
    }
}
