//! The right side of a product, and the product itself.

use super::vector::{greater, peak, round, with_widest_vectors};
use super::{Isa, MAX_LEVEL, PANEL, Quads, QuantizedRows, TILE, ZERO_POINT};
use rayon::prelude::*;
use std::ops::Range;

/// A column of zeros is scaled as if it had about this peak.
const MIN_PEAK: f32 = 1e-30;
const MAX_INVERSE_SCALE: f32 = 1e30;
/// Fewer weights than this are not worth handing to another thread.
const MIN_TASK_BYTES: usize = 128 << 10;

/// Weights, keys or values in int8, laid out for the kernels. Each column has its own scale and
/// bias. Both sizes are padded with zeros to a multiple of [`PANEL`].
pub struct PackedMatrix {
    isa: Isa,
    /// Panel after panel.
    quads: Vec<Quads>,
    depth: usize,
    scales: Vec<f32>,
    bias: Vec<f32>,
}

impl PackedMatrix {
    fn zeros(isa: Isa, columns: usize, depth: usize) -> Self {
        let columns = columns.next_multiple_of(PANEL);
        let depth = depth.next_multiple_of(PANEL);
        let zeros = Quads([u32::from_le_bytes([ZERO_POINT as u8; 4]); PANEL]);
        Self {
            isa,
            quads: vec![zeros; columns / PANEL * depth / 4],
            depth,
            scales: vec![0.0; columns],
            bias: vec![0.0; columns],
        }
    }

    /// From one column of `depth` values after another, as a linear layer's weights are stored.
    pub fn from_columns(isa: Isa, values: &[f32], depth: usize) -> Self {
        let mut packed = Self::zeros(isa, values.len() / depth, depth);
        let mut bytes = vec![ZERO_POINT as u8; packed.depth];
        with_widest_vectors(
            #[inline(always)]
            || {
                for (index, column) in values.chunks(depth).enumerate() {
                    let scale = peak(column, f32::MIN_POSITIVE) / MAX_LEVEL;
                    let inverse = (1.0 / scale).min(MAX_INVERSE_SCALE);
                    for (byte, value) in bytes.iter_mut().zip(column) {
                        *byte = (round(value * inverse) + ZERO_POINT) as u8;
                    }
                    let panel = &mut packed.quads[index / PANEL * packed.depth / 4..];
                    for (quads, four) in panel.iter_mut().zip(bytes.as_chunks().0) {
                        quads.0[index % PANEL] = u32::from_le_bytes(*four);
                    }
                    packed.scales[index] = scale;
                }
            },
        );
        packed
    }

    /// From the rows of a matrix that is one panel wide.
    pub fn from_rows(isa: Isa, rows: &[[f32; PANEL]]) -> Self {
        let mut packed = Self::zeros(isa, PANEL, rows.len());
        with_widest_vectors(
            #[inline(always)]
            || {
                let mut peaks = [MIN_PEAK; PANEL];
                for row in rows {
                    for column in 0..PANEL {
                        peaks[column] = greater(peaks[column], row[column].abs());
                    }
                }
                let inverses = peaks.map(|peak| MAX_LEVEL / peak);
                for (index, row) in rows.iter().enumerate() {
                    let quads = &mut packed.quads[index / 4].0;
                    let shift = index % 4 * 8;
                    for column in 0..PANEL {
                        // Each byte starts at the zero point, so none borrows from the next.
                        let level = round(row[column] * inverses[column]);
                        quads[column] = quads[column].wrapping_add_signed(level << shift);
                    }
                }
                packed.scales = peaks.map(|peak| peak / MAX_LEVEL).to_vec();
            },
        );
        packed
    }

    /// Puts parts of one depth side by side. All but the last must fill their panels. `None` if
    /// there are no parts.
    pub fn joined(parts: Vec<Self>) -> Option<Self> {
        let first = parts.first()?;
        let mut whole = Self::zeros(first.isa, 0, first.depth);
        let quad_count = parts.iter().map(|part| part.quads.len()).sum();
        whole.quads.reserve_exact(quad_count);
        for part in parts {
            whole.quads.extend(part.quads);
            whole.scales.extend(part.scales);
            whole.bias.extend(part.bias);
        }
        Some(whole)
    }

    /// The length of a product's rows, padding included.
    pub fn columns(&self) -> usize {
        self.scales.len()
    }

    /// What is added to each column of a product. It starts as zeros.
    pub fn bias_mut(&mut self) -> &mut [f32] {
        &mut self.bias
    }

    /// One column as floats, without the bias.
    pub fn column(&self, index: usize) -> impl Iterator<Item = f32> {
        self.panel(index / PANEL)
            .iter()
            .flat_map(move |quads| quads.0[index % PANEL].to_le_bytes())
            .map(move |byte| (f32::from(byte) - ZERO_POINT as f32) * self.scales[index])
    }

    /// `rows` times this, plus the bias, on the calling thread. Panics if the depths differ.
    pub fn multiply(&self, rows: &QuantizedRows) -> Vec<f32> {
        let mut out = vec![0.0; rows.count() * self.columns()];
        self.multiply_into(rows, 0..self.columns() / PANEL, &mut out);
        out
    }

