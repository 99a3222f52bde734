//! The right side of a product, and the product itself.

use super::levels::scale_of;
use super::rotation::{rotate, rotate_back};
use super::vector::{greater, round, with_widest_vectors};
use super::{Isa, MAX_LEVEL, PANEL, Precision, Quads, QuantizedRows, TILE, TileSums, ZERO_POINT};
use rayon::prelude::*;
use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
use std::mem::MaybeUninit;
use std::ops::Range;

/// A column of zeros is scaled as if it had about this peak.
const MIN_PEAK: f32 = 1e-30;
/// Fewer weights than this are not worth handing to another thread.
const MIN_TASK_BYTES: usize = 128 << 10;
/// With fewer, the weights stream in order, and the CPU fetches ahead by itself.
const MIN_TILES_TO_PREFETCH: usize = 3;

/// Weights, keys or values in int8, laid out for the kernels. Each column has its own scale and
/// bias. Both sizes are padded with zeros to a multiple of [`PANEL`].
pub struct PackedMatrix {
    isa: Isa,
    /// That of the rows that it takes.
    precision: Precision,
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
            precision: Precision::Coarse,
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
        let mut rotated = vec![0.0; packed.depth];
        with_widest_vectors(
            #[inline(always)]
            || {
                for (index, column) in values.chunks(depth).enumerate() {
                    rotated[..depth].copy_from_slice(column);
                    rotated[depth..].fill(0.0);
                    rotate(&mut rotated);
                    let scale = scale_of(&rotated);
                    let inverse = 1.0 / scale;
                    for (byte, value) in bytes.iter_mut().zip(&rotated) {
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

    /// From the rows of a matrix of whole panels, for [`QuantizedRows::of_weights`].
    pub fn from_rows<const WIDTH: usize>(isa: Isa, rows: &[[f32; WIDTH]]) -> Self {
        let mut packed = Self::zeros(isa, WIDTH, rows.len());
        packed.precision = Precision::Fine;
        with_widest_vectors(
            #[inline(always)]
            || {
                let mut peaks = [MIN_PEAK; WIDTH];
                for row in rows {
                    for column in 0..WIDTH {
                        peaks[column] = greater(peaks[column], row[column].abs());
                    }
                }
                let inverses = peaks.map(|peak| MAX_LEVEL / peak);
                for (panel, inverses) in inverses.as_chunks::<PANEL>().0.iter().enumerate() {
                    for (index, row) in rows.iter().enumerate() {
                        let row = &row.as_chunks::<PANEL>().0[panel];
                        let quads = &mut packed.quads[(panel * packed.depth + index) / 4].0;
                        let shift = index % 4 * 8;
                        for column in 0..PANEL {
                            // Each byte starts at the zero point, so none borrows from the next.
                            let level = round(row[column] * inverses[column]);
                            quads[column] = quads[column].wrapping_add_signed(level << shift);
                        }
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

    /// The same with all its weights and biases multiplied.
    pub fn times(mut self, factor: f32) -> Self {
        let values = self.scales.iter_mut().chain(&mut self.bias);
        values.for_each(|value| *value *= factor);
        self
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
    pub fn column(&self, index: usize) -> Vec<f32> {
        let quads = self.panel(index / PANEL).iter();
        let bytes = quads.flat_map(|quads| quads.0[index % PANEL].to_le_bytes());
        let value = |byte| (f32::from(byte) - ZERO_POINT as f32) * self.scales[index];
        let mut column: Vec<f32> = bytes.map(value).collect();
        rotate_back(&mut column);
        column
    }

    /// `rows` times this, plus the bias, on the calling thread. Panics if the depths differ.
    pub fn multiply(&self, rows: &QuantizedRows) -> Vec<f32> {
        self.multiply_panels(rows, 0..self.columns() / PANEL)
    }

    /// The same, for the columns of some panels only.
    pub fn multiply_panels(&self, rows: &QuantizedRows, panels: Range<usize>) -> Vec<f32> {
        // SAFETY: `multiply_into` writes all of each row.
        unsafe {
            written(rows.count() * panels.len(), |out| {
                let mut out_rows: Vec<_> = out.chunks_mut(panels.len()).collect();
                self.multiply_into(rows, panels, &mut out_rows);
            })
        }
    }

    /// The same product on all threads, each taking some of the columns. It suits few rows and many
    /// weights.
    pub fn multiply_parallel(&self, rows: &QuantizedRows) -> Vec<f32> {
        let panels = self.columns() / PANEL;
        let panels_per_task = panels
            .div_ceil(2 * rayon::current_num_threads())
            .max(MIN_TASK_BYTES / (self.depth * PANEL));
        let fill = |out: &mut [Unwritten]| {
            let mut tasks: Vec<Vec<_>> = Vec::new();
            tasks.resize_with(panels.div_ceil(panels_per_task), Vec::new);
            for row in out.chunks_mut(panels) {
                for (task, part) in tasks.iter_mut().zip(row.chunks_mut(panels_per_task)) {
                    task.push(part);
                }
            }
            let tasks = tasks.into_par_iter().enumerate();
            tasks.for_each(|(task, mut parts)| {
                let first = task * panels_per_task;
                self.multiply_into(rows, first..panels.min(first + panels_per_task), &mut parts);
            });
        };
        // SAFETY: every part of every row is in one task, which writes all of it.
        unsafe { written(rows.count() * panels, fill) }
    }

    #[inline(always)]
    fn panel(&self, index: usize) -> &[Quads] {
        &self.quads[index * self.depth / 4..][..self.depth / 4]
    }

    /// Each row of `out` is as wide as these panels.
    fn multiply_into(
        &self,
        rows: &QuantizedRows,
        panels: Range<usize>,
        out: &mut [&mut [Unwritten]],
    ) {
        assert_eq!((rows.depth, rows.precision), (self.depth, self.precision));
        let lines_per_row = rows.lines_per_row;
        let zero_point = self.isa.zero_point_left(rows.precision);
        let tiles = rows.lines.len().div_ceil(TILE);
        let mut sums = [[0; PANEL]; TILE];
        with_widest_vectors(
            #[inline(always)]
            || {
                for (place, panel) in panels.enumerate() {
                    let quads = self.panel(panel);
                    let scales = &self.scales.as_chunks::<PANEL>().0[panel];
                    let bias = &self.bias.as_chunks::<PANEL>().0[panel];
                    let mut row = 0;
                    for (index, lines) in rows.lines.chunks(TILE).enumerate() {
                        self.prefetch(panel + 1, index, tiles);
                        self.isa.multiply(rows.tile(index), quads, &mut sums);
                        if rows.precision == Precision::Fine {
                            carry(&mut sums);
                        }
                        let lines_by_row = lines.chunks(lines_per_row);
                        for (lines, sums) in lines_by_row.zip(sums.chunks(lines_per_row)) {
                            let mut total = *bias;
                            for (line, sums) in lines.iter().zip(sums) {
                                for column in 0..PANEL {
                                    let product = (sums[column] - zero_point * line.sum) as f32;
                                    let scale = line.scale * scales[column];
                                    total[column] = product.mul_add(scale, total[column]);
                                }
                            }
                            out[row][place].write(total);
                            row += 1;
                        }
                    }
                }
            },
        );
    }

    /// Fetches one part of a panel ahead, or the first tile would wait for memory and the rest not.
    #[inline(always)]
    fn prefetch(&self, panel: usize, part: usize, parts: usize) {
        if parts < MIN_TILES_TO_PREFETCH || (panel + 1) * PANEL > self.columns() {
            return;
        }
        let quads = self.panel(panel);
        for quads in &quads[quads.len() * part / parts..quads.len() * (part + 1) / parts] {
            for cache_line in quads.0.as_chunks::<16>().0 {
                // SAFETY: every x86-64 has this instruction, and it reads nothing.
                unsafe { _mm_prefetch::<_MM_HINT_T1>(cache_line.as_ptr().cast()) };
            }
        }
    }
}

/// Kernels split a fine row's sum between its lines in different ways, and each would round
/// differently. This leaves just the lowest byte in the second.
#[inline(always)]
fn carry(sums: &mut TileSums) {
    for [high, low] in sums.as_chunks_mut().0 {
        for column in 0..PANEL {
            high[column] += low[column] >> 8;
            low[column] &= 0xff;
        }
    }
}

/// One panel of one row of a product.
type Unwritten = MaybeUninit<[f32; PANEL]>;

/// So many of those, not zeroed first. `write` must write them all.
unsafe fn written(count: usize, write: impl FnOnce(&mut [Unwritten])) -> Vec<f32> {
    let mut out = Vec::with_capacity(count);
    write(&mut out.spare_capacity_mut()[..count]);
    // SAFETY: the caller has seen to it.
    unsafe { out.set_len(count) };
    out.into_flattened()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{dot, every_isa, greatest_difference, noise, seeded};
    use proptest::prelude::*;

    fn product(isa: Isa, weights: &[f32], values: &[f32], depth: usize) -> Vec<f32> {
        let packed = PackedMatrix::from_columns(isa, weights, depth);
        let rows = QuantizedRows::new(values, depth);
        let product = packed.multiply(&rows);
        assert_eq!(product, packed.multiply_parallel(&rows));
        let columns = weights.len() / depth;
        let unpadded = product
            .chunks(packed.columns())
            .flat_map(|row| &row[..columns]);
        unpadded.copied().collect()
    }

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn every_kernel_gives_the_same_product(
            count in 1..27usize,
            columns in 1..700usize,
            depth in 1..600usize,
            seed in 1..1000usize,
        ) {
            let (weights, values) = (noise(columns * depth, seed), noise(count * depth, seed + 1));
            let exact: Vec<f32> = values
                .chunks(depth)
                .flat_map(|row| weights.chunks(depth).map(|column| dot(row, column)))
                .collect();
            let first = product(every_isa()[0], &weights, &values, depth);
            prop_assert!(greatest_difference(&first, &exact) < 0.06 * (depth as f32).sqrt());
            for isa in every_isa() {
                prop_assert_eq!(&product(isa, &weights, &values, depth), &first, "{:?}", isa);
            }
        }

        /// A row times itself, or its opposite, gives the largest sums that there can be.
        #[test]
        fn the_largest_sums_overflow_no_kernel(
            panels in 1..81usize,
            period in 1..70usize,
            run in 1..70usize,
            is_even in any::<bool>(),
        ) {
            let depth = panels * PANEL;
            let value = |(index, noise): (usize, f32)| match (index % period < run, is_even) {
                (true, true) => 1.0,
                (true, false) => noise,
                (false, _) => 0.0,
            };
            let mut row: Vec<f32> = noise(depth, period).into_iter().enumerate().map(value).collect();
            rotate_back(&mut row);
            let both: Vec<f32> = row.iter().copied().chain(row.iter().map(|x| -x)).collect();
            let square = dot(&row, &row);
            for isa in every_isa() {
                let found = product(isa, &both, &both, depth);
                let error = greatest_difference(&found, &[square, -square, -square, square]);
                prop_assert!(error < 0.04 * square, "{isa:?}: {found:?} for {square}");
            }
        }
    }

    #[test]
    fn a_column_comes_back_as_it_was_given() {
        let weights = noise(70 * 384, 4);
        let packed = PackedMatrix::from_columns(every_isa()[0], &weights, 384);
        assert!(greatest_difference(&packed.column(67), &weights[67 * 384..][..384]) < 0.05);
    }
}
