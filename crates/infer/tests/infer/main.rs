mod audio;
mod convert;
mod decoding;
mod fake;
#[cfg(target_arch = "x86_64")]
mod kernels;
mod scheduler;

/// Quick, and the same on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
