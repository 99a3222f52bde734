//! The kernel for CPUs without VNNI. They multiply 16 bits as fast as 8, so the two lines of a
//! fine row are joined, and cost no more than one.

use super::{PANEL, Precision, Quads, TileSums};
use std::arch::x86_64::*;

/// With two vectors of sums each, this many rows fill the registers.
const ROWS: usize = 3;
/// The most quads whose products with 16 bits are sure to fit in 32.
const MAX_QUADS: usize = 64;
/// Sums in a vector.
const LANES: usize = 8;

/// Part of a row in 16 bits. For each quad, the first array has its first and third values, and the
/// second array has its second and fourth.
type WideRow = [[i32; MAX_QUADS]; 2];

#[target_feature(enable = "avx2")]
pub fn multiply(lines: &[i8], precision: Precision, panel: &[Quads], sums: &mut TileSums) {
    let depth = panel.len() * 4;
    let lines_per_row = precision.lines_per_row();
    let mut rows = [[[0; MAX_QUADS]; 2]; ROWS];
    let groups = lines.chunks(ROWS * lines_per_row * depth);
    for (group, sums) in groups.zip(sums.chunks_mut(ROWS * lines_per_row)) {
        sums.fill([0; PANEL]);
        for (part, quads) in panel.chunks(MAX_QUADS).enumerate() {
            for (wide, row) in rows.iter_mut().zip(group.chunks(lines_per_row * depth)) {
                let line =
                    |index: usize| &row[index * depth + part * MAX_QUADS * 4..][..quads.len() * 4];
                match precision {
                    Precision::Coarse => widen(None, line(0), wide),
                    Precision::Fine => widen(Some(line(0)), line(1), wide),
                }
            }
            match group.len() / lines_per_row / depth {
                1 => add_products::<1>(&rows, quads, precision, sums),
                2 => add_products::<2>(&rows, quads, precision, sums),
                _ => add_products::<ROWS>(&rows, quads, precision, sums),
            }
        }
    }
}

/// Makes each value 256 times its high byte, plus its low byte. Both are signed.
#[target_feature(enable = "avx2")]
#[inline]
fn widen(high: Option<&[i8]>, low: &[i8], [evens, odds]: &mut WideRow) {
    let (evens, _) = evens.as_chunks_mut::<LANES>();
    let (odds, _) = odds.as_chunks_mut::<LANES>();
    let (lows, _) = low.as_chunks::<32>();
    for (index, (low, (even, odd))) in lows.iter().zip(evens.iter_mut().zip(odds)).enumerate() {
        let low: __m256i = bytemuck::cast(*low);
        let high = bytemuck::cast(high.map_or([0; 32], |high| high.as_chunks::<32>().0[index]));
        // Takes the upper byte of each 16 bits.
        let join = |high, low| {
            let high = _mm256_and_si256(high, _mm256_set1_epi16(!0xff));
            bytemuck::cast(_mm256_add_epi16(high, _mm256_srai_epi16::<8>(low)))
        };
        *even = join(_mm256_slli_epi16::<8>(high), _mm256_slli_epi16::<8>(low));
        *odd = join(high, low);
    }
}

/// Adds the products of the first `COUNT` rows to `sums`. A fine row's sum is split over its two
/// lines.
#[target_feature(enable = "avx2")]
#[inline]
fn add_products<const COUNT: usize>(
    rows: &[WideRow; ROWS],
    quads: &[Quads],
    precision: Precision,
    sums: &mut [[i32; PANEL]],
) {
    const BLOCK_COLUMNS: usize = 2 * LANES;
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
        let rows_of_sums = sums.chunks_mut(precision.lines_per_row());
        for (totals, sums) in totals.into_iter().zip(rows_of_sums) {
            let totals: [i32; BLOCK_COLUMNS] = bytemuck::cast(totals);
            let add = |sums: &mut [i32; PANEL], part: fn(i32) -> i32| {
                for (sum, total) in sums[block * BLOCK_COLUMNS..].iter_mut().zip(totals) {
                    *sum += part(total);
                }
            };
            if let [high, low] = sums {
                add(high, |total| total >> 8);
                add(low, |total| total & 0xff);
            } else {
                add(&mut sums[0], |total| total);
            }
        }
    }
}
