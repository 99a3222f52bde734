//! The equal cells that code is set in. They say where its spaces are, which tesseract only guesses.

use super::blobs::SOLID;
use super::phrases::{MARGIN, Phrase};
use super::strips::Word;
use std::f32::consts::TAU;

/// How closely the shapes must keep to the cells, where 1 is exactly.
const REGULAR: f32 = 0.8;
/// Fewer shapes than this fit some pitch by chance.
const ENOUGH_SHAPES: usize = 12;
/// tesseract gives both when it is torn between two readings of one letter. The second is kept.
const DOUBLED: [(&str, &str); 12] = [
    ("lI", "I"),
    ("lL", "l"),
    ("Ll", "l"),
    ("1l", "l"),
    ("l1", "l"),
    ("*x", "*"),
    ("x*", "*"),
    ("0O", "0"),
    ("O0", "0"),
    ("@0", "0"),
    ("0@", "0"),
    ("Q0", "0"),
];

#[derive(Clone, Copy)]
pub struct Cells {
    pub pitch: f32,
    /// The middle of a cell, counted from the left of the phrase.
    middle: f32,
    regularity: f32,
}

impl Cells {
    /// Nothing if the phrase is short, or its font is proportional.
    pub fn measure(phrase: &Phrase) -> Option<Self> {
        if phrase.shapes.len() < ENOUGH_SHAPES {
            return None;
        }
        let size = phrase.size as f32;
        // A step moves the last cell by a tenth of its width.
        let step = 1.0 + (0.06 * size / phrase.bounds.width() as f32).max(1e-4);
        std::iter::successors(Some(0.45 * size), |pitch| Some(pitch * step))
            .take_while(|&pitch| pitch < size)
            .filter_map(|pitch| Self::with_pitch(phrase, pitch))
            .max_by(|one, other| one.regularity.total_cmp(&other.regularity))
    }

    pub fn with_pitch(phrase: &Phrase, pitch: f32) -> Option<Self> {
        let (mut sine, mut cosine, mut count) = (0.0, 0.0, 0.0);
        // Wider shapes are letters that touch.
        for shape in &phrase.shapes {
            if (shape.width() as f32) < 1.3 * pitch {
                let middle = (shape.left - phrase.bounds.left) as f32 + shape.width() as f32 / 2.0;
                let (y, x) = (TAU * middle / pitch).sin_cos();
                (sine, cosine, count) = (sine + y, cosine + x, count + 1.0);
            }
        }
        let regularity = f32::hypot(sine, cosine) / count;
        (regularity >= REGULAR && 2.0 * count > phrase.shapes.len() as f32).then(|| Self {
            pitch,
            middle: f32::atan2(sine, cosine) / TAU * pitch,
            regularity,
        })
    }

    /// The words, parted where a cell is empty and nowhere else.
    pub fn respace(self, phrase: &Phrase, words: &[Word]) -> Vec<String> {
        let runs = self.filled_runs(phrase);
        let letters: Vec<char> = words.iter().flat_map(|word| word.text.chars()).collect();
        let run_of = |word: &Word| {
            let cell = (word.left.midpoint(word.right) - self.middle) / self.pitch;
            runs.iter().position(|run| cell < run.end as f32)
        };
        let by_place = words.chunk_by(|one, next| run_of(one) == run_of(next));
        let by_place = by_place.map(|parts| {
            let text: String = parts.iter().map(|part| part.text.as_str()).collect();
            let room = run_of(&parts[0]).map(|run| runs[run].len());
            let single = DOUBLED.iter().find(|(both, _)| text.contains(both));
            match single {
                Some((both, one)) if room == Some(text.chars().count() - 1) => {
                    text.replacen(both, one, 1)
                }
                _ => text,
            }
        });
        let by_place: Vec<String> = by_place.collect();
        let filled: usize = runs.iter().map(ExactSizeIterator::len).sum();
        if by_place.len() == runs.len() || letters.len() != filled {
            return by_place;
        }
        let mut letters = letters.into_iter();
        runs.iter()
            .map(|run| letters.by_ref().take(run.len()).collect())
            .collect()
    }

    fn filled_runs(self, phrase: &Phrase) -> Vec<std::ops::Range<i32>> {
        let image = &phrase.image;
        let is_filled = |cell: &i32| {
            let middle = self.middle + *cell as f32 * self.pitch + MARGIN as f32;
            let edge = |side: f32| ((middle + side * self.pitch).round() as usize).min(image.width);
            (0..image.height)
                .flat_map(|y| &image.row(y)[edge(-0.28)..edge(0.28)])
                .any(|&level| level >= SOLID)
        };
        let last = (image.width as f32 / self.pitch) as i32 + 1;
        let filled: Vec<i32> = (0..=last).filter(is_filled).collect();
        let runs = filled.chunk_by(|one, next| one + 1 == *next);
        runs.map(|run| run[0]..run[run.len() - 1] + 1).collect()
    }
}
