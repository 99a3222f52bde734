//! Matrices in int8, and their product in floats.

use super::kernel::{Isa, PANEL, Quads, TILE};
use super::vector::{greater, reduce, round, widest};
use rayon::prelude::*;

/// The right side of a product: weights, keys or values. Each column has its own scale and bias.
pub struct Packed {
    isa: Isa,
    /// Panel after panel.
    quads: Vec<Quads>,
    depth: usize,
    scales: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Packed {
    /// Zeros. Both sizes are rounded up to a multiple of 64.
    fn empty(isa: Isa, columns: usize, depth: usize) -> Self {
        let (columns, depth) = (
            columns.next_multiple_of(PANEL),
            depth.next_multiple_of(PANEL),
        );
        let quads = vec![Quads([0x8080_8080; PANEL]); columns / PANEL * depth / 4];
        Self {
            isa,
            quads,
            depth,
            scales: vec![0.0; columns],
            bias: vec![0.0; columns],
        }
    }

    /// From values that hold one column after another, as a linear layer's weights do.
    pub fn from_columns(isa: Isa, values: &[f32], depth: usize) -> Self {
        let mut packed = Self::empty(isa, values.len() / depth, depth);
        let mut bytes = vec![0x80; packed.depth];
        widest(
            #[inline(always)]
            || {
                for (index, column) in values.chunks(depth).enumerate() {
                    let scale = reduce(column, f32::MIN_POSITIVE, f32::abs, greater) / 127.0;
                    let inverse = (1.0 / scale).min(1e30);
                    for (byte, value) in bytes.iter_mut().zip(column) {
                        *byte = (round(value * inverse) + 128) as u8;
                    }
                    for (quads, four) in packed.quads[index / PANEL * packed.depth / 4..]
                        .iter_mut()
                        .zip(bytes.as_chunks().0)
                    {
                        quads.0[index % PANEL] = u32::from_le_bytes(*four);
                    }
                    packed.scales[index] = scale;
                }
            },
        );
        packed
    }

    /// From rows of 64 values.
    pub fn from_rows(isa: Isa, rows: &[[f32; PANEL]]) -> Self {
        let mut packed = Self::empty(isa, PANEL, rows.len());
        widest(
            #[inline(always)]
            || {
                let mut peaks = [1e-30; PANEL];
                for row in rows {
                    for column in 0..PANEL {
                        peaks[column] = greater(peaks[column], row[column].abs());
                    }
                }
                let inverses = peaks.map(|peak| 127.0 / peak);
                for (index, row) in rows.iter().enumerate() {
                    let quads = &mut packed.quads[index / 4].0;
                    for column in 0..PANEL {
                        quads[column] = quads[column].wrapping_add_signed(
                            round(row[column] * inverses[column]) << (index % 4 * 8),
                        );
                    }
                }
                packed.scales = peaks.map(|peak| peak / 127.0).to_vec();
            },
        );
        packed
    }

    /// Parts of one depth, side by side.
    pub fn joined(parts: Vec<Self>) -> Option<Self> {
        let (isa, depth) = parts.first().map(|part| (part.isa, part.depth))?;
        let mut whole = Self::empty(isa, 0, depth);
        whole
            .quads
            .reserve_exact(parts.iter().map(|part| part.quads.len()).sum());
        for part in parts {
            whole.quads.extend(part.quads);
            whole.scales.extend(part.scales);
            whole.bias.extend(part.bias);
        }
        Some(whole)
    }

    pub fn columns(&self) -> usize {
        self.scales.len()
    }

    pub fn column(&self, index: usize) -> impl Iterator<Item = f32> {
        let panel = &self.quads[index / PANEL * self.depth / 4..][..self.depth / 4];
        panel
            .iter()
            .flat_map(move |quads| quads.0[index % PANEL].to_le_bytes())
            .map(move |byte| (f32::from(byte) - 128.0) * self.scales[index])
    }

    /// `rows` times this, plus the bias, on this thread.
    pub fn multiply(&self, rows: &Rows) -> Vec<f32> {
        let mut out = vec![0.0; rows.count() * self.columns()];
        self.multiply_into(rows, 0..self.columns() / PANEL, &mut out);
        out
    }

    /// The same on all threads, each taking some of the columns. For few rows and many weights.
    pub fn multiply_spread(&self, rows: &Rows) -> Vec<f32> {
        let (panels, count) = (self.columns() / PANEL, rows.count());
        let share = panels
            .div_ceil(2 * rayon::current_num_threads())
            .max((128 << 10) / (self.depth * PANEL));
        let mut parts = vec![0.0; count * self.columns()];
        parts
            .par_chunks_mut(count * share * PANEL)
            .enumerate()
            .for_each(|(index, part)| {
                self.multiply_into(rows, index * share..panels.min((index + 1) * share), part);
            });
        let mut out = Vec::with_capacity(parts.len());
        for row in 0..count {
            for part in parts.chunks(count * share * PANEL) {
                out.extend_from_slice(&part[row * part.len() / count..][..part.len() / count]);
            }
        }
        out
    }

    fn multiply_into(&self, rows: &Rows, panels: std::ops::Range<usize>, out: &mut [f32]) {
        assert_eq!(rows.depth, self.depth);
        let (width, digits) = (panels.len(), rows.precision as usize);
        let (out, mut sums) = (out.as_chunks_mut::<PANEL>().0, [[0; PANEL]; TILE]);
        widest(
            #[inline(always)]
            || {
                for (place, panel) in panels.enumerate() {
                    let quads = &self.quads[panel * self.depth / 4..][..self.depth / 4];
                    let (scales, bias) = (
                        &self.scales.as_chunks::<PANEL>().0[panel],
                        &self.bias.as_chunks::<PANEL>().0[panel],
                    );
                    for (tile, (values, lines)) in rows
                        .values
                        .chunks(TILE * self.depth)
                        .zip(rows.lines.chunks(TILE))
                        .enumerate()
                    {
                        self.isa.multiply(values, rows.precision, quads, &mut sums);
                        for (index, (lines, sums)) in
                            lines.chunks(digits).zip(sums.chunks(digits)).enumerate()
                        {
                            let mut total = *bias;
                            for (line, sums) in lines.iter().zip(sums) {
                                for column in 0..PANEL {
                                    total[column] = ((sums[column] - 128 * line.sum) as f32)
                                        .mul_add(line.scale * scales[column], total[column]);
                                }
                            }
                            out[(tile * TILE / digits + index) * width + place] = total;
                        }
                    }
                }
            },
        );
    }
}

/// How many int8 lines stand for each row.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Coarse = 1,
    /// A second line holds what the first rounded off, which makes 16 bits at twice the cost.
    Fine = 2,
}

