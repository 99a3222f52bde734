//! Alignment must give every sound to some word, so a cough before a pause takes the first word
//! after it. A speaker who hesitates looks just the same. Only hearing the other side of the pause
//! by itself tells the two apart.

use super::{AlignedWord, Flaw, Reading};
use std::ops::Range;
use video_mcp_core::transcript::breaks::{Break, between};
use video_mcp_core::{Millis, text};
use video_mcp_speech::Window;
use video_mcp_speech::audio::frames_in;

const PAUSE: Millis = Millis(900);
const MAX_STRAY_WORDS: usize = 2;
/// The other side is heard from this far into the pause, and for this long.
const REACH: Millis = Millis(700);
const HEARD_FRAMES: usize = frames_in(6000);

/// A few words that a pause parts from the rest of their sentence.
pub struct Stray {
    words: Range<usize>,
    /// Whether the rest comes after them.
    leads: bool,
    /// The window's frames on the other side of the pause.
    other_side: Range<usize>,
}

impl Flaw for Stray {
    fn find(window: &Window, words: &[AlignedWord]) -> Vec<Self> {
        let break_before = |at: usize| between(&words[at - 1].word.text, &words[at].word.text);
        let pause_before = |at: usize| words[at].word.start - words[at - 1].word.end >= PAUSE;
        let is_edge = |&at: &usize| {
            at == 0 || at == words.len() || pause_before(at) || break_before(at) == Break::Sentence
        };
        let stray_at = |at: usize| {
            let (before, after) = (&words[at - 1].word, &words[at].word);
            if let Some(first) = (at.saturating_sub(MAX_STRAY_WORDS)..at).rev().find(is_edge) {
                let start = window.frames_before(after.start - REACH);
                let other_side = start..window.frame_count().min(start + HEARD_FRAMES);
                return Some(Self {
                    words: first..at,
                    leads: true,
                    other_side,
                });
            }
            let last = (at + 1..=words.len().min(at + MAX_STRAY_WORDS)).find(is_edge)?;
            let end = window.frames_before(before.end + REACH);
            let other_side = end.saturating_sub(HEARD_FRAMES)..end;
            Some(Self {
                words: at..last,
                leads: false,
                other_side,
            })
        };
        let pauses =
            (1..words.len()).filter(|&at| pause_before(at) && break_before(at) != Break::Sentence);
        pauses
            .filter_map(stray_at)
            .filter(|stray| !stray.other_side.is_empty())
            .collect()
    }

    fn part(&self, window: &Window) -> Window {
        window.part(self.other_side.clone())
    }

    /// Moves the words across the pause, if they are among those heard there.
    fn mend(self, words: &mut Vec<AlignedWord>, alone: Reading) {
        let heard = alone.words;
        let is_same = |(one, other): (&AlignedWord, &AlignedWord)| {
            text::letters(&one.word.text) == text::letters(&other.word.text)
        };
        for count in (1..=self.words.len().min(heard.len().saturating_sub(1))).rev() {
            // Their neighbour is timed anew too, since it had taken their sound.
            let (own, there) = match self.leads {
                true => (self.words.end - count..self.words.end + 1, 0..count + 1),
                false => (
                    self.words.start - 1..self.words.start + count,
                    heard.len() - count - 1..heard.len(),
                ),
            };
            let pairs = words[own.clone()].iter().zip(&heard[there.clone()]);
            if pairs
                .skip(usize::from(!self.leads))
                .take(count)
                .all(is_same)
            {
                let earliest = own
                    .start
                    .checked_sub(1)
                    .map_or(Millis::ZERO, |at| words[at].word.end);
                let latest = words
                    .get(own.end)
                    .map_or(Millis::END, |next| next.word.start)
                    .max(earliest);
                for (own, there) in words[own].iter_mut().zip(&heard[there]) {
                    own.word.start = there.word.start.clamp(earliest, latest);
                    own.word.end = there.word.end.clamp(earliest, latest);
                }
                return;
            }
        }
    }
}
