//! The kernel for CPUs without VNNI. They multiply 16 bits as fast as 8, so the two lines of a
//! fine row are joined and cost no more than one.

use super::kernel::{PANEL, Quads, Sums};
use super::matrix::Precision;
use std::arch::x86_64::*;

/// With two vectors of sums each, they fill the registers.
const ROWS: usize = 3;
/// The most quads whose products with 16 bits are sure to fit in 32.
const STEPS: usize = 64;
const LANES: usize = 8;

/// For each quad of a row, its first and third values, and apart from those its second and fourth.
type Halves = [[i32; STEPS]; 2];

#[target_feature(enable = "avx2")]
pub fn multiply(lines: &[i8], precision: Precision, panel: &[Quads], sums: &mut Sums) {
    let (depth, digits) = (panel.len() * 4, precision as usize);
    let mut rows = [[[0; STEPS]; 2]; ROWS];
    for (lines, sums) in lines
        .chunks(ROWS * digits * depth)
        .zip(sums.chunks_mut(ROWS * digits))
    {
        sums.fill([0; PANEL]);
        for (part, quads) in panel.chunks(STEPS).enumerate() {
            for (row, lines) in rows.iter_mut().zip(lines.chunks(digits * depth)) {
                let digit =
                    |index: usize| &lines[index * depth + part * STEPS * 4..][..quads.len() * 4];
                widen((digits == 2).then(|| digit(0)), digit(digits - 1), row);
            }
            match lines.len() / digits / depth {
                1 => add_products::<1>(&rows, quads, precision, sums),
                2 => add_products::<2>(&rows, quads, precision, sums),
                _ => add_products::<ROWS>(&rows, quads, precision, sums),
            }
        }
    }
}

#[target_feature(enable = "avx2")]
#[inline]
fn widen(high: Option<&[i8]>, low: &[i8], [evens, odds]: &mut Halves) {
    let places = evens
        .as_chunks_mut::<LANES>()
        .0
        .iter_mut()
        .zip(odds.as_chunks_mut::<LANES>().0);
    for (index, (low, (even, odd))) in low.as_chunks::<32>().0.iter().zip(places).enumerate() {
        let low: __m256i = bytemuck::cast(*low);
        let high = bytemuck::cast(high.map_or([0; 32], |high| high.as_chunks::<32>().0[index]));
        let join = |high, low| {
            let high = _mm256_and_si256(high, _mm256_set1_epi16(-256));
            bytemuck::cast(_mm256_add_epi16(high, _mm256_srai_epi16::<8>(low)))
        };
        (*even, *odd) = (
            join(_mm256_slli_epi16::<8>(high), _mm256_slli_epi16::<8>(low)),
            join(high, low),
        );
    }
}

#[target_feature(enable = "avx2")]
#[inline]
fn add_products<const COUNT: usize>(
    rows: &[Halves; ROWS],
    quads: &[Quads],
    precision: Precision,
    sums: &mut [[i32; PANEL]],
) {
    for block in 0..PANEL / (2 * LANES) {
        let mut totals = [[_mm256_setzero_si256(); 2]; COUNT];
        for (step, quads) in (0..STEPS).zip(quads) {
            let columns: [__m256i; 2] =
                bytemuck::cast(quads.0.as_chunks::<{ 2 * LANES }>().0[block]);
            let halves = [
                [
                    _mm256_and_si256(columns[0], _mm256_set1_epi16(255)),
                    _mm256_and_si256(columns[1], _mm256_set1_epi16(255)),
                ],
                [
                    _mm256_srli_epi16::<8>(columns[0]),
                    _mm256_srli_epi16::<8>(columns[1]),
                ],
            ];
            for (half, columns) in halves.into_iter().enumerate() {
                for (totals, row) in totals.iter_mut().zip(rows) {
                    let values = _mm256_set1_epi32(row[half][step]);
                    for (total, columns) in totals.iter_mut().zip(columns) {
                        *total = _mm256_add_epi32(*total, _mm256_madd_epi16(columns, values));
                    }
                }
            }
        }
        for (totals, sums) in totals.into_iter().zip(sums.chunks_mut(precision as usize)) {
            let totals: [i32; 2 * LANES] = bytemuck::cast(totals);
            let add = |sums: &mut [i32; PANEL], digit: fn(i32) -> i32| {
                for (sum, total) in sums[block * 2 * LANES..].iter_mut().zip(totals) {
                    *sum += digit(total);
                }
            };
            if let [high, low] = sums {
                add(high, |total| total >> 8);
                add(low, |total| total & 255);
            } else {
                add(&mut sums[0], |total| total);
            }
        }
    }
}
