//! Groups timed words into segments that end with a sentence or at a pause.

use super::words::TimedWord;
use video_mcp_core::transcript::{Decoding, Segment, Word};
use video_mcp_core::{Millis, text};

const PAUSE: Millis = Millis(1200);
/// Past this a comma will do.
const LONG: Millis = Millis(5000);
const TOO_LONG: Millis = Millis(12_000);

pub fn segments(words: &[TimedWord], keep_words: bool) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut first = 0;
    for (index, word) in words.iter().enumerate() {
        let start = words[first].start;
        let bare = word
            .text
            .trim()
            .trim_end_matches(['"', '\'', '”', '»', ')', '」']);
        let goes_on = words.get(index + 1).is_some_and(|next| {
            let ends_sentence = bare.ends_with(text::is_full_stop)
                && !is_abbreviation(bare)
                && word.end - start >= Millis(500);
            let ends_clause = bare.ends_with(text::is_break) && word.end - start >= LONG;
            !ends_sentence
                && !ends_clause
                && next.start - word.end < PAUSE
                && next.end - start <= TOO_LONG
        });
        if !goes_on {
            let members = &words[first..=index];
            let spoken: String = members.iter().map(|word| &*word.text).collect();
            let mut segment = Segment::new(start, word.end, text::one_line(&spoken));
            let stored = |word: &TimedWord| Word {
                start: word.start,
                end: word.end,
                word: text::one_line(&word.text),
            };
            segment
                .words
                .extend(members.iter().filter(|_| keep_words).map(stored));
            let tokens = members
                .iter()
                .flat_map(|word| &word.decoding.tokens)
                .copied()
                .collect();
            segment.decoding = Some(Box::new(Decoding {
                tokens,
                ..word.decoding.clone()
            }));
            segments.push(segment);
            first = index + 1;
        }
    }
    segments
}

/// Such as `Mr.`, `J.` or `e.g.`
fn is_abbreviation(word: &str) -> bool {
    word.strip_suffix('.').is_some_and(|stem| {
        let initial = stem.chars().count() == 1 && stem.starts_with(char::is_uppercase);
        initial || ["Dr", "Mr", "Mrs", "Ms", "Prof", "St", "e.g", "i.e", "vs"].contains(&stem)
    })
}
