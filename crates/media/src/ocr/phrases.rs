//! Gathers shapes into phrases, which are stretches of one line, and leaves out what is not text.

use super::blobs::{self, Blob, Bounds, Groups};
use super::ink::{self, Ink};
use super::plane::Plane;

/// No letter is lower than this many pixels.
const LEAST_HEIGHT: usize = 5;
/// Half the width of the thickest stroke that is looked for, in a picture up to 720p.
pub const LEAST_REACH: usize = 20;
/// Anything fainter is noise or a rule.
const LEAST_CONTRAST: u8 = 24;
/// Blank pixels around a phrase, which hold the soft edges of its letters.
pub const MARGIN: usize = 2;

pub struct Phrase {
    pub bounds: Bounds,
    /// About the height of a capital and a descender, also where the line slants.
    pub size: usize,
    /// From left to right.
    pub shapes: Vec<Bounds>,
    /// Its own ink alone, with a margin.
    pub image: Plane,
}

struct Chain {
    bounds: Bounds,
    size: usize,
    blobs: Vec<Blob>,
}

pub fn find_strokes(width: usize, height: usize, rgb: &[u8], reach: usize) -> Vec<Phrase> {
    let mut ink = ink::separate(width, height, rgb, reach);
    gather(blobs::find(&mut ink, reach), &ink, reach)
}

pub fn gather(mut blobs: Vec<Blob>, ink: &Ink, reach: usize) -> Vec<Phrase> {
    blobs.retain(|blob| !is_rule(blob, reach));
    let (mut lines, rest): (Vec<_>, Vec<_>) =
        chains(blobs).into_iter().partition(Chain::can_start_line);
    lines.retain(|chain| chain.contrast(ink) >= LEAST_CONTRAST);
    let mut lines = merged(lines, rest);
    lines = lines
        .into_iter()
        .filter_map(Chain::without_bullet)
        .collect();
    lines.retain(|line| line.is_orderly() && line.stands_out(ink));
    lines.iter().map(|line| line.cut_out(ink)).collect()
}

fn is_rule(blob: &Blob, reach: usize) -> bool {
    let (width, height) = (blob.bounds.width(), blob.bounds.height());
    let is_drawing = blob.area() < 3 * width.max(height) || 9 * blob.area() < width * height;
    height > 3 * reach && (is_drawing || height > 14 * width)
        || width > 4 * reach && height < LEAST_HEIGHT
}

/// Joins each shape to its close neighbours of a like height.
fn chains(mut blobs: Vec<Blob>) -> Vec<Chain> {
    blobs.sort_by_key(|blob| blob.bounds.left);
    let mut groups = Groups::new(blobs.len());
    for (index, blob) in blobs.iter().enumerate() {
        let one = blob.bounds;
        if one.height() < LEAST_HEIGHT {
            continue;
        }
        let is_alike = |other: Bounds| {
            let low = one.height().min(other.height());
            let tall = one.height().max(other.height());
            low >= LEAST_HEIGHT && tall <= 2 * low && 4 * one.shared_height(other) >= 3 * low
        };
        let next = (index + 1..blobs.len())
            .take_while(|&next| blobs[next].bounds.left <= one.right + 3 * one.height() / 2)
            .find(|&next| is_alike(blobs[next].bounds));
        if let Some(next) = next {
            groups.join(index, next);
        }
    }
    let chains = groups.gather(blobs).into_iter();
    chains.filter_map(Chain::new).collect()
}

/// Joins the words of a line, and then gives dots, accents and other small shapes to the nearest.
fn merged(mut chains: Vec<Chain>, small: Vec<Chain>) -> Vec<Chain> {
    chains.sort_by_key(|chain| std::cmp::Reverse((chain.blobs.len(), chain.size)));
    let mut lines: Vec<Chain> = Vec::new();
    let mut waiting: Vec<Chain> = chains.into_iter().chain(small).collect();
    // A line that has grown may reach what it did not before.
    for _ in 0..4 {
        waiting = lines.drain(..).chain(waiting).collect();
        let mut unplaced = Vec::new();
        for chain in waiting {
            let nearest = lines
                .iter_mut()
                .filter_map(|line| Some((line.distance_to(&chain)?, line)))
                .min_by_key(|(distance, _)| *distance);
            match nearest {
                Some((_, line)) => line.take(chain),
                None if chain.can_start_line() => lines.push(chain),
                None => unplaced.push(chain),
            }
        }
        waiting = unplaced;
    }
    for line in &mut lines {
        line.blobs.sort_by_key(|blob| blob.bounds.left);
    }
    lines
}

impl Chain {
    fn new(blobs: Vec<Blob>) -> Option<Self> {
        let shapes = || blobs.iter().map(|blob| blob.bounds);
        let bounds = shapes().reduce(Bounds::with)?;
        let tallest = shapes().map(Bounds::height).max()?;
        Some(Self {
            bounds,
            size: bounds.height().min(tallest * 4 / 3),
            blobs,
        })
    }

    fn can_start_line(&self) -> bool {
        self.size >= LEAST_HEIGHT && !self.is_bar()
    }

    /// Alone, it is the edge of a cell or a cursor more often than a letter.
    fn is_bar(&self) -> bool {
        self.blobs.len() == 1 && self.bounds.height() >= 7 * self.bounds.width()
    }

