//! Writes the words that were read as indented lines.

use super::cells::Cells;
use super::phrases::Phrase;
use super::strips::Word;
use super::verdict::{self, letters};
use video_mcp_core::text;

const TICKS: [char; 5] = ['-', '—', '–', '+', '™'];
const MOST_INDENT: usize = 40;

pub fn write(
    lines: &[Vec<Phrase>],
    words: &[Vec<Vec<Word>>],
    least_confidence: f32,
) -> Vec<String> {
    let measure = |line: &Vec<Phrase>| line.iter().map(Cells::measure).collect();
    let cells: Vec<Vec<Option<Cells>>> = lines.iter().map(measure).collect();
    let code: Vec<(&Phrase, Cells)> = (lines.iter().flatten().zip(cells.iter().flatten()))
        .filter_map(|(phrase, cells)| Some((phrase, (*cells)?)))
        .collect();
    let code_pitch = median(code.iter().map(|(_, cells)| cells.pitch));
    let mut written: Vec<(usize, String)> = Vec::new();
    let mut advances = Vec::new();
    for ((line, words), cells) in lines.iter().zip(words).zip(&cells) {
        let (mut left, mut joined) = (usize::MAX, String::new());
        let is_in_table = verdict::is_table_row(line, words);
        for ((phrase, words), cells) in line.iter().zip(words).zip(cells) {
            let cells = cells.or_else(|| borrowed_cells(phrase, &code));
            let is_kept = cells.is_some() && verdict::is_code(phrase, words)
                || verdict::is_prose(phrase, words, is_in_table, least_confidence);
            if !is_kept || words.is_empty() {
                continue;
            }
            let parts = match cells {
                Some(cells) => cells.respace(phrase, words),
                None => prose(phrase, words),
            };
            for part in &parts {
                text::append(&mut joined, part);
            }
            left = left.min(phrase.bounds.left);
            advances.push(phrase.bounds.width() as f32 / (letters(words) + words.len() - 1) as f32);
        }
        if !joined.is_empty() {
            written.push((left, text::one_line(&joined)));
        }
    }
    let pitch = code_pitch.or(median(advances.into_iter())).unwrap_or(1.0);
    let margin = written.iter().map(|(left, _)| *left).min().unwrap_or(0);
    let indented = |(left, text): (usize, String)| {
        let indent = ((left - margin) as f32 / pitch + 0.4) as usize;
        " ".repeat(indent.min(MOST_INDENT)) + &text
    };
    written.into_iter().map(indented).collect()
}

/// A short line of code takes its cells from a longer one close by.
fn borrowed_cells(phrase: &Phrase, code: &[(&Phrase, Cells)]) -> Option<Cells> {
    let distance = |other: &Phrase| other.bounds.top.abs_diff(phrase.bounds.top);
    let is_near = |(other, _): &&(&Phrase, Cells)| {
        distance(other) <= 8 * other.size
            && other.bounds.gap_across(phrase.bounds) <= 10 * other.size
            && (other.size / 2..=other.size * 3 / 2).contains(&phrase.size)
    };
    let near = code.iter().filter(is_near);
    let (_, cells) = near.min_by_key(|(other, _)| distance(other))?;
    Cells::with_pitch(phrase, cells.pitch)
}

fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<f32> = values.collect();
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Whether it is an icon, a tick or a stray stroke beside the words of a phrase.
fn is_ornament(word: &Word) -> bool {
    let is_made_of = |signs: &str| word.text.chars().all(|c| signs.contains(c));
    is_made_of("¢«»_‘’") || word.confidence < 80.0 && is_made_of("©®@°¢«»<>=~*|.,;:'—§¥")
}

/// The words of a phrase in a proportional font.
fn prose(phrase: &Phrase, words: &[Word]) -> Vec<String> {
    let mut parts = parted_at_gaps(phrase, words);
    // On an axis, the tick follows its number.
    if let [number] | [number, _] = &parts[..]
        && let digits = number.trim_end_matches(TICKS)
        && digits.parse::<f32>().is_ok()
        && parts[1..]
            .iter()
            .all(|tick| tick.trim_matches(TICKS).is_empty())
    {
        return vec![digits.to_owned()];
    }
    parts.retain(|part| {
        !words
            .iter()
            .any(|word| word.text == *part && is_ornament(word))
    });
    let starts_words = parts
        .get(1)
        .is_some_and(|next| next.starts_with(char::is_lowercase));
    for (index, part) in parts.iter_mut().enumerate() {
        if part == "l" || part == "|" && index == 0 && starts_words {
            "I".clone_into(part);
        }
    }
    // A bar at either end is the edge of a cell or a band.
    let is_bar = |part: &String| part == "|";
    parts.pop_if(|last| is_bar(last));
    let bars = parts.iter().take_while(|part| is_bar(part)).count();
    parts.drain(..bars);
    parts
}

/// tesseract often joins a word of one letter to the next, though the gap between them is plain.
fn parted_at_gaps(phrase: &Phrase, words: &[Word]) -> Vec<String> {
    // The gap before each letter. Shapes that stand over each other are one letter.
    let (mut gaps, mut right) = (Vec::new(), phrase.bounds.left);
    for shape in &phrase.shapes {
        if shape.left.midpoint(shape.right) >= right {
            gaps.push(shape.left.saturating_sub(right));
        }
        right = right.max(shape.right);
    }
    // Small letters touch, and then the counts agree only by chance.
    if gaps.len() != letters(words) || phrase.size < 18 {
        return words.iter().map(|word| word.text.clone()).collect();
    }
    let usual = median(gaps.iter().map(|&gap| gap as f32)).unwrap_or(0.0);
    let space = (usual + 0.2 * phrase.size as f32)
        .max(0.3 * phrase.size as f32)
        .max(4.0);
    let (mut gaps, mut parts) = (gaps.into_iter(), Vec::new());
    for word in words {
        let mut part = String::new();
        for (letter, gap) in word.text.chars().zip(gaps.by_ref()) {
            if gap as f32 >= space && letter.is_alphabetic() && part.ends_with(char::is_alphabetic)
            {
                parts.push(std::mem::take(&mut part));
            }
            part.push(letter);
        }
        parts.push(part);
    }
    parts
}
