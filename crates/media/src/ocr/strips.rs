//! Sets each line on a strip of its own, black on white and at one size.
//!
//! tesseract then has no layout to find, which it does slowly and which loses short lines.

use super::blobs::Bounds;
use super::phrases::{MARGIN, Phrase};
use super::plane::Plane;
use std::ops::Range;

/// The height of a line on a strip, and the room around it and between its phrases.
const SIZE: f32 = 28.0;
const PADDING: usize = 5;
const SIDE: usize = 8;
const GAP: usize = 24;
/// A line of fewer shapes says too little about its own size.
const FEW_SHAPES: usize = 4;
/// tesseract refuses a picture with a side over 32,767 pixels.
const LONGEST: usize = 30_000;

pub struct Strip {
    ink: Plane,
    places: Vec<Place>,
}

struct Place {
    line: usize,
    phrase: usize,
    columns: Range<usize>,
    scale: f32,
}

/// What tesseract read, with its edges counted from the left of its phrase in the picture.
#[derive(Clone, Debug)]
pub struct Word {
    pub left: f32,
    pub right: f32,
    pub confidence: f32,
    pub text: String,
}

/// From top to bottom, with the phrases that stand level from left to right.
pub fn lines(mut phrases: Vec<Phrase>) -> Vec<Vec<Phrase>> {
    phrases.sort_by_key(|phrase| phrase.bounds.top + phrase.bounds.bottom);
    let mut lines: Vec<Vec<Phrase>> = Vec::new();
    for phrase in phrases {
        let is_beside = |other: &Phrase| {
            let (low, tall) = (phrase.size.min(other.size), phrase.size.max(other.size));
            tall <= 2 * low
                && 3 * phrase.bounds.shared_height(other.bounds) >= 2 * low
                && phrase.bounds.gap_across(other.bounds) > 0
        };
        let mut recent = lines.iter_mut().rev().take(4);
        match recent.find(|line| line.iter().all(is_beside)) {
            Some(line) => line.push(phrase),
            None => lines.push(vec![phrase]),
        }
    }
    for line in &mut lines {
        line.sort_by_key(|phrase| phrase.bounds.left);
    }
    lines
}

pub fn set(lines: &[Vec<Phrase>]) -> Vec<Strip> {
    let shapes = |line: &[Phrase]| line.iter().map(|phrase| phrase.shapes.len()).sum::<usize>();
    let own_size = |line: &[Phrase]| line.iter().map(|phrase| phrase.size).max().unwrap_or(1);
    let mut sizes: Vec<usize> = lines
        .iter()
        .flat_map(|line| std::iter::repeat_n(own_size(line), shapes(line)))
        .collect();
    sizes.sort_unstable();
    let usual = sizes.get(sizes.len() / 2).map_or(0.0, |&size| size as f32);
    let strip = |(index, line): (usize, &Vec<Phrase>)| {
        // A line without tall letters is low, though its font is the usual one.
        let size = own_size(line) as f32;
        let is_usual = (0.7 * usual..usual).contains(&size)
            || shapes(line) < FEW_SHAPES && (0.5 * usual..usual).contains(&size);
        Strip::new(index, line, if is_usual { usual } else { size })
    };
    lines.iter().enumerate().filter_map(strip).collect()
}

