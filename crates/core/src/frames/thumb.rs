//! A small copy of a frame, compared cell by cell: a score for the whole picture misses a line of
//! text.

use super::watch::cells::{COLUMNS, Cells, ROWS};
use super::{Duplicates, Size};
use std::ops::{Range, RangeInclusive};

pub(super) const CELL: usize = 8;
const WIDTH: usize = COLUMNS * CELL;
const HEIGHT: usize = ROWS * CELL;
const LUMA: usize = WIDTH * HEIGHT;
/// Differences up to this are compression noise.
const NOISE: u8 = 12;
/// A cell has changed when its differences above the noise add up to this.
const CHANGE: u16 = 64;
/// A cell with more detail than this may hold letters.
const LETTER_DETAIL: u16 = 100;
/// A text-heavy picture has at least [`FEWEST_SHARP_CELLS`] cells with more detail than this.
const SHARP_DETAIL: u16 = 150;
const FEWEST_SHARP_CELLS: usize = 4;
/// More than this share of a text-heavy picture's cells have no detail.
const FLAT_PERCENT: usize = 40;
/// More than this share of a text-heavy picture is in its [`BACKGROUND_SHADES`] commonest shades.
const BACKGROUND_PERCENT: usize = 60;
const BACKGROUND_SHADES: usize = 3;
/// In a fade, at least this share of the changing pixels are part way.
const BLENDED_PERCENT: usize = 80;
/// A pixel that is part way is at least this many levels from both ends.
const BLEND_STEP: i16 = 3;
/// An edit only adds if it gains more than this many times the detail that it loses.
const ADDITION_GAIN_TO_LOSS: u32 = 4;
/// An edit that loses this many times the detail that it gains is an erasure.
const ERASURE_LOSS_TO_GAIN: u32 = 2;
/// An outline's areas are this many cells a side.
const AREA: usize = 3;
const AREAS: usize = ROWS / AREA * (COLUMNS / AREA);
/// A histogram has this many bands for brightness, and for each colour axis.
const BANDS: usize = 16;
/// Few colours lie outside these levels, so the bands divide only them.
const USUAL_CHROMA: RangeInclusive<u8> = 96..=159;

/// YUV 4:2:0 at [`Thumb::SIZE`], whatever the frame's own shape.
pub struct Thumb(Vec<u8>);

/// How much drawn detail, such as text, went and came between two pictures.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Edit {
    pub lost: u32,
    pub gained: u32,
    /// The share of the changed cells' pixels that are different. Marks leave most alone, and a box
    /// does not.
    pub painted: f32,
}

impl Edit {
    pub fn only_adds(self) -> bool {
        self.lost * ADDITION_GAIN_TO_LOSS < self.gained
    }

    /// Whether it writes something, and does not mainly erase.
    pub fn keeps_detail(self) -> bool {
        self.lost < self.gained * ERASURE_LOSS_TO_GAIN
    }
}

/// The mean brightness of 16 by 9 areas.
pub(super) struct Outline([u8; AREAS]);

impl Outline {
    /// In levels of brightness.
    pub fn distance(&self, other: &Self) -> f32 {
        mean_difference(&self.0, &other.0)
    }
}

/// The share of the picture in each band of brightness, then of each colour axis, in 255ths.
pub(super) struct Histogram([u8; 3 * BANDS]);

impl Histogram {
    /// The share of the picture that is in another band, averaged over the three axes.
    pub fn distance(&self, other: &Self) -> f32 {
        // What leaves one band enters another, and so is counted twice.
        mean_difference(&self.0, &other.0) * (BANDS / 2) as f32 / 255.0
    }
}

impl Thumb {
    pub const SIZE: Size = Size {
        width: WIDTH as u32,
        height: HEIGHT as u32,
    };
    pub const BYTES: usize = LUMA * 3 / 2;

    /// Takes planar YUV 4:2:0. Any other length than [`Self::BYTES`] is cut or padded.
    pub fn from_yuv(mut bytes: Vec<u8>) -> Self {
        bytes.resize(Self::BYTES, 0);
        Self(bytes)
    }

    /// Takes 8-bit RGB at [`Self::SIZE`], and converts it by BT.601 as ffmpeg does.
    pub fn from_rgb(rgb: &[u8]) -> Self {
        let mut bytes = vec![0; Self::BYTES];
        for (index, pixel) in rgb.as_chunks::<3>().0.iter().take(LUMA).enumerate() {
            let [red, green, blue] = pixel.map(i32::from);
            let chroma = LUMA + index / WIDTH / 2 * (WIDTH / 2) + index % WIDTH / 2;
            bytes[index] = (16 + (66 * red + 129 * green + 25 * blue) / 256) as u8;
            bytes[chroma] = (128 + (112 * blue - 38 * red - 74 * green) / 256) as u8;
            bytes[chroma + LUMA / 4] = (128 + (112 * red - 94 * green - 18 * blue) / 256) as u8;
        }
        Self(bytes)
    }

