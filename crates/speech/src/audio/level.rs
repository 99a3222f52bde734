//! Makes badly recorded sound audible.

use super::FRAME_SAMPLES;

/// The channels are compared at every so many samples, which is enough to find their phase.
const PHASE_STRIDE: usize = 7;
/// Channels are in opposite phase if their difference has this many times the power of their sum.
const OPPOSITE_PHASE_RATIO: f32 = 4.0;

/// A recording whose loud frames have a lower RMS level than this is lifted.
const QUIET_LEVEL: f32 = 0.02;
const ORDINARY_LEVEL: f32 = 0.1;
const MAX_GAIN: f32 = 1000.0;
/// Which frame counts as loud. The very loudest may be a click.
const LOUD_PERCENTILE: usize = 99;

/// Appends the block as mono. Channels that cancel each other are subtracted instead of added.
pub fn mix_down(block: &[f32], channels: usize, mono: &mut Vec<f32>) {
    if channels == 1 {
        return mono.extend_from_slice(block);
    }
    let (pairs, _) = block.as_chunks::<2>();
    let mut sum_power = 0.0;
    let mut difference_power = 0.0;
    for [left, right] in pairs.iter().step_by(PHASE_STRIDE) {
        sum_power += (left + right) * (left + right);
        difference_power += (left - right) * (left - right);
    }
    let is_opposite = difference_power > OPPOSITE_PHASE_RATIO * sum_power;
    let sign = if is_opposite { -1.0 } else { 1.0 };
    let mix = |[left, right]: &[f32; 2]| (left + sign * right) / 2.0;
    mono.extend(pairs.iter().map(mix));
}

/// The factor that lifts a quiet recording to an ordinary level. It is 1 for any other.
pub fn gain(samples: &[f32]) -> f32 {
    let power = |frame: &[f32]| {
        frame.iter().map(|sample| sample * sample).sum::<f32>() / FRAME_SAMPLES as f32
    };
    let mut powers: Vec<f32> = samples.chunks(FRAME_SAMPLES).map(power).collect();
    if powers.is_empty() {
        return 1.0;
    }
    let rank = powers.len() * LOUD_PERCENTILE / 100;
    let (_, loud_power, _) = powers.select_nth_unstable_by(rank, f32::total_cmp);
    let loud_level = loud_power.sqrt();
    if loud_level < QUIET_LEVEL {
        (ORDINARY_LEVEL / loud_level).min(MAX_GAIN)
    } else {
        1.0
    }
}
