//! A fixed rotation of both sides of a product, which leaves the product as it was.
//!
//! A network's activations have a few values that are far above the rest, and those would take all
//! of int8's range. The rotation shares each value out over the whole row. It flips signs at
//! random, and then takes a Hadamard transform across whole vectors, so it needs no shuffles.

use super::PANEL;

const LANES: usize = 8;
/// Each pass shares a value out over four.
const MAX_PASSES: u32 = 3;
/// Each panel of a row starts at its own one of this many places in the signs.
const SIGN_STARTS: usize = 251;
static SIGNS: [f32; SIGN_STARTS + PANEL] = signs();

const fn signs<const COUNT: usize>() -> [f32; COUNT] {
    let (mut signs, mut index, mut state) = ([1.0; COUNT], 0, 1u32);
    while index < COUNT {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        if state >> 31 == 1 {
            signs[index] = -1.0;
        }
        index += 1;
    }
    signs
}

/// `row` is a whole number of panels.
#[inline(always)]
pub fn rotate(row: &mut [f32]) {
    flip_signs(row);
    hadamard(row);
}

#[inline(always)]
pub fn rotate_back(row: &mut [f32]) {
    hadamard(row);
    flip_signs(row);
}

#[inline(always)]
fn passes(row: &[f32]) -> u32 {
    ((row.len() / LANES).trailing_zeros() / 2).min(MAX_PASSES)
}

/// Also shrinks the row by as much as the transform stretches it.
#[inline(always)]
fn flip_signs(row: &mut [f32]) {
    let shrink = 1.0 / (1 << passes(row)) as f32;
    for (index, panel) in row.as_chunks_mut::<PANEL>().0.iter_mut().enumerate() {
        let signs = &SIGNS[index * 37 % SIGN_STARTS..][..PANEL];
        for lane in 0..PANEL {
            panel[lane] *= signs[lane] * shrink;
        }
    }
}

#[inline(always)]
fn hadamard(row: &mut [f32]) {
    for pass in 0..passes(row) {
        let (vectors, _) = row.as_chunks_mut::<LANES>();
        let quarter = vectors.len() >> (2 * pass + 2);
        for part in vectors.chunks_exact_mut(4 * quarter) {
            let (first_half, second_half) = part.split_at_mut(2 * quarter);
            let (a, b) = first_half.split_at_mut(quarter);
            let (c, d) = second_half.split_at_mut(quarter);
            let (a, b) = (a.as_flattened_mut(), b.as_flattened_mut());
            butterflies(a, b, c.as_flattened_mut(), d.as_flattened_mut());
        }
    }
}

#[inline(always)]
fn butterflies(a: &mut [f32], b: &mut [f32], c: &mut [f32], d: &mut [f32]) {
    for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
        let (sums, differences) = ((*a + *b, *c + *d), (*a - *b, *c - *d));
        (*a, *c) = (sums.0 + sums.1, sums.0 - sums.1);
        (*b, *d) = (differences.0 + differences.1, differences.0 - differences.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{dot, greatest_difference, noise};

    #[test]
    fn it_keeps_products_and_can_be_undone() {
        for panels in [1, 2, 6, 10, 12, 16, 80] {
            let (one, other) = (noise(panels * PANEL, 3), noise(panels * PANEL, 8));
            let (mut turned, mut turned_other) = (one.clone(), other.clone());
            rotate(&mut turned);
            rotate(&mut turned_other);
            assert!((dot(&turned, &turned_other) - dot(&one, &other)).abs() < 1e-2);
            rotate_back(&mut turned);
            assert!(greatest_difference(&turned, &one) < 1e-5);
        }
    }

    #[test]
    fn it_levels_an_outlier_and_does_not_heap_up_a_mean() {
        let mut row = vec![1.0; 1024];
        row[77] = 80.0;
        rotate(&mut row);
        assert!(row.iter().all(|value| value.abs() < 15.0));
    }
}
