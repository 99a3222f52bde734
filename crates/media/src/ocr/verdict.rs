//! Tells text from the chart marks, icons and texture that tesseract reads as letters too.

use super::phrases::Phrase;
use super::strips::Word;

/// What the points, bars and ticks of a chart are read as.
const MARKS: &str = "oO0©®@°e8cCQDBsSaAxXvVmMwWiIl•·»«¢€§*+=~^¥—–_-|.,:;'\"‘’“”`\\/()[]{}<>&%#";
/// What rings, crosses, triangles, squares and bars are read as.
const POINTS: [&str; 5] = ["oO0e8cCQD", "xX", "Aa4vV", "mMBn", "Iil1"];

/// For a phrase in a monospaced font. Code scores low because it is not prose, so the shapes decide.
pub fn is_code(phrase: &Phrase, words: &[Word]) -> bool {
    let is_exact = letters(words) > 1 && letters(words) == phrase.shapes.len();
    is_bracket(words)
        || is_varied(words) && matches_shapes(phrase, words)
        || is_exact && has_baseline(phrase) && !are_one_kind_of_point(words)
}

/// In a table, a lone digit is a cell and not a mark.
pub fn is_prose(phrase: &Phrase, words: &[Word], is_in_table: bool, least_confidence: f32) -> bool {
    if is_in_table && is_number(words) {
        return confidence(words) >= least_confidence;
    }
    is_text(phrase, words, least_confidence) && !are_points(phrase, words)
}

pub fn is_table_row(line: &[Phrase], words: &[Vec<Word>]) -> bool {
    let cells = line.iter().zip(words);
    cells
        .filter(|(phrase, words)| is_prose(phrase, words, false, 80.0))
        .count()
        >= 2
}

fn characters(words: &[Word]) -> impl Iterator<Item = char> {
    words.iter().flat_map(|word| word.text.chars())
}

pub fn letters(words: &[Word]) -> usize {
    characters(words).count()
}

fn confidence(words: &[Word]) -> f32 {
    let weighted = |word: &Word| word.confidence * word.text.chars().count() as f32;
    words.iter().map(weighted).sum::<f32>() / letters(words).max(1) as f32
}

/// Whether about as many characters were read as there are shapes.
fn matches_shapes(phrase: &Phrase, words: &[Word]) -> bool {
    let shapes = phrase.shapes.len();
    (shapes * 2 / 3..=shapes * 4 / 3).contains(&letters(words))
}

fn is_bracket(words: &[Word]) -> bool {
    characters(words).all(|c| "()[]{};,\"/*#".contains(c))
}

fn is_number(words: &[Word]) -> bool {
    characters(words).all(|c| c.is_ascii_digit() || ".,:%$".contains(c))
}

/// Whether there are several letters that no mark looks like.
fn is_varied(words: &[Word]) -> bool {
    let unlike_marks = characters(words).filter(|&c| !MARKS.contains(c)).count();
    unlike_marks >= 2 && 5 * unlike_marks >= letters(words)
}

fn is_sure_word(word: &Word) -> bool {
    word.confidence >= 85.0 && word.text.chars().filter(|c| c.is_alphabetic()).count() >= 4
}

fn is_text(phrase: &Phrase, words: &[Word], least_confidence: f32) -> bool {
    let is_regular =
        words.len() == 1 && letters(words) >= 3 && letters(words) == phrase.shapes.len();
    // A name from code scores low because it is in no dictionary.
    let is_name = letters(words) >= 6 * words.len()
        && is_varied(words)
        && matches_shapes(phrase, words)
        && has_baseline(phrase);
    let needed = if is_name || words.iter().any(is_sure_word) {
        least_confidence / 2.0
    } else if is_varied(words) && 2 * letters(words) > 5 * words.len() || is_regular {
        least_confidence
    } else {
        least_confidence.midpoint(110.0)
    };
    characters(words).any(char::is_alphanumeric) && confidence(words) >= needed
}

/// Points are as wide as they are tall, or they are heaps of such. Digits and most letters are not.
fn are_points(phrase: &Phrase, words: &[Word]) -> bool {
    let tall = || {
        phrase
            .shapes
            .iter()
            .filter(|shape| 2 * shape.height() >= phrase.size)
    };
    let wide = tall().filter(|shape| 8 * shape.width() >= 7 * shape.height());
    let (wide, tall) = (wide.count(), tall().count());
    let named = || characters(words).filter(|c| c.is_alphanumeric());
    if is_number(words) && has_baseline(phrase) && (wide < tall || named().count() > tall) {
        return false;
    }
    let is_large_letter =
        phrase.size >= 40 && named().all(|c| c.is_uppercase() && !"OI".contains(c));
    let is_doubtful = named().all(|c| c.is_ascii()) && !words.iter().any(is_sure_word);
    let are_square = confidence(words) < 80.0 && 2 * wide > tall && letters(words) < 2 * tall;
    are_one_kind_of_point(words) && !is_large_letter
        || is_doubtful && (are_square || confidence(words) < 88.0 && !has_baseline(phrase))
}

fn are_one_kind_of_point(words: &[Word]) -> bool {
    let is_of = |kind: &str| characters(words).all(|c| !c.is_alphanumeric() || kind.contains(c));
    POINTS.into_iter().any(is_of)
}

/// Whether most of the letters stand on one line, and no higher or lower than letters do.
fn has_baseline(phrase: &Phrase) -> bool {
    let tall = phrase
        .shapes
        .iter()
        .filter(|shape| 5 * shape.height() >= 2 * phrase.size);
    let bottoms: Vec<usize> = tall.map(|shape| shape.bottom).collect();
    let slack = phrase.size.div_ceil(20);
    let level_with = |one: &usize| {
        bottoms
            .iter()
            .filter(|other| one.abs_diff(**other) <= slack)
            .count()
    };
    2 * bottoms.iter().map(level_with).max().unwrap_or(0) > bottoms.len()
        && 2 * phrase.bounds.height() <= 3 * phrase.size
}
