//! Makes badly recorded sound audible.

use super::FRAME;

/// Appends the block as mono. Channels that cancel each other are subtracted instead of added.
pub fn mix_down(block: &[f32], channels: usize, mono: &mut Vec<f32>) {
    if channels == 1 {
        return mono.extend_from_slice(block);
    }
    let pairs = block.as_chunks::<2>().0;
    let (mut sum, mut difference) = (0.0, 0.0);
    for [left, right] in pairs.iter().step_by(7) {
        sum += (left + right) * (left + right);
        difference += (left - right) * (left - right);
    }
    let sign = if difference > 4.0 * sum { -1.0 } else { 1.0 };
    mono.extend(
        pairs
            .iter()
            .map(|[left, right]| (left + sign * right) / 2.0),
    );
}

/// The factor that lifts a quiet recording to an ordinary level. Others are left as they are.
pub fn gain(samples: &[f32]) -> f32 {
    const QUIET: f32 = 0.02;
    const ORDINARY: f32 = 0.1;
    const MOST: f32 = 1000.0;
    let power =
        |frame: &[f32]| frame.iter().map(|sample| sample * sample).sum::<f32>() / FRAME as f32;
    let mut powers: Vec<f32> = samples.chunks(FRAME).map(power).collect();
    if powers.is_empty() {
        return 1.0;
    }
    // Not the very loudest frame, which may be a click.
    let rank = powers.len() * 99 / 100;
    let loud = powers.select_nth_unstable_by(rank, f32::total_cmp).1.sqrt();
    if loud < QUIET {
        (ORDINARY / loud).min(MOST)
    } else {
        1.0
    }
}