    /// The same product on all threads, each taking some of the columns. It suits few rows and many
    /// weights. There must be at least one row.
    pub fn multiply_parallel(&self, rows: &QuantizedRows) -> Vec<f32> {
        let panels = self.columns() / PANEL;
        let count = rows.count();
        let panels_per_task = panels
            .div_ceil(2 * rayon::current_num_threads())
            .max(MIN_TASK_BYTES / (self.depth * PANEL));
        let values_per_task = count * panels_per_task * PANEL;
        let mut parts = vec![0.0; count * self.columns()];
        let tasks = parts.par_chunks_mut(values_per_task).enumerate();
        tasks.for_each(|(task, part)| {
            let first = task * panels_per_task;
            self.multiply_into(rows, first..panels.min(first + panels_per_task), part);
        });
        let mut out = Vec::with_capacity(parts.len());
        for row in 0..count {
            for part in parts.chunks(values_per_task) {
                let width = part.len() / count;
                out.extend_from_slice(&part[row * width..][..width]);
            }
        }
        out
    }

    #[inline(always)]
    fn panel(&self, index: usize) -> &[Quads] {
        &self.quads[index * self.depth / 4..][..self.depth / 4]
    }

    /// Each row of `out` is as wide as these panels.
    fn multiply_into(&self, rows: &QuantizedRows, panels: Range<usize>, out: &mut [f32]) {
        assert_eq!(rows.depth, self.depth);
        let panel_count = panels.len();
        let lines_per_row = rows.precision.lines_per_row();
        let (out, _) = out.as_chunks_mut::<PANEL>();
        let mut sums = [[0; PANEL]; TILE];
        with_widest_vectors(
            #[inline(always)]
            || {
                for (place, panel) in panels.enumerate() {
                    let quads = self.panel(panel);
                    let scales = &self.scales.as_chunks::<PANEL>().0[panel];
                    let bias = &self.bias.as_chunks::<PANEL>().0[panel];
                    let tiles = rows.values.chunks(TILE * self.depth);
                    let mut row = 0;
                    for (values, lines) in tiles.zip(rows.lines.chunks(TILE)) {
                        self.isa.multiply(values, rows.precision, quads, &mut sums);
                        let lines_by_row = lines.chunks(lines_per_row);
                        for (lines, sums) in lines_by_row.zip(sums.chunks(lines_per_row)) {
                            let mut total = *bias;
                            for (line, sums) in lines.iter().zip(sums) {
                                for column in 0..PANEL {
                                    let product = (sums[column] - ZERO_POINT * line.sum) as f32;
                                    let scale = line.scale * scales[column];
                                    total[column] = product.mul_add(scale, total[column]);
                                }
                            }
                            out[row * panel_count + place] = total;
                            row += 1;
                        }
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::Precision;
    use crate::testing::{every_isa, greatest_difference, noise, seeded};
    use proptest::prelude::*;

    /// Whole numbers in columns that reach 127. They are held exactly.
    fn exact_weights(columns: usize, depth: usize, seed: usize) -> Vec<f32> {
        let weight = |index: usize| match index % depth {
            0 => 127.0,
            _ => ((index * index + seed) % 255) as f32 - 127.0,
        };
        (0..columns * depth).map(weight).collect()
    }

    fn dot(one: &[f32], other: &[f32]) -> f32 {
        one.iter().zip(other).map(|(a, b)| a * b).sum()
    }

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn every_kernel_gives_the_product(
            count in 1..15usize,
            columns in 1..140usize,
            depth in 1..600usize,
            seed in 1..1000usize,
        ) {
            let weights = exact_weights(columns, depth, seed);
            let values = noise(count * depth, seed);
            let exact: Vec<f32> = values
                .chunks(depth)
                .flat_map(|row| weights.chunks(depth).map(|column| dot(row, column)))
                .collect();
            for isa in every_isa() {
                let packed = PackedMatrix::from_columns(isa, &weights, depth);
                // Only the rows' rounding is left, and each value of the depth adds to it.
                for (precision, error) in [(Precision::Coarse, 0.5), (Precision::Fine, 0.005)] {
                    let rows = QuantizedRows::new(&values, depth, precision);
                    let product = packed.multiply(&rows);
                    prop_assert_eq!(&product, &packed.multiply_parallel(&rows));
                    let unpadded = product.chunks(packed.columns()).map(|row| &row[..columns]);
                    let found = unpadded.collect::<Vec<_>>().concat();
                    let difference = greatest_difference(&found, &exact);
                    prop_assert!(difference <= error * depth as f32, "{isa:?} {precision:?}");
                }
            }
        }
    }

    #[test]
    fn the_largest_values_overflow_no_kernel() {
        const DEPTH: usize = 5120;
        for isa in every_isa() {
            for (weight, value) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0)] {
                let rows = QuantizedRows::new(&[value; DEPTH], DEPTH, Precision::Fine);
                let packed = PackedMatrix::from_columns(isa, &[weight; DEPTH], DEPTH);
                let found = packed.multiply(&rows)[0];
                let exact = weight * value * DEPTH as f32;
                assert!((found - exact).abs() < 0.01, "{isa:?}: {found}");
            }
        }
    }

    #[test]
    fn a_product_that_is_split_between_threads_is_put_together_in_order() {
        const DEPTH: usize = 512;
        let weights = exact_weights(11 * PANEL, DEPTH, 3);
        let packed = PackedMatrix::from_columns(every_isa()[0], &weights, DEPTH);
        let rows = QuantizedRows::new(&noise(3 * DEPTH, 5), DEPTH, Precision::Fine);
        assert_eq!(packed.multiply_parallel(&rows), packed.multiply(&rows));
    }
}
