mod convert;
mod decoding;
mod fake_engine;
mod fake_model;
mod mel;
mod models;

use proptest::test_runner::{Config, RngSeed};

/// Quick, and the same on every run.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
