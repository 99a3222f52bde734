mod caption_formats;
mod captions;
mod cues;
mod edit;
mod frames;
mod languages;
mod links;
mod speakers;
mod text;
mod watch;

/// Quick, and the same on every run.
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
