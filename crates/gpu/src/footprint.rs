//! The memory that a model takes on a card.

use crate::{Arithmetic, Card, Memory};
use video_mcp_whisper::model::ModelFiles;

/// Each further window adds less speed, and makes a newcomer wait longer.
const MAX_BATCH: u64 = 64;
const _: () = assert!(
    MAX_BATCH * 20 * 1500 * 1500 <= u32::MAX as u64,
    "CTranslate2 counts large-v3's attention scores in 32 bits"
);
/// Left free for cuBLAS and for other users of the card.
const HEADROOM_BYTES: u64 = 768 << 20;

#[derive(Clone, Copy)]
pub struct Footprint {
    weight_bytes: u64,
    /// What each window of a batch adds.
    window_bytes: u64,
}

impl Footprint {
    pub fn new(files: &ModelFiles, card: &Card, arithmetic: Arithmetic) -> Self {
        // The file is in float16.
        let file_bytes = files.weight_bytes;
        let weight_bytes = match arithmetic {
            Arithmetic::Float32 => 2 * file_bytes,
            Arithmetic::Float16 => file_bytes,
            Arithmetic::Int8 | Arithmetic::Int8Float16 => file_bytes / 2,
        };
        // This is fitted to large-v3 in float16, where a window has 246 MB of keys and values, and
        // needs nearly as much again while they are made or reordered.
        let float16_window_bytes = file_bytes / 9 + (96 << 20);
        let has_float32_states = arithmetic == Arithmetic::Float32 || !card.has_float16();
        Self {
            weight_bytes,
            window_bytes: float16_window_bytes * if has_float32_states { 2 } else { 1 },
        }
    }

    /// Whether the weights and a batch of so many windows would fit.
    pub fn fits(self, windows: u64, memory: Memory) -> bool {
        memory.usable_bytes() > self.weight_bytes + windows * self.window_bytes + HEADROOM_BYTES
    }

    /// The windows that fit, once the weights are loaded.
    pub fn batch_size(self, memory: Memory) -> usize {
        let spare_bytes = memory.usable_bytes().saturating_sub(HEADROOM_BYTES);
        (spare_bytes / self.window_bytes).clamp(1, MAX_BATCH) as usize
    }
}
