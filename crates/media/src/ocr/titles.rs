//! Finds the titles and captions that are not plain strokes on a calm ground.

use super::blobs::{self, Blob, Bounds};
use super::ink::{self, Ink};
use super::phrases::{self, MARGIN, Phrase};
use super::plane::Plane;

/// A caption is brighter than this, and most of a photograph is not.
const BRIGHT: u8 = 175;

/// Adds white or yellow words on a photograph, with or without an outline.
pub fn add_bright(found: &mut Vec<Phrase>, width: usize, height: usize, rgb: &[u8], reach: usize) {
    let brightness = ink::brightness(width, height, rgb);
    let mut strength = brightness.clone();
    for level in &mut strength.levels {
        *level = level.saturating_sub(BRIGHT).saturating_mul(4);
    }
    let mut blobs = blobs::connected(&strength);
    blobs.retain(|blob| blob.bounds.height() < 6 * reach && blob.bounds.width() < 6 * reach);
    // The holes in dark letters are bright too, but they have no strokes.
    let has_strokes = |blob: &&Blob| 4 * blob.spans.len() > 5 * blob.bounds.height();
    let stroked: Vec<Bounds> = blobs
        .iter()
        .filter(has_strokes)
        .map(|blob| blob.bounds)
        .collect();
    let contrast = strength.clone();
    for caption in phrases::gather(blobs, &Ink { strength, contrast }, reach) {
        let shapes = caption.shapes.len();
        let letters = stroked.iter().filter(|&&one| overlaps(one, caption.bounds));
        if caption.size < 12 || shapes < 4 || 3 * letters.count() < shapes {
            continue;
        }
        let is_rival = |other: &Phrase| overlaps(other.bounds, caption.bounds);
        let is_as_good = |other: &Phrase| {
            let is_same = |shape: &&Bounds| other.shapes.iter().any(|one| is_alike(*one, **shape));
            3 * caption.shapes.iter().filter(is_same).count() >= 2 * shapes
                || is_on_calm_ground(caption.bounds, &brightness)
        };
        if !found
            .iter()
            .any(|other| is_rival(other) && is_as_good(other))
        {
            found.retain(|other| !is_rival(other));
            found.push(caption);
        }
    }
}

fn overlaps(one: Bounds, other: Bounds) -> bool {
    one.gap_across(other) == 0 && 2 * one.shared_height(other) >= one.height().min(other.height())
}

fn is_alike(one: Bounds, other: Bounds) -> bool {
    let edges = |bounds: Bounds| [bounds.left, bounds.top, bounds.right, bounds.bottom];
    let mut pairs = edges(one).into_iter().zip(edges(other));
    pairs.all(|(one, other)| one.abs_diff(other) <= 1)
}

/// Whether half of the pixels around the letters have one level.
fn is_on_calm_ground(bounds: Bounds, brightness: &Plane) -> bool {
    let rows = bounds.top.saturating_sub(4)..(bounds.bottom + 4).min(brightness.height);
    let mut counts = [0; 256];
    for &level in rows.flat_map(|y| &brightness.row(y)[bounds.left..bounds.right]) {
        counts[usize::from(level)] += 1;
    }
    let commonest = counts.windows(20).map(|near| near.iter().sum::<usize>());
    2 * commonest.max().unwrap_or(0) >= counts.iter().sum()
}

/// Adds letters whose strokes are thick enough to pass for ground, by looking at a smaller copy.
pub fn add_huge(found: &mut Vec<Phrase>, width: usize, height: usize, rgb: &[u8], reach: usize) {
    let (factor, least_size) = (reach / 5, 6 * reach);
    if width.min(height) < least_size {
        return;
    }
    let small = shrunk(width, rgb, factor);
    let reach = phrases::LEAST_REACH;
    for phrase in phrases::find_strokes(width / factor, height / factor, &small, reach) {
        let is_upright = |shape: &Bounds| shape.width() <= 3 * shape.height();
        if phrase.size * factor >= least_size && phrase.shapes.iter().all(is_upright) {
            let huge = enlarged(phrase, factor);
            found
                .retain(|other| 2 * other.size < huge.size || !overlaps(other.bounds, huge.bounds));
            found.push(huge);
        }
    }
}

fn shrunk(width: usize, rgb: &[u8], factor: usize) -> Vec<u8> {
    let mut small = Vec::new();
    for band in rgb.chunks_exact(3 * width * factor) {
        let mut sums = vec![0; 3 * width];
        for row in band.chunks_exact(3 * width) {
            for (sum, &level) in sums.iter_mut().zip(row) {
                *sum += usize::from(level);
            }
        }
        for block in sums.chunks_exact(3 * factor) {
            let total = |channel: usize| block[channel..].iter().step_by(3).sum::<usize>();
            small.extend([0, 1, 2].map(|channel| (total(channel) / (factor * factor)) as u8));
        }
    }
    small
}

fn enlarged(phrase: Phrase, factor: usize) -> Phrase {
    let enlarged = |bounds: Bounds| Bounds {
        left: bounds.left * factor,
        top: bounds.top * factor,
        right: bounds.right * factor,
        bottom: bounds.bottom * factor,
    };
    let (whole, excess) = (phrase.image.scaled(factor as f32), MARGIN * (factor - 1));
    let mut image = Plane::blank(whole.width - 2 * excess, whole.height - 2 * excess);
    for y in 0..image.height {
        let row = &whole.row(y + excess)[excess..whole.width - excess];
        image.row_mut(y).copy_from_slice(row);
    }
    Phrase {
        bounds: enlarged(phrase.bounds),
        size: phrase.size * factor,
        shapes: phrase.shapes.into_iter().map(enlarged).collect(),
        image,
    }
}
