//! Loops over floats, written so that the compiler vectorises them for whichever CPU runs them.

pub use super::isa::with_widest_vectors;

/// Floats that are worked on side by side: four vectors of AVX-512.
pub const BLOCK: usize = 64;
/// Adding this, which is 1.5 times 2 to the 23rd, leaves a small float's nearest integer in the
/// low bits.
const ROUNDER: f32 = 12_582_912.0;
const MANTISSA_BITS: u32 = 23;

/// Maps each value and joins the results. The compiler may not reorder floats, so the lanes are
/// spelt out, and each begins at `start`.
#[inline(always)]
pub fn reduce(
    values: &[f32],
    start: f32,
    map: impl Fn(f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (blocks, rest) = values.as_chunks::<BLOCK>();
    let mut lanes = [start; BLOCK];
    for block in blocks {
        for lane in 0..BLOCK {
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
fn fold_lanes(mut lanes: [f32; BLOCK], join: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [32, 16, 8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// The sum of the values.
#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    reduce(values, 0.0, |value| value, |a, b| a + b)
}

/// Unlike `f32::max` it has no rule for NaN, so it is one instruction.
#[inline(always)]
pub fn greater(one: f32, other: f32) -> f32 {
    if other > one { other } else { one }
}

/// The dot product of two blocks.
#[inline(always)]
pub fn dot(one: &[f32; BLOCK], other: &[f32; BLOCK]) -> f32 {
    let mut products = *one;
    for lane in 0..BLOCK {
        products[lane] *= other[lane];
    }
    fold_lanes(products, |a, b| a + b)
}

/// The nearest integer, for magnitudes under four million. Unlike a cast, it vectorises.
#[inline(always)]
pub fn round(value: f32) -> i32 {
    (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// 2 to a power, to four digits. A power is kept above -60, since a subnormal number is slow.
#[inline(always)]
pub fn exp2(power: f32) -> f32 {
    // A cubic for 2 to the power of x, between -0.5 and 0.5.
    const LINEAR: f32 = 0.693_282_9;
    const SQUARE: f32 = 0.242_210_98;
    const CUBE: f32 = 0.055_008_93;
    let power = greater(-60.0, power);
    let rounded = power + ROUNDER;
    let x = power - (rounded - ROUNDER);
    let near_one = x.mul_add(x.mul_add(x.mul_add(CUBE, SQUARE), LINEAR), 1.0);
    // The whole part of the power goes straight into the float's exponent.
    let exponent = rounded.to_bits() << MANTISSA_BITS;
    f32::from_bits(near_one.to_bits().wrapping_add(exponent))
}

/// A softmax without its last division. Replaces each value with e to the power of its distance
/// below the greatest, and returns their sum.
pub fn exponentiate(values: &mut [f32]) -> f32 {
    with_widest_vectors(
        #[inline(always)]
        || {
            let greatest = reduce(values, f32::MIN, |value| value, greater);
            for value in values.iter_mut() {
                *value = exp2((*value - greatest) * std::f32::consts::LOG2_E);
            }
            sum(values)
        },
    )
}

/// Adds `more` to `sums`, as far as the shorter goes.
pub fn add(sums: &mut [f32], more: &[f32]) {
    with_widest_vectors(
        #[inline(always)]
        || {
            for (sum, more) in sums.iter_mut().zip(more) {
                *sum += more;
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{seeded, softmax};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn exponentiate_gives_the_softmax_to_four_digits(
            scores in prop::collection::vec(-20f32..20.0, 1..300),
            offset in -500f32..500.0,
        ) {
            let mut weights: Vec<f32> = scores.iter().map(|score| score + offset).collect();
            let expected = softmax(&weights);
            let total = exponentiate(&mut weights);
            prop_assert!(weights.contains(&1.0));
            for (weight, expected) in weights.iter().zip(expected) {
                prop_assert!((weight / total / expected - 1.0).abs() < 3e-4);
            }
        }

        #[test]
        fn round_gives_the_nearest_integer(value in -40_000f32..40_000.0) {
            prop_assert_eq!(round(value), value.round_ties_even() as i32);
        }
    }

    #[test]
    fn a_masked_score_becomes_tiny_and_never_wraps_around() {
        let mut weights = [-1e9, 3.0, f32::NEG_INFINITY];
        assert_eq!(exponentiate(&mut weights), 1.0);
        assert_eq!(weights, [2f32.powi(-60), 1.0, 2f32.powi(-60)]);
    }
}
