//! What came of one try at a window.

use super::language;
use super::quality::{self, Quality};
use super::words::{self, AlignedWord};
use crate::batch::Decoded;
use crate::model::Vocabulary;
use video_mcp_core::transcript::Task;
use video_mcp_speech::Window;

pub struct Reading {
    pub decoded: Decoded,
    pub words: Vec<AlignedWord>,
    pub quality: Quality,
}

impl Reading {
    pub fn new(window: &Window, decoded: Decoded, vocabulary: &Vocabulary, task: Task) -> Self {
        let words = words::aligned(window, &decoded, vocabulary);
        Self {
            quality: quality::judge(window, &decoded.generated, &words, task),
            decoded,
            words,
        }
    }

    /// Whether nothing at all speaks against its words or its language.
    pub fn is_flawless(&self) -> bool {
        let probabilities = &self.decoded.language_probabilities;
        self.quality == Quality::Good
            && quality::is_clear(&self.decoded.generated)
            && !quality::repeats_a_phrase(&self.words)
            && (probabilities.is_empty() || language::is_clear(probabilities))
    }

    /// Whether it has words for all the speech, good or not.
    pub fn is_whole(&self) -> bool {
        matches!(self.quality, Quality::Good | Quality::Unsure)
    }

    pub fn score(&self) -> f32 {
        self.decoded.generated.mean_log_probability
    }
}
