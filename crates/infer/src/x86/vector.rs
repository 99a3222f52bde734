//! Loops over floats, written so that the compiler vectorises them for whichever CPU runs them.

use rten_simd::{Isa, SimdOp};

const LANES: usize = 16;

/// Compiles `work` once for each vector width, and runs the widest that the CPU has. Whatever it
/// calls must be inlined into it.
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    struct Widest<F>(F);

    impl<T, F: FnOnce() -> T> SimdOp for Widest<F> {
        type Output = T;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Widest(work).dispatch()
}

/// Floats may not be reordered behind our back, so the lanes are spelt out.
#[inline(always)]
pub fn reduce(
    values: &[f32],
    start: f32,
    map: impl Fn(f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (blocks, rest) = values.as_chunks::<{ 4 * LANES }>();
    let mut lanes = [start; 4 * LANES];
    for block in blocks {
        for lane in 0..4 * LANES {
            lanes[lane] = join(lanes[lane], map(block[lane]));
        }
    }
    let mut total = fold_lanes(lanes, &join);
    for &value in rest {
        total = join(total, map(value));
    }
    total
}

#[inline(always)]
fn fold_lanes(mut lanes: [f32; 4 * LANES], join: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [32, 16, 8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

#[inline(always)]
pub fn greater(one: f32, other: f32) -> f32 {
    if other > one { other } else { one }
}

#[inline(always)]
pub fn dot(one: &[f32; 4 * LANES], other: &[f32; 4 * LANES]) -> f32 {
    let mut products = *one;
    for lane in 0..4 * LANES {
        products[lane] *= other[lane];
    }
    fold_lanes(products, |a, b| a + b)
}

/// Adding this leaves a small float's nearest integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

#[inline(always)]
pub fn round(value: f32) -> i32 {
    (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// Replaces each value with e to its distance below the greatest, to four digits. Returns the
/// greatest, and the sum.
pub fn exponentiate(values: &mut [f32]) -> (f32, f32) {
    widest(
        #[inline(always)]
        || {
            let greatest = reduce(values, f32::MIN, |value| value, greater);
            for value in values.iter_mut() {
                let power = greater(-60.0, (*value - greatest) * std::f32::consts::LOG2_E);
                let shifted = power + ROUNDER;
                let part = power - (shifted - ROUNDER);
                let near_one = part.mul_add(
                    part.mul_add(part.mul_add(0.055_008_93, 0.242_210_98), 0.693_282_9),
                    1.0,
                );
                *value = f32::from_bits(near_one.to_bits().wrapping_add(shifted.to_bits() << 23));
            }
            (greatest, reduce(values, 0.0, |value| value, |a, b| a + b))
        },
    )
}

pub fn add(sums: &mut [f32], more: &[f32]) {
    widest(
        #[inline(always)]
        || {
            for (sum, more) in sums.iter_mut().zip(more) {
                *sum += more;
            }
        },
    );
}

pub struct LayerNorm {
    pub gain: Vec<f32>,
    pub shift: Vec<f32>,
}

impl LayerNorm {
    pub fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let (mut out, width) = (rows.to_vec(), self.gain.len());
        widest(
            #[inline(always)]
            || {
                for row in out.chunks_mut(width) {
                    let mean = reduce(row, 0.0, |value| value, |a, b| a + b) / width as f32;
                    let variance = reduce(
                        row,
                        0.0,
                        |value| (value - mean) * (value - mean),
                        |a, b| a + b,
                    ) / width as f32;
                    let scale = 1.0 / (variance + 1e-5).sqrt();
                    for ((value, gain), shift) in row.iter_mut().zip(&self.gain).zip(&self.shift) {
                        *value = ((*value - mean) * scale).mul_add(*gain, *shift);
                    }
                }
            },
        );
        out
    }
}
