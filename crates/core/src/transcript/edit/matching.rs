//! Finds whole words and phrases, also across the end of a segment.

use super::Replacement;
use crate::text;
use crate::transcript::Segment;
use std::cmp::Reverse;
use std::ops::Range;

/// Where one replacement applies.
pub struct Place {
    pub replacement: usize,
    /// One for each segment that it touches.
    pub changes: Vec<Change>,
}

pub struct Change {
    pub segment: usize,
    pub bytes: Range<usize>,
    pub text: String,
}

/// In order, and apart. Of two that start together, the longer is taken.
pub fn places(segments: &[Segment], replacements: &[Replacement]) -> Vec<Place> {
    let (mut whole, mut spans) = (String::new(), Vec::new());
    for segment in segments {
        text::append(&mut whole, &segment.text);
        spans.push(whole.len() - segment.text.len()..whole.len());
    }
    let mut longest_first: Vec<(usize, &Replacement)> = replacements.iter().enumerate().collect();
    longest_first.sort_by_key(|(_, one)| (Reverse(one.from.len()), !has_capital(&one.from)));
    let (mut places, mut done) = (Vec::new(), 0);
    for (start, _) in whole.char_indices() {
        if start < done || !is_edge(&whole, start) {
            continue;
        }
        let matches = |&(index, one): &(usize, &Replacement)| {
            let end = start + length_of_match(&whole[start..], &one.from)?;
            is_edge(&whole, end).then_some((index, end))
        };
        if let Some((replacement, end)) = longest_first.iter().find_map(matches) {
            let to = in_case_of(&whole[start..end], &replacements[replacement]);
            // A word that is taken out takes its comma along.
            done = end + usize::from(to.is_empty() && whole[end..].starts_with(','));
            places.push(Place {
                replacement,
                changes: changes(&whole, &spans, start..done, &to),
            });
        }
    }
    places
}

fn has_capital(words: &str) -> bool {
    words.contains(char::is_uppercase)
}

fn is_apostrophe(c: char) -> bool {
    matches!(c, '\'' | '’')
}

/// Text in lower case matches any case. Other text must match exactly, so that `US` leaves `us` alone.
fn length_of_match(text: &str, wanted: &str) -> Option<usize> {
    let mut found = text.chars();
    let is_same = |wanted_char: char| {
        found.next().is_some_and(|c| {
            c == wanted_char
                || (is_apostrophe(c) && is_apostrophe(wanted_char))
                || (c.to_lowercase().next() == Some(wanted_char) && !has_capital(wanted))
        })
    };
    wanted
        .chars()
        .all(is_same)
        .then(|| text.len() - found.as_str().len())
}

/// Whether a word can begin or end at this byte.
fn is_edge(text: &str, at: usize) -> bool {
    let (mut before, mut after) = (text[..at].chars().rev(), text[at..].chars());
    let (Some(last), Some(next)) = (before.next(), after.next()) else {
        return true;
    };
    let spells = |c: char| (c.is_alphanumeric() || text::is_combining(c)) && !text::is_unspaced(c);
    let is_decimal = |digit: char, mark: char, other: Option<char>| {
        digit.is_numeric() && matches!(mark, '.' | ',') && other.is_some_and(char::is_numeric)
    };
    let letters = |from: usize| {
        text[from..]
            .chars()
            .take(3)
            .take_while(|&c| spells(c))
            .count()
    };
    let is_inside = match (last, next) {
        // `don't` is one word, but `Ann's` and `l'Europe` each hold a name.
        _ if spells(last) && is_apostrophe(next) => {
            let rest = at + next.len_utf8();
            letters(rest) > 1 || (letters(rest) == 1 && !text[rest..].starts_with(['s', 'S']))
        }
        _ if is_apostrophe(last) && spells(next) => {
            before.next().is_some_and(spells) && letters(at) < 3
        }
        _ => {
            (spells(last) && spells(next))
                || is_decimal(last, next, after.next())
                || is_decimal(next, last, before.next())
        }
    };
    !is_inside
}

/// A word that began a sentence still begins with a capital.
fn in_case_of(found: &str, Replacement { from, to }: &Replacement) -> String {
    let mut chars = to.chars();
    let keeps_capital =
        found.starts_with(char::is_uppercase) && !has_capital(from) && !has_capital(to);
    match chars.next().filter(|_| keeps_capital) {
        Some(initial) => initial.to_uppercase().chain(chars).collect(),
        None => to.clone(),
    }
}

/// Each segment gets as many of the new words as it loses, and the last gets the rest.
fn changes(whole: &str, spans: &[Range<usize>], found: Range<usize>, to: &str) -> Vec<Change> {
    let first = spans.partition_point(|span| span.end <= found.start);
    let mut words = to.split(' ');
    let change = |(segment, span): (usize, &Range<usize>)| {
        let own = found.start.max(span.start)..found.end.min(span.end);
        let count = if span.end >= found.end {
            usize::MAX
        } else {
            whole[own.clone()].split(' ').count()
        };
        Change {
            segment,
            bytes: own.start - span.start..own.end - span.start,
            text: words.by_ref().take(count).collect::<Vec<_>>().join(" "),
        }
    };
    (first..)
        .zip(&spans[first..])
        .take_while(|(_, span)| span.start < found.end)
        .map(change)
        .collect()
}
