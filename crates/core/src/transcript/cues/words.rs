//! The words of neighbouring segments, each with its time and the break that follows it.

use super::timing::Turn;
use super::{SHORTEST, columns};
use crate::transcript::breaks::{Break, between, breaks};
use crate::{Millis, text};
use std::ops::Range;

/// A cue is never held across a longer pause.
const LONGEST_PAUSE: Millis = Millis(3500);

pub struct Word {
    /// In the line, with the space after it.
    pub bytes: Range<usize>,
    pub start: Millis,
    pub end: Millis,
    pub break_after: Break,
    pub ends_segment: bool,
}

/// Segments share a cue only if a sentence runs on, or if one would flash past by itself.
pub fn may_share_a_cue(one: &Turn<'_>, next: &Turn<'_>) -> bool {
    let (before, after) = (&one.segment.text, &next.segment.text);
    let last_word = before.rsplit(' ').next().unwrap_or_default();
    let starts_in_sentence = after.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase())
        || after.starts_with("I ");
    let runs_on = between(last_word, "") != Break::Sentence && starts_in_sentence;
    let flashes = next.start - one.start < SHORTEST || next.end - one.end < SHORTEST;
    one.segment.speaker == next.segment.speaker
        && next.start - one.end <= LONGEST_PAUSE
        && (runs_on || flashes)
}

/// The segments as one line, and its words.
pub fn of(turns: &[Turn<'_>]) -> (String, Vec<Word>) {
    let mut line = String::new();
    let mut clock = Clock::default();
    let mut segment_ends = Vec::new();
    for turn in turns {
        text::append(&mut line, &turn.segment.text);
        clock.add(turn, line.len() - turn.segment.text.len());
        segment_ends.push(line.len());
    }
    let mut words = Vec::new();
    let mut from = 0;
    for (to, break_after) in breaks(&line)
        .into_iter()
        .chain([(line.len(), Break::Sentence)])
    {
        let visible_end = from + line[from..to].trim_end().len();
        let start = clock.start_at(from);
        words.push(Word {
            bytes: from..to,
            start,
            end: clock.end_at(visible_end).max(start),
            break_after,
            ends_segment: segment_ends.binary_search(&visible_end).is_ok(),
        });
        from = to;
    }
    (line, words)
}

/// When each character of the line is spoken.
#[derive(Default)]
struct Clock(Vec<(usize, Range<Millis>)>);

impl Clock {
    /// Uses the words' own times if the segment has them, and otherwise spreads its time evenly.
    fn add(&mut self, turn: &Turn<'_>, offset: usize) {
        let text = &turn.segment.text;
        let is_moved = (turn.start, turn.end) != (turn.segment.start, turn.segment.end);
        let mut done = (0, turn.start);
        for word in turn.segment.words.iter().filter(|_| !is_moved) {
            let Some(found) = text[done.0..].find(&word.word).map(|at| done.0 + at) else {
                break;
            };
            let start = word.start.clamp(done.1, turn.end);
            let end = word.end.clamp(start, turn.end);
            self.spread(&word.word, offset + found, start..end);
            done = (found + word.word.len(), end);
        }
        self.spread(&text[done.0..], offset + done.0, done.1..turn.end);
    }

    fn spread(&mut self, text: &str, offset: usize, time: Range<Millis>) {
        let total = columns(text).max(1) as f64;
        let after = |columns: usize| {
            time.start + Millis(((time.end - time.start).0 as f64 * columns as f64 / total) as u64)
        };
        let mut before = 0;
        for (at, c) in text.char_indices() {
            let width = columns(&text[at..at + c.len_utf8()]);
            // A space goes with the word before it, so that evenly spread words touch.
            match self.0.last_mut().filter(|_| c == ' ' && at > 0) {
                Some((_, last)) => last.end = after(before + width),
                None => self
                    .0
                    .push((offset + at, after(before)..after(before + width))),
            }
            before += width;
        }
    }

    fn start_at(&self, byte: usize) -> Millis {
        let index = self
            .0
            .partition_point(|(at, _)| *at < byte)
            .min(self.0.len() - 1);
        self.0[index].1.start
    }

    fn end_at(&self, byte: usize) -> Millis {
        let index = self
            .0
            .partition_point(|(at, _)| *at < byte)
            .saturating_sub(1);
        self.0[index].1.end
    }
}