    /// The cells in which the two differ in brightness or colour.
    pub(super) fn changed(&self, other: &Self) -> Cells {
        let mut cells = Cells::default();
        for row in 0..ROWS {
            let luma = row * CELL * WIDTH..(row + 1) * CELL * WIDTH;
            let mut sums =
                cell_sums::<WIDTH>(&self.0[luma.clone()], &other.0[luma.clone()], excess);
            for plane in [LUMA, LUMA + LUMA / 4] {
                let chroma = plane + luma.start / 4..plane + luma.end / 4;
                let colour =
                    cell_sums::<{ WIDTH / 2 }>(&self.0[chroma.clone()], &other.0[chroma], excess);
                sums.iter_mut()
                    .zip(colour)
                    .for_each(|(sum, colour)| *sum += colour);
            }
            cells.set_row(row, sums.map(|sum| sum >= CHANGE));
        }
        cells
    }

    /// Whether the two count as one picture under `rule`.
    pub fn is_duplicate_of(&self, other: &Self, rule: Duplicates) -> bool {
        self.changed(other).is_duplicate(rule)
    }

    /// The strength of each cell's edges.
    fn detail(&self) -> impl Iterator<Item = u16> {
        (0..ROWS).flat_map(|row| {
            let start = row * CELL * WIDTH;
            let lines = &self.0[start..start + CELL * WIDTH];
            let below = &self.0[start + WIDTH..LUMA.min(start + (CELL + 1) * WIDTH)];
            cell_sums::<WIDTH>(lines, below, excess)
        })
    }

    /// Zero for a blank picture.
    pub(super) fn total_detail(&self) -> u32 {
        self.detail().map(u32::from).sum()
    }

    /// In levels of brightness.
    pub(super) fn largest_difference(&self, other: &Self, cells: &Cells) -> u8 {
        let differences = pixels(cells).map(|pixel| self.0[pixel].abs_diff(other.0[pixel]));
        differences.max().unwrap_or(0)
    }

    pub(super) fn has_letters_in(&self, cells: &Cells) -> bool {
        let details: Vec<u16> = self.detail().collect();
        cells
            .iter()
            .any(|(row, column)| details[row * COLUMNS + column] > LETTER_DETAIL)
    }

    /// For each of these lines, the brightness under each column of cells, or zero if that is not
    /// among `columns`. It is blurred downwards, since text moves by fractions of a line.
    pub(super) fn profile(&self, lines: Range<usize>, columns: u64) -> Vec<u8> {
        const BLUR: usize = 3;
        let line = |line: usize| {
            let pixels = &self.0[line.min(HEIGHT - BLUR) * WIDTH..][..BLUR * WIDTH];
            let sums = cell_sums::<WIDTH>(pixels, pixels, |level, _| level);
            (0..COLUMNS).map(move |column| {
                (sums[column] / (BLUR * CELL) as u16) as u8 * (columns >> column & 1) as u8
            })
        };
        lines.flat_map(line).collect()
    }

    /// Slides, code and documents are mostly flat, with sharp marks here and there.
    pub fn is_text_heavy(&self) -> bool {
        let mut flat = 0;
        let mut sharp = 0;
        for detail in self.detail() {
            flat += usize::from(detail == 0);
            sharp += usize::from(detail > SHARP_DETAIL);
        }
        flat * 100 > ROWS * COLUMNS * FLAT_PERCENT
            && sharp >= FEWEST_SHARP_CELLS
            && self.background_pixels() * 100 > LUMA * BACKGROUND_PERCENT
    }

    /// An estimate, from a sample of the pixels.
    fn background_pixels(&self) -> usize {
        const STRIDE: usize = 7;
        const LEVELS_A_SHADE: usize = 4;
        let mut shades = [0; 256 / LEVELS_A_SHADE];
        for &level in self.0[..LUMA].iter().step_by(STRIDE) {
            shades[usize::from(level) / LEVELS_A_SHADE] += STRIDE;
        }
        shades.sort_unstable();
        shades.iter().rev().take(BACKGROUND_SHADES).sum()
    }

    /// What happened to the edges in `cells` on the way to `later`.
    pub(super) fn edit(&self, later: &Self, cells: &Cells) -> Edit {
        let mut edit = Edit::default();
        let share = 1.0 / (cells.count() as usize * CELL * CELL) as f32;
        for pixel in pixels(cells).filter(|pixel| pixel + WIDTH < LUMA) {
            if self.0[pixel].abs_diff(later.0[pixel]) > NOISE {
                edit.painted += share;
            }
            let edge = |thumb: &Self| thumb.0[pixel].abs_diff(thumb.0[pixel + WIDTH]);
            edit.lost += u32::from(edge(self).saturating_sub(edge(later)).saturating_sub(NOISE));
            edit.gained += u32::from(edge(later).saturating_sub(edge(self)).saturating_sub(NOISE));
        }
        edit
    }