    /// Nothing if the other is no part of this line.
    fn distance_to(&self, other: &Self) -> Option<usize> {
        let (own, size) = (self.bounds, self.size);
        let gap = own.gap_across(other.bounds);
        if gap > 5 * size.max(other.size) / 2
            || other.size
                > if other.is_bar() {
                    3 * size / 2
                } else {
                    2 * size
                }
        {
            return None;
        }
        let middle = other.bounds.top.midpoint(other.bounds.bottom);
        let outside = own.top.saturating_sub(middle) + middle.saturating_sub(own.bottom - 1);
        let is_punctuation = (other.size < LEAST_HEIGHT || 5 * other.size <= 3 * size)
            && other.blobs.len() <= 4
            && (other.size < 2 * LEAST_HEIGHT
                || 4 * other.size > size
                || other.blobs.len() == 1 && 7 * other.size > size)
            && outside <= size * 2 / 5;
        // Much smaller words beside a heading are a line of their own.
        let shared = own.shared_height(other.bounds);
        let is_word = 5 * other.size > 2 * size
            && 3 * shared >= 2 * other.size.min(size)
            && (2 * other.size <= 3 * size || shared >= size);
        (is_punctuation || is_word).then_some(4 * outside + gap)
    }

    fn take(&mut self, other: Self) {
        // Only what is as tall as a letter widens the band, or specks would lead it to other lines.
        let band = self.bounds;
        self.bounds = band.with(other.bounds);
        if 2 * other.size < self.size || other.size < LEAST_HEIGHT {
            (self.bounds.top, self.bounds.bottom) = (band.top, band.bottom);
        }
        self.size = self.size.max(other.size);
        self.blobs.extend(other.blobs);
    }

    /// A solid dot or square before a phrase is a bullet, or the key of a legend.
    fn without_bullet(mut self) -> Option<Self> {
        let first = &self.blobs[0];
        let (width, height) = (first.bounds.width(), first.bounds.height());
        let is_solid = first.spans.len() == height && 10 * first.area() >= 7 * width * height;
        let is_apart = |next: &Blob| 4 * first.bounds.gap_across(next.bounds) >= width;
        let is_bullet = is_solid
            && height >= 4
            && width.abs_diff(height) <= height.div_ceil(6)
            && self.blobs.get(1).is_none_or(|next| {
                is_apart(next)
                    && (first.bounds.bottom + 1 < next.bounds.bottom || 2 * height > self.size)
            });
        if !is_bullet {
            return Some(self);
        }
        self.blobs.remove(0);
        Self::new(self.blobs)
    }

    fn contrast(&self, ink: &Ink) -> u8 {
        let peaks = self.blobs.iter().map(|blob| blob.peak(&ink.contrast));
        peaks.max().unwrap_or(0)
    }

    /// Letters stand level with their neighbours. The points of a chart and textures do not.
    fn is_orderly(&self) -> bool {
        let shapes = self.blobs.iter().map(|blob| blob.bounds);
        let letters: Vec<Bounds> = shapes.filter(|one| 2 * one.height() >= self.size).collect();
        let slack = self.size.div_ceil(12);
        let is_level = |(index, one): &(usize, &Bounds)| {
            letters[index + 1..].iter().take(3).any(|other| {
                one.bottom.abs_diff(other.bottom) <= slack || one.top.abs_diff(other.top) <= slack
            })
        };
        let level = letters.iter().enumerate().filter(is_level).count();
        let width = self.bounds.width();
        let is_too_tall = 2 * self.bounds.height() > 3 * self.size + width / 6;
        let is_heap = self.blobs.len() > 3 + 5 * width / self.size
            || self.blobs.len() > 4 + 5 * letters.len();
        !is_too_tall && !is_heap && 2 * level + 2 >= letters.len()
    }

    /// Text has calm ground above and below it, or at least a ground much fainter than itself.
    fn stands_out(&self, ink: &Ink) -> bool {
        let Bounds { left, right, .. } = self.bounds;
        let mut between = self.contrast_levels(ink, left..right);
        let third = between.len() / 3;
        let ground = *between.select_nth_unstable(third).1;
        let contrast = self.contrast(ink);
        let is_lone_and_faint = self.blobs.len() < 3 && contrast < LEAST_CONTRAST * 3 / 2;
        u16::from(ground) * 5 <= u16::from(contrast) && !is_lone_and_faint
    }

    fn contrast_levels(&self, ink: &Ink, columns: std::ops::Range<usize>) -> Vec<u8> {
        let (plane, around) = (&ink.contrast, self.size / 4);
        let columns = columns.start.saturating_sub(around)..(columns.end + around).min(plane.width);
        let top = self.bounds.top.saturating_sub(around);
        (top..(self.bounds.bottom + around).min(plane.height))
            .flat_map(|y| &plane.row(y)[columns.clone()])
            .copied()
            .collect()
    }

    fn cut_out(&self, ink: &Ink) -> Phrase {
        let shapes: Vec<Bounds> = self.blobs.iter().map(|blob| blob.bounds).collect();
        let bounds = shapes.iter().copied().fold(self.bounds, Bounds::with);
        let mut image = Plane::blank(bounds.width() + 2 * MARGIN, bounds.height() + 2 * MARGIN);
        let source = &ink.strength;
        for (y, span) in self.blobs.iter().flat_map(|blob| &blob.spans) {
            let columns = span.start.saturating_sub(1)..(span.end + 1).min(source.width);
            for y in y.saturating_sub(1)..(y + 2).min(source.height) {
                let row = image.row_mut(y + MARGIN - bounds.top);
                row[columns.start + MARGIN - bounds.left..][..columns.len()]
                    .copy_from_slice(&source.row(y)[columns.clone()]);
            }
        }
        Phrase {
            bounds,
            size: self.size,
            shapes,
            image,
        }
    }
}
