//! Groups timed words into segments that end with a sentence or at a pause.

use crate::TimedWord;
use video_mcp_core::transcript::{Decoding, Segment, Word};
use video_mcp_core::{Millis, text};

/// A silence of this length always ends a segment.
const PAUSE: Millis = Millis(1200);
/// A shorter sentence shares its segment with the next.
const MIN_SENTENCE: Millis = Millis(500);
/// A segment of this length also ends at a comma.
const MIN_CLAUSE: Millis = Millis(5000);
const MAX_SEGMENT: Millis = Millis(12_000);
const CLOSING_MARKS: [char; 6] = ['"', '\'', '”', '»', ')', '」'];
const ABBREVIATIONS: [&str; 9] = ["Dr", "Mr", "Mrs", "Ms", "Prof", "St", "e.g", "i.e", "vs"];

/// Every word lands in one segment. With `keep_words`, segments also list their words' times.
pub fn segments(words: &[TimedWord], keep_words: bool) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut first = 0;
    for (index, word) in words.iter().enumerate() {
        let next = words.get(index + 1);
        if next.is_none_or(|next| ends_between(words[first].start, word, next)) {
            segments.push(segment(&words[first..=index], keep_words));
            first = index + 1;
        }
    }
    segments
}

/// Whether a segment that began at `start` should end after `word`.
fn ends_between(start: Millis, word: &TimedWord, next: &TimedWord) -> bool {
    let bare = word.text.trim().trim_end_matches(CLOSING_MARKS);
    let length = word.end - start;
    let ends_sentence = bare.ends_with(text::is_full_stop) && !is_abbreviation(bare);
    (ends_sentence && length >= MIN_SENTENCE)
        || (bare.ends_with(text::is_break) && length >= MIN_CLAUSE)
        || next.start - word.end >= PAUSE
        || next.end - start > MAX_SEGMENT
}

/// Joins one or more words.
fn segment(words: &[TimedWord], keep_words: bool) -> Segment {
    let last = &words[words.len() - 1];
    let spoken: String = words.iter().map(|word| word.text.as_str()).collect();
    let mut segment = Segment::new(words[0].start, last.end, text::one_line(&spoken));
    if keep_words {
        segment.words.extend(words.iter().map(|word| Word {
            start: word.start,
            end: word.end,
            word: text::one_line(&word.text),
        }));
    }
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

/// Such as `Mr.`, `J.` or `e.g.`
fn is_abbreviation(word: &str) -> bool {
    word.strip_suffix('.').is_some_and(|stem| {
        let is_initial = stem.chars().count() == 1 && stem.starts_with(char::is_uppercase);
        is_initial || ABBREVIATIONS.contains(&stem)
    })
}