    /// Whether in `cells` this is part way from `before` to `after`, as in a fade. In a build each
    /// pixel is like one or the other, and in motion many are like neither.
    pub(super) fn is_blend(&self, before: &Self, after: &Self, cells: &Cells) -> bool {
        let mut between = 0;
        let mut all = 0;
        for pixel in pixels(cells) {
            let [before, now, after] = [before, self, after].map(|thumb| i16::from(thumb.0[pixel]));
            let come = now - before;
            let to_go = after - now;
            if come.abs().max(to_go.abs()) > i16::from(NOISE) {
                all += 1;
                between += usize::from(
                    come.signum() == to_go.signum() && come.abs().min(to_go.abs()) >= BLEND_STEP,
                );
            }
        }
        all > 0 && between * 100 >= all * BLENDED_PERCENT
    }

    pub(super) fn outline(&self) -> Outline {
        let mut sums = [0u32; AREAS];
        for (row, lines) in self.0[..LUMA].chunks(AREA * CELL * WIDTH).enumerate() {
            let columns = cell_sums::<WIDTH>(lines, lines, |level, _| level);
            for (column, sum) in columns.into_iter().enumerate() {
                sums[(row * COLUMNS + column) / AREA] += u32::from(sum);
            }
        }
        Outline(sums.map(|sum| (sum / (AREA * CELL).pow(2) as u32) as u8))
    }

    /// The mean difference in brightness, on ffmpeg's scale for scenes.
    pub(super) fn distance(&self, other: &Self) -> f32 {
        let differences = self.0[..LUMA]
            .iter()
            .zip(&other.0)
            .map(|(one, other)| u32::from(one.abs_diff(*other)));
        differences.sum::<u32>() as f32 / LUMA as f32 / 100.0
    }

    /// An estimate, from a sample of the pixels.
    pub(super) fn histogram(&self) -> Histogram {
        const LUMA_STRIDE: usize = 17;
        const CHROMA_STRIDE: usize = 5;
        let mut pixels = [0; 3 * BANDS];
        for &level in self.0[..LUMA].iter().step_by(LUMA_STRIDE) {
            pixels[usize::from(level) * BANDS / 256] += LUMA_STRIDE;
        }
        let (lowest, highest) = USUAL_CHROMA.into_inner();
        for (axis, plane) in self.0[LUMA..].chunks(LUMA / 4).enumerate() {
            for &level in plane.iter().step_by(CHROMA_STRIDE) {
                let level = usize::from(level.clamp(lowest, highest) - lowest);
                let band = level * BANDS / usize::from(highest - lowest + 1);
                // A colour sample covers four pixels.
                pixels[BANDS * (axis + 1) + band] += 4 * CHROMA_STRIDE;
            }
        }
        Histogram(pixels.map(|count| (count * 255 / LUMA).min(255) as u8))
    }
}

/// By how much two levels differ beyond the noise.
fn excess(one: u8, other: u8) -> u8 {
    one.abs_diff(other).saturating_sub(NOISE)
}

fn mean_difference(one: &[u8], other: &[u8]) -> f32 {
    let differences = one
        .iter()
        .zip(other)
        .map(|(one, other)| one.abs_diff(*other));
    differences.map(f32::from).sum::<f32>() / one.len() as f32
}

/// Sums `measure` over each column of cells, in a form that the compiler vectorises.
fn cell_sums<const LINE: usize>(
    one: &[u8],
    other: &[u8],
    measure: impl Fn(u8, u8) -> u8,
) -> [u16; COLUMNS] {
    let mut columns = [0u16; LINE];
    let lines = one.as_chunks::<LINE>().0.iter();
    for (one, other) in lines.zip(other.as_chunks::<LINE>().0) {
        for x in 0..LINE {
            columns[x] += u16::from(measure(one[x], other[x]));
        }
    }
    std::array::from_fn(|cell| {
        columns[cell * LINE / COLUMNS..(cell + 1) * LINE / COLUMNS]
            .iter()
            .sum()
    })
}

/// The places in the luma plane of these cells' pixels.
fn pixels(cells: &Cells) -> impl Iterator<Item = usize> {
    cells.iter().flat_map(|(row, column)| {
        (0..CELL * CELL).map(move |i| (row * CELL + i / CELL) * WIDTH + column * CELL + i % CELL)
    })
}
