//! Whisper may take a word that stands apart, as a stressed last word does, for a noise. It is too
//! short to show as skipped speech.

use super::{AlignedWord, CLEAR_LOG_PROBABILITY, Flaw, Reading, score};
use crate::decode::words::doubt;
use std::ops::Range;
use video_mcp_core::{Millis, text};
use video_mcp_speech::Window;
use video_mcp_speech::audio::frames_in;

/// Less sound than this may be the end of the word before.
const MIN_BURST_FRAMES: usize = frames_in(320);
/// It ends a phrase: it comes this soon after a word, and this long before the next.
const MAX_LEAD: Millis = Millis(1000);
const MIN_PAUSE: Millis = Millis(700);
/// It is heard straight after the whole words of this long before it.
const CONTEXT: Millis = Millis(5000);
const MARGIN_FRAMES: usize = frames_in(64);
const TAIL_FRAMES: usize = frames_in(384);
/// Words under this are doubtful, and are taken only if the sentence lacks its end.
const POOR_LOG_PROBABILITY: f32 = -1.2;

/// A burst of sound after a word, which no word accounts for.
pub struct Omission {
    /// The word that it follows.
    after: usize,
    start: Millis,
    context: Range<usize>,
    burst: Range<usize>,
}

impl Flaw for Omission {
    fn find(window: &Window, words: &[AlignedWord]) -> Vec<Self> {
        let is_clear = score(words) > CLEAR_LOG_PROBABILITY;
        let omission = |after: usize| {
            let word_end = words[after].word.end;
            let next_start = words
                .get(after + 1)
                .map_or(Millis::END, |next| next.word.start);
            let gap = window.frames_before(word_end)..window.frames_before(next_start);
            let mut bursts = window.bursts(gap.clone()).into_iter();
            let burst = bursts.find(|burst| burst.len() >= MIN_BURST_FRAMES)?;
            let (start, end) = (window.time_of(burst.start), window.time_of(burst.end - 1));
            let ends_phrase = start - word_end <= MAX_LEAD && next_start - end >= MIN_PAUSE;
            // Sound straight after a word is its own end, which alignment gives to the full stop.
            let is_apart = burst.start > gap.start;
            let is_awaited = breaks_off(&words[after].word.text);
            if !(ends_phrase && is_apart && (is_awaited || is_clear)) {
                return None;
            }
            let first = words.partition_point(|aligned| aligned.word.start + CONTEXT < start);
            let context_start = window.frames_before(words[first.min(after)].word.start);
            let context_end = (gap.start + MARGIN_FRAMES).min(burst.start);
            let burst_start = burst.start.saturating_sub(MARGIN_FRAMES).max(context_end);
            Some(Self {
                after,
                start,
                context: context_start..context_end,
                burst: burst_start..(burst.end + TAIL_FRAMES).min(gap.end),
            })
        };
        (0..words.len()).filter_map(omission).collect()
    }

    fn part(&self, window: &Window) -> Window {
        let context = window.part(self.context.clone());
        context.followed_by(window.part(self.burst.clone()))
    }

    /// Adds what follows the same word there.
    fn mend(self, words: &mut Vec<AlignedWord>, alone: Reading) {
        let spelt = text::letters(&words[self.after].word.text);
        let is_same = |heard: &AlignedWord| text::letters(&heard.word.text) == spelt;
        let is_whole = alone.is_whole();
        let mut heard = alone.words;
        let Some(anchor) = heard.iter().rposition(is_same).filter(|_| is_whole) else {
            return;
        };
        let mut added = heard.split_off(anchor + 1);
        let is_in_burst = added.last().is_some_and(|last| last.word.end > self.start);
        let is_poor = score(&added) < POOR_LOG_PROBABILITY;
        if !is_in_burst || (is_poor && !breaks_off(&words[self.after].word.text)) {
            return;
        }
        doubt(&mut added, is_poor);
        let before = &mut words[self.after].word;
        // The full stop moves with the end of the sentence.
        before.text.clone_from(&heard[anchor].word.text);
        for aligned in &mut added {
            aligned.word.start = aligned.word.start.max(before.end);
            aligned.word.end = aligned.word.end.max(before.end);
        }
        words.splice(self.after + 1..self.after + 1, added);
    }
}

fn breaks_off(word: &str) -> bool {
    word.ends_with(char::is_alphanumeric) || word.ends_with("..") || word.ends_with(['…', '-'])
}
