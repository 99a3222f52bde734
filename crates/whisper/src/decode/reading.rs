//! What came of one try at a window.

use super::quality::Quality;
use super::words::AlignedWord;
use crate::batch::Decoded;

pub struct Reading {
    pub decoded: Decoded,
    pub words: Vec<AlignedWord>,
    pub quality: Quality,
}

impl Reading {
    /// Whether it has words for all the speech, good or not.
    pub fn is_whole(&self) -> bool {
        matches!(self.quality, Quality::Good | Quality::Unsure)
    }

    pub fn score(&self) -> f32 {
        self.decoded.generated.mean_log_probability
    }
}
