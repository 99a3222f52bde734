//! Where the sound is cut into parts, and how two parts are lined up to the sample.

use super::{BLOCK_MILLIS, SAMPLES_PER_MILLI};
use std::collections::VecDeque;
use video_mcp_core::Millis;

/// ffmpeg lets its samples stray this far from the timestamps before it corrects them.
pub const MAX_LAG_SAMPLES: usize = 100 * SAMPLES_PER_MILLI;
/// The power of the difference that still counts as the same sound, as a share of the sound's. It
/// is 2 for unrelated sound. It is seldom 0 for AAC, whose decoder makes up some noise at random.
const MAX_DIFFERENCE: f32 = 0.5;
/// Added to that share at the largest lag, so that a steady tone fits where its timestamps say.
const LAG_PENALTY: f32 = 1e-3;
/// A mean power below this, which is -100 dB, is digital silence.
const SILENCE_POWER: f32 = 1e-10;

/// The blocks at which a part ends and the next begins. The parts are equal, and even in number,
/// so that two decoders end together.
pub fn plan(length: Millis, longest: Millis) -> VecDeque<usize> {
    if length <= longest {
        return VecDeque::new();
    }
    let parts = length.0.div_ceil(longest.0).next_multiple_of(2);
    let block_of = |part: u64| (length.0 / parts * part / BLOCK_MILLIS) as usize;
    (1..parts)
        .map(block_of)
        .filter(|&block| block > 0)
        .collect()
}

#[derive(Debug, PartialEq)]
pub enum Fit {
    /// The block starts at this sample of the other part's sound.
    At(usize),
    /// Silence fits anywhere, so it proves nothing.
    Unknown,
    Nowhere,
}

/// Finds `block` in `around`, which has [`MAX_LAG_SAMPLES`] more on each side of where the block
/// should be.
pub fn fit(block: &[f32], around: &[f32], channels: usize) -> Fit {
    if around.len() < block.len() + 2 * MAX_LAG_SAMPLES * channels {
        return Fit::Nowhere;
    }
    let energy: f32 = block.iter().map(|sample| sample * sample).sum();
    if energy < SILENCE_POWER * block.len() as f32 {
        return Fit::Unknown;
    }
    let (mut best, mut least) = (Fit::Nowhere, MAX_DIFFERENCE * energy);
    for lag in 0..=MAX_LAG_SAMPLES {
        let penalty = LAG_PENALTY * energy * lag as f32 / MAX_LAG_SAMPLES as f32;
        for offset in [MAX_LAG_SAMPLES + lag, MAX_LAG_SAMPLES - lag] {
            let other = &around[offset * channels..];
            if let Some(difference) = difference_below(least - penalty, block, other) {
                (best, least) = (Fit::At(offset), difference + penalty);
            }
        }
    }
    best
}

/// The energy of the difference, unless it reaches `bound`. Most lags reach it within a few samples.
fn difference_below(bound: f32, one: &[f32], other: &[f32]) -> Option<f32> {
    const LANES: usize = 16;
    const STEP: usize = 16 * LANES;
    let mut total = 0.0;
    for (one, other) in one.chunks(STEP).zip(other.chunks(STEP)) {
        // Separate sums let the compiler use vectors.
        let mut sums = [0.0; LANES];
        for (one, other) in one
            .as_chunks::<LANES>()
            .0
            .iter()
            .zip(other.as_chunks::<LANES>().0)
        {
            for ((sum, one), other) in sums.iter_mut().zip(one).zip(other) {
                *sum += (one - other) * (one - other);
            }
        }
        total += sums.iter().sum::<f32>();
        if total >= bound {
            return None;
        }
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const BLOCK: usize = 1024;
    const AROUND: usize = BLOCK + 2 * MAX_LAG_SAMPLES;

    fn noise(samples: usize) -> impl Strategy<Value = Vec<f32>> {
        prop::collection::vec(-1.0f32..1.0, samples)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn a_block_is_found_to_the_sample_and_other_sound_is_not(
            around in noise(2 * AROUND),
            other in noise(2 * BLOCK),
            channels in 1..=2usize,
            offset in 0..=2 * MAX_LAG_SAMPLES,
        ) {
            let other = &other[..BLOCK * channels];
            let same = around[offset * channels..].iter().zip(other);
            let same: Vec<f32> = same.map(|(sample, hiss)| sample + hiss / 5.0).collect();
            prop_assert_eq!(fit(&same, &around, channels), Fit::At(offset));
            prop_assert_eq!(fit(other, &around, channels), Fit::Nowhere);
        }

        #[test]
        fn parts_are_even_in_number_and_none_is_too_long(length in 600_001..90_000_000u64) {
            let mut edges = vec![0];
            let seams = plan(Millis(length), Millis(600_000));
            edges.extend(seams.iter().map(|&block| block as u64 * BLOCK_MILLIS));
            prop_assert_eq!(edges.len() % 2, 0);
            edges.push(length);
            for pair in edges.windows(2) {
                prop_assert!((298_000..=602_100).contains(&(pair[1] - pair[0])));
            }
        }
    }

    #[test]
    fn a_tone_fits_by_its_timestamps_and_silence_proves_nothing() {
        let tone: Vec<f32> = (0..AROUND).map(|at| (at % 40) as f32 - 20.0).collect();
        let block = &tone[MAX_LAG_SAMPLES + 3..][..BLOCK];
        assert_eq!(fit(block, &tone, 1), Fit::At(MAX_LAG_SAMPLES + 3));
        assert_eq!(fit(block, &tone[1..], 1), Fit::Nowhere);
        assert_eq!(fit(&[0.0; BLOCK], &[0.0; AROUND], 1), Fit::Unknown);
    }
}