impl Strip {
    fn new(index: usize, line: &[Phrase], size: f32) -> Option<Self> {
        let scale = SIZE / size;
        let bounds = line
            .iter()
            .map(|phrase| phrase.bounds)
            .reduce(Bounds::with)?;
        let scaled = |length: usize| (length as f32 * scale).round() as usize;
        let height = scaled(bounds.height()).max(SIZE as usize) + 2 * PADDING;
        let (mut places, mut images, mut x) = (Vec::new(), Vec::new(), SIDE);
        for (number, phrase) in line.iter().enumerate() {
            let image = phrase.image.scaled(scale);
            if x + image.width > LONGEST || height > LONGEST {
                break;
            }
            let columns = x..x + image.width;
            x = columns.end + GAP;
            places.push(Place {
                line: index,
                phrase: number,
                columns,
                scale,
            });
            images.push(image);
        }
        let mut ink = Plane::blank(places.last()?.columns.end + SIDE, height);
        let top = (height - scaled(bounds.height())) / 2;
        for ((place, image), phrase) in places.iter().zip(images).zip(line) {
            let top = top + scaled(phrase.bounds.top - bounds.top);
            for y in 0..image.height {
                if let Some(row) = (top + y)
                    .checked_sub(scaled(MARGIN))
                    .filter(|&row| row < height)
                {
                    ink.row_mut(row)[place.columns.clone()].copy_from_slice(image.row(y));
                }
            }
        }
        Some(Self { ink, places })
    }
}

/// An uncompressed grey TIFF file with a page for each strip.
pub fn to_tiff(strips: &[Strip]) -> Vec<u8> {
    const LONG: u16 = 4;
    let mut file = b"II*\0".to_vec();
    for Strip { ink, .. } in strips {
        // The file is a chain, in which each link points past the pixels to their description.
        let start = file.len() + 4;
        let end = (start + ink.levels.len()).next_multiple_of(2);
        file.extend((end as u32).to_le_bytes());
        file.extend(ink.levels.iter().map(|level| !level));
        file.resize(end, 0);
        let (width, height, bits, black_is_zero, offset, bytes) = (256, 257, 258, 262, 273, 279);
        let tags: [(u16, usize); 6] = [
            (width, ink.width),
            (height, ink.height),
            (bits, 8),
            (black_is_zero, 1),
            (offset, start),
            (bytes, ink.levels.len()),
        ];
        file.extend((tags.len() as u16).to_le_bytes());
        for (tag, value) in tags {
            file.extend([tag, LONG].map(u16::to_le_bytes).as_flattened());
            file.extend([1, value as u32].map(u32::to_le_bytes).as_flattened());
        }
    }
    file.extend([0; 4]);
    file
}

/// Hands the words of tesseract's table back to the lines and phrases that they came from.
pub fn words(strips: &[Strip], lines: &[Vec<Phrase>], tsv: &str) -> Vec<Vec<Vec<Word>>> {
    let unread = |line: &Vec<Phrase>| vec![Vec::new(); line.len()];
    let mut words: Vec<Vec<Vec<Word>>> = lines.iter().map(unread).collect();
    for (place, mut word) in tsv.lines().filter_map(|row| word(strips, row)) {
        // A lone letter whose two cases look alike is read as both, and with doubt.
        if lines[place.line][place.phrase].shapes.len() == 1
            && let &[one, other] = word.text.as_bytes()
            && one != other
            && one.eq_ignore_ascii_case(&other)
        {
            word.text = char::from(one.to_ascii_uppercase()).into();
            word.confidence = word.confidence.max(90.0);
        }
        words[place.line][place.phrase].push(word);
    }
    words
}

fn word<'a>(strips: &'a [Strip], row: &str) -> Option<(&'a Place, Word)> {
    let cells: Vec<&str> = row.split('\t').collect();
    let ["5", page, _, _, _, _, left, _, width, _, confidence, text] = cells[..] else {
        return None;
    };
    let number = |cell: &str| cell.parse::<usize>().ok();
    let (left, width) = (number(left)?, number(width)?);
    let middle = left + width / 2;
    let places = strips.get(number(page)?.checked_sub(1)?)?.places.iter();
    let place = places.min_by_key(|Place { columns, .. }| {
        columns.start.saturating_sub(middle) + middle.saturating_sub(columns.end)
    })?;
    let in_phrase =
        |x: usize| (x as f32 - place.columns.start as f32) / place.scale - MARGIN as f32;
    let word = Word {
        left: in_phrase(left),
        right: in_phrase(left + width),
        confidence: confidence.parse().ok()?,
        text: text.trim().to_owned(),
    };
    (!word.text.is_empty()).then_some((place, word))
}
