//! Groups timed words into segments that end with a sentence or at a pause.

use crate::TimedWord;
use std::cmp::Reverse;
use std::collections::HashMap;
use video_mcp_core::transcript::breaks::{Break, breaks};
use video_mcp_core::transcript::{Decoding, Segment, Word};
use video_mcp_core::{Millis, text};

/// A silence of this length always ends a segment.
const PAUSE: Millis = Millis(1200);
/// A shorter sentence shares its segment with the next.
const MIN_SENTENCE: Millis = Millis(500);
/// A segment of this length also ends at a comma.
const MIN_CLAUSE: Millis = Millis(5000);
const MAX_SEGMENT: Millis = Millis(12_000);

/// Every word lands in one segment. Segments also list their words' times.
pub fn segments(words: &[TimedWord]) -> Vec<Segment> {
    let breaks = breaks_after(words);
    let mut segments = Vec::new();
    let mut first = 0;
    while first < words.len() {
        let last = first + last_of_segment(&words[first..], &breaks[first..]);
        segments.push(segment(&words[first..=last]));
        first = last + 1;
    }
    segments
}

/// `None` where a model's word is only a part of a real one, as in Japanese.
fn breaks_after(words: &[TimedWord]) -> Vec<Option<Break>> {
    let line: String = words.iter().map(|word| word.text.as_str()).collect();
    let breaks: HashMap<usize, Break> = breaks(&line).into_iter().collect();
    let mut end = 0;
    let after = |word: &TimedWord| {
        end += word.text.len();
        breaks
            .get(&(end + usize::from(line[end..].starts_with(' '))))
            .copied()
    };
    words.iter().map(after).collect()
}

/// The last word of the segment with which `words` begin.
fn last_of_segment(words: &[TimedWord], breaks: &[Option<Break>]) -> usize {
    let start = words[0].start;
    let pause_after = |index: usize| words[index + 1].start - words[index].end;
    for index in 0..words.len() - 1 {
        let length = words[index].end - start;
        let ends = match breaks[index] {
            Some(Break::Sentence) if length >= MIN_SENTENCE => true,
            Some(Break::Clause) if length >= MIN_CLAUSE => true,
            Some(_) => pause_after(index) >= PAUSE,
            None => pause_after(index) >= MAX_SEGMENT,
        };
        if ends {
            return index;
        }
        if words[index + 1].end - start > MAX_SEGMENT {
            let worth = |&index: &usize| (breaks[index].map(Reverse), pause_after(index));
            return (index / 2..=index).max_by_key(worth).unwrap_or(index);
        }
    }
    words.len() - 1
}

/// Joins one or more words.
fn segment(words: &[TimedWord]) -> Segment {
    let last = &words[words.len() - 1];
    let spoken: String = words.iter().map(|word| word.text.as_str()).collect();
    let mut segment = Segment::new(words[0].start, last.end, text::one_line(&spoken));
    segment.doubtful = words.iter().any(|word| word.doubtful);
    segment.words.extend(words.iter().map(|word| Word {
        start: word.start,
        end: word.end,
        word: text::one_line(&word.text),
    }));
    segment.decoding = last.decoding.clone().map(|scores| {
        let decodings = words.iter().flat_map(|word| &word.decoding);
        let tokens = decodings.flat_map(|decoding| &decoding.tokens);
        Box::new(Decoding {
            tokens: tokens.copied().collect(),
            ..scores
        })
    });
    segment
}
