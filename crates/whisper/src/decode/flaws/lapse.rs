//! Whisper puts a whole window in one language. A short passage in another comes out as made-up
//! words, which score badly but hardly lower the score of the window.

use super::{AlignedWord, CLEAR_LOG_PROBABILITY, Flaw, Reading, score};
use crate::decode::{language, quality::Quality, words::doubt};
use std::ops::Range;
use video_mcp_core::Millis;
use video_mcp_speech::Window;
use video_mcp_speech::audio::frames_in;

/// A change of language comes with a pause.
const PAUSE: Millis = Millis(300);
/// Less speech than this says little of its language.
const MIN_SPEECH_FRAMES: usize = frames_in(1500);
/// Neighbouring phrases under the first score make a passage, which counts if it is under the second.
const WEAK_LOG_PROBABILITY: f32 = -0.5;
const POOR_LOG_PROBABILITY: f32 = -0.75;

/// A passage between pauses that scores far worse than the rest of its window.
pub struct Lapse {
    words: Range<usize>,
    /// From the middle of the pause before it to the middle of the one after.
    frames: Range<usize>,
    score: f32,
}

impl Flaw for Lapse {
    fn find(window: &Window, words: &[AlignedWord]) -> Vec<Self> {
        let edge = |at: usize| match at {
            0 => 0,
            _ if at == words.len() => window.frame_count(),
            _ => {
                let end = window.frames_before(words[at - 1].word.end);
                end.midpoint(window.frames_before(words[at].word.start))
            }
        };
        let mut passages: Vec<(Range<usize>, bool)> = Vec::new();
        for phrase in words.chunk_by(|one, next| next.word.start - one.word.end < PAUSE) {
            let is_weak = score(phrase) < WEAK_LOG_PROBABILITY;
            let start = passages.last().map_or(0, |(last, _)| last.end);
            match passages.last_mut() {
                Some((last, was_weak)) if *was_weak == is_weak => last.end += phrase.len(),
                _ => passages.push((start..start + phrase.len(), is_weak)),
            }
        }
        let sound = passages.iter().filter(|(_, is_weak)| !is_weak);
        let usual = score(sound.flat_map(|(range, _)| &words[range.clone()]));
        let lapse = |(range, _): (Range<usize>, bool)| Self {
            frames: edge(range.start)..edge(range.end),
            score: score(&words[range.clone()]),
            words: range,
        };
        let stands_out = |lapse: &Self| {
            lapse.score < POOR_LOG_PROBABILITY
                && usual > CLEAR_LOG_PROBABILITY
                && window.speech_in(lapse.frames.clone()).count() >= MIN_SPEECH_FRAMES
        };
        let weak = passages.into_iter().filter(|(_, is_weak)| *is_weak);
        weak.map(lapse).filter(stands_out).collect()
    }

    fn part(&self, window: &Window) -> Window {
        window.part(self.frames.clone())
    }

    /// Takes the words in another language if they are better, and otherwise doubts what there is.
    fn mend(self, words: &mut Vec<AlignedWord>, mut alone: Reading) {
        let probabilities = &alone.decoded.language_probabilities;
        if alone.decoded.language == words[self.words.start].language {
            return;
        }
        if alone.is_whole() && language::is_clear(probabilities) && alone.score() > self.score {
            doubt(&mut alone.words, alone.quality != Quality::Good);
            words.splice(self.words, alone.words);
        } else {
            doubt(&mut words[self.words], true);
        }
    }
}
