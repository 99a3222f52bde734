//! Replaces a part of a segment's text, and keeps its timed words in step.

use crate::Millis;
use crate::transcript::{Segment, Word};
use std::ops::Range;

/// No word before `bytes` moves, so a segment's changes can be made from its end backwards.
pub fn replace(segment: &mut Segment, mut bytes: Range<usize>, new: &str) {
    let text = &segment.text;
    if let Some(places) = segment.word_bytes() {
        let touched = places.partition_point(|place| place.end <= bytes.start)
            ..places.partition_point(|place| place.start < bytes.end);
        if !touched.is_empty() {
            let before = &text[places[touched.start].start.min(bytes.start)..bytes.start];
            let after = &text[bytes.end..places[touched.end - 1].end.max(bytes.end)];
            let mut spelt = format!("{before}{new}{after}");
            // The full stop of a word that is taken out joins the word before.
            if let Some(previous) = touched
                .start
                .checked_sub(1)
                .filter(|_| new.is_empty() && before.is_empty() && is_closing(after))
            {
                segment.words[previous].word += &std::mem::take(&mut spelt);
            }
            let words = timed_like(&segment.words[touched.clone()], &spelt);
            segment.words.splice(touched, words);
        }
    }
    if new.is_empty() {
        let (before, after) = (&text[..bytes.start], &text[bytes.end..]);
        if after.starts_with(' ') && (before.is_empty() || before.ends_with(' ')) {
            bytes.end += 1;
        } else if before.ends_with(' ') && (after.is_empty() || is_closing(after)) {
            bytes.start -= 1;
        }
    }
    segment.text.replace_range(bytes, new);
}

fn is_closing(text: &str) -> bool {
    text.starts_with(crate::text::is_break)
}

/// As many words as before keep their own times. Otherwise they share the time of the old.
fn timed_like(old: &[Word], spelt: &str) -> Vec<Word> {
    let new: Vec<&str> = spelt.split_whitespace().collect();
    let (start, length) = (old[0].start, (old[old.len() - 1].end - old[0].start).0);
    let edge = |index: usize| start + Millis(length * index as u64 / new.len() as u64);
    let word = |(index, word): (usize, &&str)| {
        let (start, end) = match old.len() == new.len() {
            true => (old[index].start, old[index].end),
            false => (edge(index), edge(index + 1)),
        };
        Word {
            start,
            end,
            word: word.to_string(),
        }
    };
    new.iter().enumerate().map(word).collect()
}
