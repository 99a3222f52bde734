//! A small copy of a frame, compared cell by cell: a score for the whole picture misses a line of text.

use super::watch::cells::{COLUMNS, Cells, ROWS};
use super::{Duplicates, Size};

const CELL: usize = 8;
const WIDTH: usize = COLUMNS * CELL;
const HEIGHT: usize = ROWS * CELL;
const LUMA: usize = WIDTH * HEIGHT;
/// Differences up to this are compression noise.
const NOISE: u8 = 12;
/// A cell has changed when its differences above the noise add up to this.
const CHANGE: u16 = 64;

/// YUV 4:2:0 at [`Thumb::SIZE`], whatever the frame's own shape.
pub struct Thumb(Vec<u8>);

/// How much drawn detail, such as text, went and came between two pictures.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edit {
    pub lost: u32,
    pub gained: u32,
    /// The share of the changed cells' pixels that are different. Marks leave most alone, and a box does not.
    pub painted: f32,
}

impl Edit {
    pub fn only_adds(self) -> bool {
        self.lost * 4 < self.gained
    }
}

impl Thumb {
    pub const SIZE: Size = Size {
        width: WIDTH as u32,
        height: HEIGHT as u32,
    };
    pub const BYTES: usize = LUMA * 3 / 2;

    pub fn from_yuv(mut bytes: Vec<u8>) -> Self {
        bytes.resize(Self::BYTES, 0);
        Self(bytes)
    }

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

    pub(super) fn changed(&self, other: &Self) -> Cells {
        let excess = |one: u8, other: u8| one.abs_diff(other).saturating_sub(NOISE);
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

    pub fn is_duplicate_of(&self, other: &Self, rule: Duplicates) -> bool {
        self.changed(other).is_duplicate(rule)
    }

    /// The strength of each cell's edges.
    pub(super) fn detail(&self) -> impl Iterator<Item = u16> {
        (0..ROWS).flat_map(|row| {
            let start = row * CELL * WIDTH;
            let (lines, below) = (
                &self.0[start..start + CELL * WIDTH],
                &self.0[start + WIDTH..LUMA.min(start + (CELL + 1) * WIDTH)],
            );
            cell_sums::<WIDTH>(lines, below, |one, other| {
                one.abs_diff(other).saturating_sub(NOISE)
            })
        })
    }

    pub fn may_hold_text(&self) -> bool {
        self.detail().any(|detail| detail > 100)
    }

    /// Slides, code and documents are mostly flat, with sharp marks here and there.
    pub fn is_text_heavy(&self) -> bool {
        let (mut flat, mut sharp, mut levels) = (0, 0, [0; 64]);
        for detail in self.detail() {
            flat += usize::from(detail == 0);
            sharp += usize::from(detail > 150);
        }
        self.0[..LUMA]
            .iter()
            .step_by(7)
            .for_each(|&level| levels[usize::from(level / 4)] += 7);
        levels.sort_unstable();
        let paper: usize = levels[levels.len() - 3..].iter().sum();
        flat * 5 > ROWS * COLUMNS * 2 && sharp >= 4 && paper * 5 > LUMA * 3
    }

    /// What happened to the edges in `cells` on the way to `later`.
    pub(super) fn edit(&self, later: &Self, cells: &Cells) -> Edit {
        let (mut edit, share) = (
            Edit::default(),
            1.0 / (cells.count() as usize * CELL * CELL) as f32,
        );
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
        let (mut between, mut all) = (0, 0);
        for pixel in pixels(cells) {
            let [before, now, after] = [before, self, after].map(|thumb| i16::from(thumb.0[pixel]));
            let (come, to_go) = (now - before, after - now);
            if come.abs().max(to_go.abs()) > i16::from(NOISE) {
                all += 1;
                between += usize::from(
                    come.signum() == to_go.signum() && come.abs().min(to_go.abs()) >= 3,
                );
            }
        }
        all > 0 && between * 5 >= all * 4
    }

    /// The mean brightness of 16 by 9 areas.
    pub(super) fn outline(&self) -> [u8; 144] {
        let mut sums = [0u32; 144];
        for (band, lines) in self.0[..LUMA].chunks(3 * CELL * WIDTH).enumerate() {
            for (column, sum) in cell_sums::<WIDTH>(lines, lines, |level, _| level)
                .into_iter()
                .enumerate()
            {
                sums[band * 16 + column / 3] += u32::from(sum);
            }
        }
        sums.map(|sum| (sum / (9 * CELL * CELL) as u32) as u8)
    }

    /// The mean difference in brightness, on ffmpeg's scale for scenes.
    pub(super) fn distance(&self, other: &Self) -> f32 {
        let differences = self.0[..LUMA]
            .iter()
            .zip(&other.0)
            .map(|(one, other)| u32::from(one.abs_diff(*other)));
        differences.sum::<u32>() as f32 / LUMA as f32 / 100.0
    }

    /// The share of the picture in each of 16 bands of brightness, then of each colour axis, in 255ths.
    pub(super) fn histogram(&self) -> [u8; 48] {
        let mut counts = [0u32; 48];
        self.0[..LUMA]
            .iter()
            .step_by(17)
            .for_each(|&level| counts[usize::from(level / 16)] += 17);
        for (axis, plane) in self.0[LUMA..].chunks(LUMA / 4).enumerate() {
            plane.iter().step_by(5).for_each(|&level| {
                counts[16 * (axis + 1) + usize::from(level.clamp(96, 159) - 96) / 4] += 20
            });
        }
        counts.map(|count| (count * 255 / LUMA as u32).min(255) as u8)
    }
}

/// Sums `measure` over each column of cells, in a form that the compiler vectorises.
fn cell_sums<const LINE: usize>(
    one: &[u8],
    other: &[u8],
    measure: impl Fn(u8, u8) -> u8,
) -> [u16; COLUMNS] {
    let mut columns = [0u16; LINE];
    for (one, other) in one
        .as_chunks::<LINE>()
        .0
        .iter()
        .zip(other.as_chunks::<LINE>().0)
    {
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

fn pixels(cells: &Cells) -> impl Iterator<Item = usize> {
    cells.iter().flat_map(|(row, column)| {
        (0..CELL * CELL).map(move |i| (row * CELL + i / CELL) * WIDTH + column * CELL + i % CELL)
    })
}
