//! What this crate's tests share.

use crate::kernels::Isa;
use proptest::test_runner::{Config, RngSeed};

/// Quick, and the same on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Every kernel that this CPU can run. A test must not pass by looping over none.
pub fn every_isa() -> Vec<Isa> {
    let all: Vec<Isa> = Isa::available().collect();
    assert!(!all.is_empty(), "the int8 tests need AVX2 and FMA");
    all
}

/// Values between -1 and 1 that look random, and are the same for the same seed.
pub fn noise(count: usize, seed: usize) -> Vec<f32> {
    let value = |index: usize| ((index * index + index * seed + seed) as f64).sin() as f32;
    (0..count).map(value).collect()
}

/// The softmax in double precision.
pub fn softmax(scores: &[f32]) -> Vec<f32> {
    let greatest = f64::from(scores.iter().copied().fold(f32::MIN, f32::max));
    let weight = |&score: &f32| (f64::from(score) - greatest).exp();
    let total: f64 = scores.iter().map(weight).sum();
    let share = |score| (weight(score) / total) as f32;
    scores.iter().map(share).collect()
}

/// The greatest difference between two slices of one length, which is not zero.
pub fn greatest_difference(one: &[f32], other: &[f32]) -> f32 {
    assert_eq!(one.len(), other.len());
    let differences = one.iter().zip(other).map(|(a, b)| (a - b).abs());
    differences.max_by(f32::total_cmp).unwrap()
}

pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}