struct Line {
    scale: f32,
    sum: i32,
}

/// The left side of a product: activations, each row with its own scale.
pub struct Rows {
    precision: Precision,
    depth: usize,
    values: Vec<i8>,
    lines: Vec<Line>,
}

impl Rows {
    pub fn with_room(count: usize, depth: usize, precision: Precision) -> Self {
        let (depth, lines) = (depth.next_multiple_of(PANEL), count * precision as usize);
        Self {
            precision,
            depth,
            values: Vec::with_capacity(lines * depth),
            lines: Vec::with_capacity(lines),
        }
    }

    pub fn new(values: &[f32], depth: usize, precision: Precision) -> Self {
        let mut rows = Self::with_room(values.len() / depth, depth, precision);
        values
            .chunks(depth)
            .for_each(|row| rows.push(row, None, 1.0));
        rows
    }

    fn count(&self) -> usize {
        self.lines.len() / self.precision as usize
    }

    /// Adds `row` times `factor`. `peak` is its greatest magnitude, if that is known.
    pub fn push(&mut self, row: &[f32], peak: Option<f32>, factor: f32) {
        let start = self.values.len();
        self.values
            .resize(start + self.depth * self.precision as usize, 0);
        let (high, low) = self.values[start..].split_at_mut(self.depth);
        widest(
            #[inline(always)]
            || {
                let peak = if let Some(peak) = peak {
                    peak
                } else {
                    reduce(row, 1e-20, f32::abs, greater)
                };
                let (inverse, scale) = (127.0 * 256.0 / peak, factor * peak / 127.0);
                let (mut high_sum, mut sum) = (0, 0);
                if low.is_empty() {
                    for (high, value) in high.iter_mut().zip(row) {
                        let level = round(value * (inverse / 256.0));
                        (*high, high_sum) = (level as i8, high_sum + level);
                    }
                    return self.lines.push(Line {
                        scale,
                        sum: high_sum,
                    });
                }
                for ((high, low), value) in high.iter_mut().zip(low.iter_mut()).zip(row) {
                    let level = round(value * inverse);

                    (*high, *low) = (((level + 128) >> 8) as i8, level as i8);
                    (high_sum, sum) = (high_sum + ((level + 128) >> 8), sum + level);
                }
                self.lines.extend([
                    Line {
                        scale,
                        sum: high_sum,
                    },
                    Line {
                        scale: scale / 256.0,
                        sum: sum - 256 * high_sum,
                    },
                ]);
            },
        );
    }
}
