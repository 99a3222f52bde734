//! The kernels for CPUs without VNNI.

use super::{PANEL, Quads, TILE, Tile, TileSums};
use std::arch::x86_64::*;

/// Columns that are worked on at a time, in two vectors.
const BLOCK_COLUMNS: usize = 2 * LANES;
/// The quads in one panel of depth.
const RUN: usize = PANEL / 4;

/// Adds up a run of products in 16 bits. They wrap around, but [`super::levels`] sees to it that the
/// true sum fits, once the zero point is out.
#[target_feature(enable = "avx2")]
pub fn multiply_coarse<const LINES: usize>(tile: Tile, panel: &[Quads], sums: &mut TileSums) {
    let (runs, _) = panel.as_chunks::<RUN>();
    let (values, _) = tile.values.as_chunks::<4>().0.as_chunks::<RUN>();
    let ones = _mm256_set1_epi16(1);
    sums[..LINES].fill([0; PANEL]);
    for (index, run) in runs.iter().enumerate() {
        let place = |line: usize| line * runs.len() + index;
        let lines: [_; LINES] = std::array::from_fn(|line| &values[place(line)]);
        let offsets: [i32; LINES] =
            std::array::from_fn(|line| bytemuck::cast(tile.offsets[place(line)]));
        for block in 0..PANEL / BLOCK_COLUMNS {
            let mut totals = [[_mm256_setzero_si256(); 2]; LINES];
            for (totals, offset) in totals.iter_mut().zip(offsets) {
                *totals = [_mm256_set1_epi32(offset); 2];
            }
            for (step, quads) in run.iter().enumerate() {
                // The CPU does not foresee these strides.
                let next_run = std::ptr::from_ref(quads)
                    .wrapping_add(RUN)
                    .cast::<[u32; BLOCK_COLUMNS]>();
                _mm_prefetch::<_MM_HINT_T0>(next_run.wrapping_add(block).cast());
                let columns: [__m256i; 2] =
                    bytemuck::cast(quads.0.as_chunks::<BLOCK_COLUMNS>().0[block]);
                for (totals, line) in totals.iter_mut().zip(lines) {
                    let values = _mm256_set1_epi32(bytemuck::cast(line[step]));
                    for (total, columns) in totals.iter_mut().zip(columns) {
                        *total = add_pairs(*total, columns, values);
                    }
                }
            }
            for (sums, totals) in sums.iter_mut().zip(totals) {
                let (sums, _) = sums[block * BLOCK_COLUMNS..].as_chunks_mut::<LANES>();
                for (sums, total) in sums.iter_mut().zip(totals) {
                    let wide = _mm256_madd_epi16(total, ones);
                    *sums = bytemuck::cast(_mm256_add_epi32(bytemuck::cast(*sums), wide));
                }
            }
        }
    }
}

/// In assembly, since the compiler would put the additions off and run out of registers.
#[target_feature(enable = "avx2")]
#[inline]
fn add_pairs(mut total: __m256i, columns: __m256i, values: __m256i) -> __m256i {
    // SAFETY: it touches only these registers.
    unsafe {
        std::arch::asm!(
            "vpmaddubsw {pairs}, {columns}, {values}",
            "vpaddw {total}, {total}, {pairs}",
            total = inout(ymm_reg) total,
            columns = in(ymm_reg) columns,
            values = in(ymm_reg) values,
            pairs = out(ymm_reg) _,
            options(nomem, nostack, preserves_flags),
        );
    }
    total
}

/// The fine rows in a tile.
const ROWS: usize = TILE / 2;
/// The most quads whose products with 16 bits are sure to fit in 32.
const MAX_QUADS: usize = 64;
/// Sums in a vector.
const LANES: usize = 8;

/// Part of a row in 16 bits. For each quad, the first array has its first and third values, and the
/// second array has its second and fourth.
type WideRow = [[i32; MAX_QUADS]; 2];

/// Joins the two lines of each row, and multiplies in 16 bits.
#[target_feature(enable = "avx2")]
pub fn multiply_fine(lines: &[i8], panel: &[Quads], sums: &mut TileSums) {
    let depth = panel.len() * 4;
    let mut rows = [[[0; MAX_QUADS]; 2]; ROWS];
    sums.fill([0; PANEL]);
    for (part, quads) in panel.chunks(MAX_QUADS).enumerate() {
        for (wide, row) in rows.iter_mut().zip(lines.chunks(2 * depth)) {
            let line =
                |index: usize| &row[index * depth + part * MAX_QUADS * 4..][..quads.len() * 4];
            widen(line(0), line(1), wide);
        }
        match lines.len() / (2 * depth) {
            1 => add_products::<1>(&rows, quads, sums),
            2 => add_products::<2>(&rows, quads, sums),
            _ => add_products::<ROWS>(&rows, quads, sums),
        }
    }
}

/// Makes each value 256 times its high byte, plus its low byte. Both are signed.
#[target_feature(enable = "avx2")]
#[inline]
fn widen(high: &[i8], low: &[i8], [evens, odds]: &mut WideRow) {
    let (evens, _) = evens.as_chunks_mut::<LANES>();
    let (odds, _) = odds.as_chunks_mut::<LANES>();
    let (lows, _) = low.as_chunks::<32>();
    for (index, (low, (even, odd))) in lows.iter().zip(evens.iter_mut().zip(odds)).enumerate() {
        let low: __m256i = bytemuck::cast(*low);
        let high = bytemuck::cast(high.as_chunks::<32>().0[index]);
        // Takes the upper byte of each 16 bits.
        let join = |high, low| {
            let high = _mm256_and_si256(high, _mm256_set1_epi16(!0xff));
            bytemuck::cast(_mm256_add_epi16(high, _mm256_srai_epi16::<8>(low)))
        };
        *even = join(_mm256_slli_epi16::<8>(high), _mm256_slli_epi16::<8>(low));
        *odd = join(high, low);
    }
}

/// Adds the products of the first `COUNT` rows to `sums`. A row's sum is split over its two
/// lines.
#[target_feature(enable = "avx2")]
#[inline]
fn add_products<const COUNT: usize>(rows: &[WideRow; ROWS], quads: &[Quads], sums: &mut TileSums) {
    for block in 0..PANEL / BLOCK_COLUMNS {
        let mut totals = [[_mm256_setzero_si256(); 2]; COUNT];
        for (step, quads) in (0..MAX_QUADS).zip(quads) {
            let [left, right]: [__m256i; 2] =
                bytemuck::cast(quads.0.as_chunks::<BLOCK_COLUMNS>().0[block]);
            let low_bytes = _mm256_set1_epi16(0xff);
            let evens = [
                _mm256_and_si256(left, low_bytes),
                _mm256_and_si256(right, low_bytes),
            ];
            let odds = [_mm256_srli_epi16::<8>(left), _mm256_srli_epi16::<8>(right)];
            for (half, columns) in [evens, odds].into_iter().enumerate() {
                for (totals, row) in totals.iter_mut().zip(rows) {
                    let values = _mm256_set1_epi32(row[half][step]);
                    for (total, columns) in totals.iter_mut().zip(columns) {
                        *total = _mm256_add_epi32(*total, _mm256_madd_epi16(columns, values));
                    }
                }
            }
        }
        for (totals, [high, low]) in totals.into_iter().zip(sums.as_chunks_mut().0) {
            let totals: [i32; BLOCK_COLUMNS] = bytemuck::cast(totals);
            for (column, total) in (block * BLOCK_COLUMNS..).zip(totals) {
                high[column] += total >> 8;
                low[column] += total & 0xff;
            }
        }
    }
}
