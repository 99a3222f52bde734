//! A model starts each window as if nothing came before it. This makes the first letter agree with
//! the punctuation that does. Earlier text never changes, since a client may have read it.

use video_mcp_core::transcript::Segment;
use video_mcp_core::transcript::breaks::{Break, between};
use video_mcp_core::{Millis, text};

/// After a longer pause, a capital is right and the full stop is missing.
const SHORT_PAUSE: Millis = Millis(400);
/// So many segments are searched for a word, to tell it from a name.
const REMEMBERED: usize = 200;

pub fn mend(before: &[Segment], next: &mut Segment) {
    // Segments that overlap are two speakers'.
    let Some(last) = before.last().filter(|last| last.end <= next.start) else {
        return;
    };
    let last_word = last.text.rsplit(' ').next().unwrap_or_default();
    let first_word = next.text.split(' ').next().unwrap_or_default();
    let Some(initial) = first_word.chars().next() else {
        return;
    };
    let is_common_word = || {
        let lower = text::letters(first_word);
        let mut known = before
            .iter()
            .rev()
            .take(REMEMBERED)
            .flat_map(|segment| segment.text.split(' '));
        known.any(|word| word.trim_end_matches(text::is_break) == lower)
    };
    let is_sentence_end = between(last_word, first_word) == Break::Sentence
        && !last_word.ends_with(text::is_unspaced);
    let runs_on = last_word.ends_with(',')
        || (last_word.ends_with(char::is_alphanumeric) && next.start - last.end < SHORT_PAUSE);
    let mended: String = if is_sentence_end
        && !last_word.ends_with("..")
        && !first_word.contains(char::is_uppercase)
    {
        initial.to_uppercase().collect()
    } else if runs_on && !first_word.contains('\'') && is_common_word() {
        initial.to_lowercase().collect()
    } else {
        return;
    };
    let first_timed = next.words.first_mut().map(|word| &mut word.word);
    for spelt in first_timed.into_iter().chain([&mut next.text]) {
        if spelt.starts_with(initial) {
            spelt.replace_range(..initial.len_utf8(), &mended);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_letter_follows_the_punctuation_and_names_keep_theirs() {
        for (before, pause, next, expected) in [
            (
                "It was near the river,",
                800,
                "The boats were out.",
                "the boats were out.",
            ),
            (
                "It was near the river and",
                90,
                "The boats were out.",
                "the boats were out.",
            ),
            (
                "It was near the river",
                800,
                "The boats were out.",
                "The boats were out.",
            ),
            (
                "It was near the river,",
                90,
                "Paris was far.",
                "Paris was far.",
            ),
            (
                "It was near the river.",
                700,
                "élan was needed.",
                "Élan was needed.",
            ),
            (
                "It was near the river.",
                700,
                "iPhones rang.",
                "iPhones rang.",
            ),
            ("It was near the...", 700, "river.", "river."),
        ] {
            let mut next = Segment::new(Millis(2000 + pause), Millis(5000), next);
            mend(
                &[Segment::new(Millis::ZERO, Millis(2000), before)],
                &mut next,
            );
            assert_eq!(next.text, expected);
        }
    }
}
