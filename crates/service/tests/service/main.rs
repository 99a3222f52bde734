//! The whole service on a real store, with a fake YouTube, a fake recogniser and a paused clock.

mod client;
mod devices;
mod fake_media;
mod fake_recognizer;
mod machine;
mod outages;
mod queueing;
mod recovery;
mod simulation;
mod world;

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run. `PROPTEST_CASES` asks for more.
fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |count| count.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}
