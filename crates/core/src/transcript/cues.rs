//! Turns segments into subtitle cues: ordered, never overlapping, and short enough to read.

use super::Segment;
use crate::{Millis, text};

const LINE_COLUMNS: usize = 42;
/// Under two full lines, since the break between them must fall between words.
const CUE_COLUMNS: usize = 76;
const LONGEST: Millis = Millis(7000);

/// The text of each cue has at most two lines.
pub fn cues(segments: &[Segment]) -> Vec<Segment> {
    let mut cues = Vec::new();
    let mut shown_until = Millis::ZERO;
    for (index, segment) in segments.iter().enumerate() {
        let start = segment.start.max(shown_until);
        // Segments that start together share the time, so the later one is not held back.
        let end = match segments.get(index + 1) {
            Some(next) if next.start > start => segment.end.min(next.start),
            Some(_) => start + Millis((segment.end - start).0 / 2),
            None => segment.end,
        };
        split(
            segment,
            0..segment.text.len(),
            start,
            end.max(start),
            &mut |text, start, end| {
                let start = start.max(shown_until);
                shown_until = end.clamp(start + Millis(1), start + LONGEST);
                cues.push(Segment::new(start, shown_until, wrap(text)));
            },
        );
    }
    cues
}

/// Halves the bytes `part` of the segment's text until each piece is short enough.
fn split(
    segment: &Segment,
    part: std::ops::Range<usize>,
    start: Millis,
    end: Millis,
    emit: &mut impl FnMut(&str, Millis, Millis),
) {
    let text = &segment.text[part.clone()];
    let fits = columns(text.trim()) <= CUE_COLUMNS && end - start <= LONGEST;
    let Some(cut) = (!fits).then(|| best_cut(text, 0.2)).flatten() else {
        return emit(text.trim(), start, end);
    };
    let share = columns(&text[..cut]) as f64 / columns(text) as f64;
    let estimate = start + Millis(((end - start).0 as f64 * share) as u64);
    let cut = part.start + cut;
    let time = word_start(segment, cut)
        .unwrap_or(estimate)
        .clamp(start, end);
    split(segment, part.start..cut, start, time, emit);
    split(segment, cut..part.end, time, end, emit);
}

/// When the first word at or after this byte of the text is spoken, if the segment knows.
fn word_start(segment: &Segment, byte: usize) -> Option<Millis> {
    let mut searched = 0;
    for word in &segment.words {
        let found = searched + segment.text[searched..].find(&word.word)?;
        if found >= byte {
            return Some(word.start);
        }
        searched = found + word.word.len();
    }
    None
}

/// The break between words that is nearest the middle. Punctuation is worth a detour of
/// `punctuation_pull` times the length.
fn best_cut(text: &str, punctuation_pull: f64) -> Option<usize> {
    let total = columns(text) as f64;
    let (mut before, mut previous, mut last_visible) = (0, ' ', None);
    let mut best: Option<(f64, usize)> = None;
    for (byte, c) in text.char_indices() {
        let between_words =
            previous == ' ' || (text::is_unspaced(previous) && is_ideograph_or_kana(c));
        if let Some(visible) = last_visible.filter(|_| between_words && c != ' ') {
            let pull = if text::is_break(visible) {
                punctuation_pull
            } else {
                0.0
            };
            let cost = (before as f64 / total - 0.5).abs() - pull;
            if best.is_none_or(|(lowest, _)| cost < lowest) {
                best = Some((cost, byte));
            }
        }
        before += width(c);
        previous = c;
        last_visible = if c == ' ' { last_visible } else { Some(c) };
    }
    best.map(|(_, byte)| byte)
}

fn wrap(text: &str) -> String {
    match best_cut(text, 0.0).filter(|_| columns(text) > LINE_COLUMNS) {
        Some(cut) => format!("{}\n{}", text[..cut].trim_end(), &text[cut..]),
        None => text.to_owned(),
    }
}

fn is_ideograph_or_kana(c: char) -> bool {
    c >= '\u{3040}' && text::is_unspaced(c) && c.is_alphabetic()
}

fn width(c: char) -> usize {
    if is_ideograph_or_kana(c) { 2 } else { 1 }
}

fn columns(text: &str) -> usize {
    text.chars().map(width).sum()
}
