//! The left side of a product: activations, quantised row by row.

use super::levels::scale_of;
use super::rotation::rotate;
use super::vector::{round, with_widest_vectors};
use super::{MAX_LEVEL, PANEL, TILE, Tile, ZERO_POINT};

/// A fine row's first line counts this many times as much as its second.
const LINE_RATIO: i32 = 256;

/// How a row is held. A matrix is packed for one or the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Precision {
    /// Rotated, and in int8.
    Coarse,
    /// A second line holds what the first rounded off, which makes 16 bits at twice the cost.
    Fine,
}

/// What turns a line's integer products back into floats.
pub(super) struct Line {
    pub scale: f32,
    /// The sum of its values, by which the other side's zero point is taken out again.
    pub sum: i32,
}

/// Rows of one length in int8, each with its own scale.
pub struct QuantizedRows {
    pub(super) precision: Precision,
    pub(super) lines_per_row: usize,
    /// The length of a line, padded with zeros to whole panels.
    pub(super) depth: usize,
    values: Vec<i8>,
    pub(super) lines: Vec<Line>,
    /// For each panel of a coarse line, what takes the zero point out of AVX2's two 16-bit sums.
    offsets: Vec<[i16; 2]>,
    rotated: Vec<f32>,
}

impl QuantizedRows {
    /// Quantises `values`, which holds one row of `depth` values after another.
    pub fn new(values: &[f32], depth: usize) -> Self {
        Self::with_capacity(values.len() / depth, depth).filled(values, depth)
    }

    /// Adds the rows of `values`.
    pub fn filled(mut self, values: &[f32], depth: usize) -> Self {
        for row in values.chunks(depth) {
            self.push(row, 1.0);
        }
        self
    }

    /// No rows yet, with room for `count` of `depth` values.
    pub fn with_capacity(count: usize, depth: usize) -> Self {
        Self::empty(count, depth, Precision::Coarse, 1)
    }

    /// The same, but each row gets a second line for what the first rounded off, at twice the cost.
    pub fn with_remainders(count: usize, depth: usize) -> Self {
        Self::empty(count, depth, Precision::Coarse, 2)
    }

    fn empty(count: usize, depth: usize, precision: Precision, lines_per_row: usize) -> Self {
        let depth = depth.next_multiple_of(PANEL);
        let lines = count * lines_per_row;
        Self {
            precision,
            lines_per_row,
            depth,
            values: Vec::with_capacity(lines * depth),
            lines: Vec::with_capacity(lines),
            offsets: Vec::new(),
            rotated: Vec::new(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.lines.len() / self.lines_per_row
    }

    #[inline(always)]
    pub(super) fn tile(&self, index: usize) -> Tile<'_> {
        let (first, end) = (index * TILE, self.lines.len().min((index + 1) * TILE));
        let panels = self.depth / PANEL;
        Tile {
            precision: self.precision,
            values: &self.values[first * self.depth..end * self.depth],
            offsets: self.offsets.get(first * panels..).unwrap_or_default(),
        }
    }

    /// Adds `row` times `factor`.
    pub fn push(&mut self, row: &[f32], factor: f32) {
        self.rotated.clear();
        self.rotated.extend_from_slice(row);
        self.rotated.resize(self.depth, 0.0);
        with_widest_vectors(
            #[inline(always)]
            || {
                rotate(&mut self.rotated);
                let scale = self.push_line(factor);
                if self.lines_per_row == 2 {
                    let levels = &self.values[self.values.len() - self.depth..];
                    for (value, &level) in self.rotated.iter_mut().zip(levels) {
                        *value -= f32::from(level) * scale;
                    }
                    self.push_line(factor);
                }
            },
        );
    }

    /// Quantises `rotated`, and returns the value of a level.
    #[inline(always)]
    fn push_line(&mut self, factor: f32) -> f32 {
        let scale = scale_of(&self.rotated);
        let start = self.values.len();
        self.values.resize(start + self.depth, 0);
        let (panels, _) = self.values[start..].as_chunks_mut();
        let mut sum = 0;
        for (levels, values) in panels.iter_mut().zip(self.rotated.as_chunks().0) {
            let halves = quantize_panel(values, 1.0 / scale, levels);
            self.offsets
                .push(halves.map(|half| (-ZERO_POINT * half) as i16));
            sum += halves[0] + halves[1];
        }
        self.lines.push(Line {
            scale: scale * factor,
            sum,
        });
        scale
    }

    /// Fine rows from those of a softmax, each of which peaks at one and is divided by its total.
    /// Much of the weight can lie in hundreds of small values, which 8 bits would lose.
    pub fn of_weights(weights: &[f32], totals: &[f32]) -> Self {
        const RATIO: f32 = LINE_RATIO as f32;
        let mut rows = Self::empty(
            totals.len(),
            weights.len() / totals.len(),
            Precision::Fine,
            2,
        );
        rows.values.resize(2 * totals.len() * rows.depth, 0);
        let lines = rows.values.chunks_mut(2 * rows.depth);
        let weights = weights.chunks(weights.len() / totals.len());
        with_widest_vectors(
            #[inline(always)]
            || {
                for ((lines, row), total) in lines.zip(weights).zip(totals) {
                    let (high, low) = lines.split_at_mut(rows.depth);
                    let (mut high_sum, mut fine_sum) = (0, 0);
                    for ((high, low), value) in high.iter_mut().zip(low).zip(row) {
                        let level = round(value * (MAX_LEVEL * RATIO));
                        // The high byte is rounded to the nearest, since the low byte is signed.
                        let high_level = (level + LINE_RATIO / 2) >> LINE_RATIO.ilog2();
                        (*high, *low) = (high_level as i8, level as i8);
                        high_sum += high_level;
                        fine_sum += level;
                    }
                    let scale = 1.0 / (total * MAX_LEVEL);
                    let low_sum = fine_sum - LINE_RATIO * high_sum;
                    let both = [(scale, high_sum), (scale / RATIO, low_sum)];
                    rows.lines
                        .extend(both.map(|(scale, sum)| Line { scale, sum }));
                }
            },
        );
        rows
    }
}

/// Returns the sum of the first two levels of each quad, and that of the last two.
#[inline(always)]
fn quantize_panel(values: &[f32; PANEL], inverse: f32, levels: &mut [i8; PANEL]) -> [i32; 2] {
    let (mut first, mut all) = (0, 0);
    for lane in 0..PANEL {
        let level = round(values[lane] * inverse);
        levels[lane] = level as i8;
        first += if lane % 4 < 2 { level } else { 0 };
        all += level;
    }
    [first, all - first]
}
