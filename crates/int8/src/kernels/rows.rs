//! The left side of a product: activations, quantised row by row.

use super::vector::{peak, round, with_widest_vectors};
use super::{MAX_LEVEL, PANEL};

/// A fine row's first line counts this many times as much as its second.
const LINE_RATIO: i32 = 256;
/// A row of zeros is scaled as if it had this peak.
const MIN_PEAK: f32 = 1e-20;

/// How exactly a row is held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    /// One line of int8.
    Coarse = 1,
    /// A second line holds what the first rounded off, which makes 16 bits at twice the cost.
    Fine = 2,
}

impl Precision {
    #[inline(always)]
    pub(super) fn lines_per_row(self) -> usize {
        self as usize
    }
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
    /// The length of a line, padded with zeros to whole panels.
    pub(super) depth: usize,
    pub(super) values: Vec<i8>,
    pub(super) lines: Vec<Line>,
}

impl QuantizedRows {
    /// Quantises `values`, which holds one row of `depth` values after another.
    pub fn new(values: &[f32], depth: usize, precision: Precision) -> Self {
        let mut rows = Self::with_capacity(values.len() / depth, depth, precision);
        for row in values.chunks(depth) {
            rows.push(row, None, 1.0);
        }
        rows
    }

    /// No rows yet, with room for `count` of `depth` values.
    pub fn with_capacity(count: usize, depth: usize, precision: Precision) -> Self {
        let depth = depth.next_multiple_of(PANEL);
        let lines = count * precision.lines_per_row();
        Self {
            precision,
            depth,
            values: Vec::with_capacity(lines * depth),
            lines: Vec::with_capacity(lines),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.lines.len() / self.precision.lines_per_row()
    }

    /// Adds `row` times `factor`. Giving `known_peak`, its greatest magnitude, saves a pass.
    pub fn push(&mut self, row: &[f32], known_peak: Option<f32>, factor: f32) {
        const RATIO: f32 = LINE_RATIO as f32;
        let start = self.values.len();
        let end = start + self.depth * self.precision.lines_per_row();
        self.values.resize(end, 0);
        let (high, low) = self.values[start..].split_at_mut(self.depth);
        with_widest_vectors(
            #[inline(always)]
            || {
                // A closure here would not be inlined, and so would get no wide vectors.
                let peak = match known_peak {
                    Some(known) => known,
                    None => peak(row, MIN_PEAK),
                };
                let to_fine_level = MAX_LEVEL * RATIO / peak;
                let scale = factor * peak / MAX_LEVEL;
                if self.precision == Precision::Coarse {
                    let mut sum = 0;
                    for (high, value) in high.iter_mut().zip(row) {
                        let level = round(value * (to_fine_level / RATIO));
                        *high = level as i8;
                        sum += level;
                    }
                    return self.lines.push(Line { scale, sum });
                }
                let mut high_sum = 0;
                let mut fine_sum = 0;
                for ((high, low), value) in high.iter_mut().zip(low.iter_mut()).zip(row) {
                    let level = round(value * to_fine_level);
                    // The high byte is rounded to the nearest, since the low byte is signed.
                    let high_level = (level + LINE_RATIO / 2) >> LINE_RATIO.ilog2();
                    *high = high_level as i8;
                    *low = level as i8;
                    high_sum += high_level;
                    fine_sum += level;
                }
                self.lines.push(Line {
                    scale,
                    sum: high_sum,
                });
                self.lines.push(Line {
                    scale: scale / RATIO,
                    sum: fine_sum - LINE_RATIO * high_sum,
                });
            },
        );
    }
}
