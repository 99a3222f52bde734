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

    /// What it says of a part of its window, which begins at the frame `first`. It is a transcription.
    pub fn of_part(&self, part: &Window, first: usize) -> Self {
        let frame = |frame: usize| frame.saturating_sub(first).min(part.frame_count() - 1);
        let moved = |aligned: &AlignedWord| AlignedWord {
            frames: frame(aligned.frames.start)..frame(aligned.frames.end),
            ..aligned.clone()
        };
        let is_inside =
            |aligned: &&AlignedWord| (part.start()..part.end()).contains(&aligned.word.start);
        let words: Vec<_> = self.words.iter().filter(is_inside).map(moved).collect();
        Self {
            quality: quality::judge(part, &self.decoded.generated, &words, Task::Transcribe),
            decoded: self.decoded.clone(),
            words,
        }
    }

    /// Whether the words that it has can be believed, with their times. A repeat is easily misplaced.
    pub fn is_clear_and_plain(&self) -> bool {
        quality::is_clear(&self.decoded.generated) && !quality::repeats_a_phrase(&self.words)
    }

    /// Whether nothing at all speaks against its words or its language.
    pub fn is_flawless(&self) -> bool {
        let probabilities = &self.decoded.language_probabilities;
        self.quality == Quality::Good
            && self.is_clear_and_plain()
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
