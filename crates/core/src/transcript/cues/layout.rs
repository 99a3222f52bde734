//! Groups words into cues and lines. Each fault has a cost, and the cheapest grouping is taken.

use super::words::Word;
use super::{LONGEST, SHORTEST, columns, time_to_read};
use crate::Millis;
use crate::transcript::Segment;
use crate::transcript::breaks::Break;
use std::ops::Range;

const LINE_COLUMNS: usize = 42;
/// Under two full lines, which leaves a choice of where to break between them.
const CUE_COLUMNS: usize = 76;

const CUE_COST: f64 = 1.0;
/// More than a cue costs, so that segments stay apart unless that leaves a fault.
const SEGMENT_END_BONUS: f64 = 1.5;
/// For a part of a sentence that is one word, or else this narrow.
const STRAY_COST: f64 = 8.0;
const NARROW_COST: f64 = 3.0;
const NARROW_COLUMNS: usize = 14;
const FLASH_COST: f64 = 8.0;
/// For each second that is lacking to read the cue, and for each second of pause inside it.
const HURRY_COST: f64 = 2.0;
const PAUSE_COST: f64 = 0.7;
/// For a full cue. It grows with the square of the length, which evens the cues out.
const FULLNESS_COST: f64 = 0.8;

fn cost_of_break(place: Break) -> f64 {
    match place {
        Break::Sentence => 0.0,
        Break::Clause => 0.3,
        Break::Phrase => 1.3,
        Break::Word => 2.8,
        Break::InPhrase => 5.5,
    }
}

/// The cues have the speaker of `first`, and the last can stay until `next_start`.
pub fn cues(line: &str, words: &[Word], first: &Segment, next_start: Millis) -> Vec<Segment> {
    let label = first
        .speaker
        .as_deref()
        .map_or(0, |name| columns(name) + ": ".len());
    let layout = Layout::new(line, words, label.min(LINE_COLUMNS / 2), next_start);
    // For the words before each index: the least cost, and where their last cue then starts.
    let mut best = vec![(0.0, 0)];
    for end in 1..=words.len() {
        let fitting = (0..end)
            .rev()
            .take_while(|&start| start + 1 == end || layout.fits(start..end));
        let costs = fitting.map(|start| (best[start].0 + layout.cost(start..end), start));
        best.extend(costs.min_by(|one: &(f64, usize), other| one.0.total_cmp(&other.0)));
    }
    let mut cues = Vec::new();
    let mut end = words.len();
    while end > 0 {
        let start = best[end].1;
        cues.push(first.with_text(
            words[start].start,
            words[end - 1].end,
            layout.wrap(start..end),
        ));
        end = start;
    }
    cues.reverse();
    cues
}

/// Ranges here are of words.
struct Layout<'a> {
    line: &'a str,
    words: &'a [Word],
    /// The columns at which each word's letters start and end.
    spans: Vec<Range<usize>>,
    /// The columns that each cue's first line keeps for the speaker's name.
    label: usize,
    next_start: Millis,
}

impl<'a> Layout<'a> {
    fn new(line: &'a str, words: &'a [Word], label: usize, next_start: Millis) -> Self {
        let mut column = 0;
        let span = |word: &Word| {
            let (start, text) = (column, &line[word.bytes.clone()]);
            column += columns(text);
            start..start + columns(text.trim_end())
        };
        let spans = words.iter().map(span).collect();
        Self {
            line,
            words,
            spans,
            label,
            next_start,
        }
    }

    fn width(&self, words: Range<usize>) -> usize {
        self.spans[words.end - 1].end - self.spans[words.start].start
    }

    fn text(&self, words: Range<usize>) -> &str {
        self.line[self.words[words.start].bytes.start..self.words[words.end - 1].bytes.end].trim()
    }

    fn fits(&self, cue: Range<usize>) -> bool {
        let width = self.label + self.width(cue.clone());
        self.words[cue.end - 1].end - self.words[cue.start].start <= LONGEST
            && width <= CUE_COLUMNS
            && (width <= LINE_COLUMNS || self.line_breaks(cue).next().is_some())
    }

    /// The words with which a second line could start.
    fn line_breaks(&self, cue: Range<usize>) -> impl Iterator<Item = usize> {
        (cue.start + 1..cue.end).filter(move |&at| {
            (self.label + self.width(cue.start..at)).max(self.width(at..cue.end)) <= LINE_COLUMNS
        })
    }

    fn cost(&self, cue: Range<usize>) -> f64 {
        let words = &self.words[cue.clone()];
        let (first, last) = (&words[0], &words[words.len() - 1]);
        let before = cue.start.checked_sub(1).map(|index| &self.words[index]);
        let width = self.width(cue.clone());
        let mut cost = CUE_COST + FULLNESS_COST * (width as f64 / CUE_COLUMNS as f64).powi(2);
        cost += match last.ends_segment {
            // The speaker paused here, or the captions' author chose it.
            true => cost_of_break(last.break_after) / 4.0 - SEGMENT_END_BONUS,
            false => cost_of_break(last.break_after),
        };
        let is_sentence = last.break_after == Break::Sentence
            && before.is_none_or(|word| word.break_after == Break::Sentence);
        if !is_sentence && words.len() == 1 {
            cost += STRAY_COST;
        } else if !is_sentence && width < NARROW_COLUMNS {
            cost += NARROW_COST;
        }
        let until = self
            .words
            .get(cue.end)
            .map_or(self.next_start, |next| next.start);
        let room = until - before.map_or(first.start, |word| word.end);
        if room < SHORTEST {
            cost += FLASH_COST;
        }
        let pauses: f64 = words
            .windows(2)
            .map(|pair| (pair[1].start - pair[0].end).seconds())
            .sum();
        cost + HURRY_COST * (time_to_read(width) - room).seconds() + PAUSE_COST * pauses
    }

    fn wrap(&self, cue: Range<usize>) -> String {
        const COST_PER_COLUMN: f64 = 0.06;
        let cost = |&at: &usize| {
            let imbalance =
                (self.label + self.width(cue.start..at)).abs_diff(self.width(at..cue.end));
            cost_of_break(self.words[at - 1].break_after) + COST_PER_COLUMN * imbalance as f64
        };
        let best = self
            .line_breaks(cue.clone())
            .min_by(|one, other| cost(one).total_cmp(&cost(other)));
        match best.filter(|_| self.label + self.width(cue.clone()) > LINE_COLUMNS) {
            Some(at) => format!("{}\n{}", self.text(cue.start..at), self.text(at..cue.end)),
            None => self.text(cue).to_owned(),
        }
    }
}
