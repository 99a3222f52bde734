//! Makes badly recorded sound audible.

use super::{FRAME_SAMPLES, frames_in};

/// A recording whose loud frames have a lower RMS level than this is lifted.
const QUIET_LEVEL: f32 = 0.02;
const ORDINARY_LEVEL: f32 = 0.1;
const MAX_GAIN: f32 = 1000.0;
/// Which frame counts as loud. The very loudest may be a click.
const LOUD_PERCENTILE: usize = 99;

/// A passage is lifted by itself if all within this reach of it is so much softer than the rest.
const PASSAGE_REACH_FRAMES: usize = frames_in(1200);
const SOFT_PASSAGE_RATIO: f32 = 0.04;

/// What a frame's samples are multiplied by.
pub struct Gains {
    pub for_detector: f32,
    /// A model needs less, and its window is lifted as a whole besides.
    pub for_model: f32,
}

/// The gains for each frame. They also lift a soft speaker who follows a loud one.
pub fn frame_gains(samples: &[f32]) -> Vec<Gains> {
    let overall = gain(samples);
    let levels: Vec<f32> = samples
        .chunks(FRAME_SAMPLES)
        .map(|frame| power(frame).sqrt())
        .collect();
    let soft = (SOFT_PASSAGE_RATIO * greatest(&levels)).min(QUIET_LEVEL);
    let gain_at = |index: usize| {
        let for_detector = match greatest(around(&levels, index, PASSAGE_REACH_FRAMES)) {
            level if level < soft => (ORDINARY_LEVEL / level).min(MAX_GAIN).max(overall),
            _ => overall,
        };
        let for_model = (for_detector / overall * QUIET_LEVEL / ORDINARY_LEVEL).max(1.0);
        Gains {
            for_detector,
            for_model,
        }
    };
    (0..levels.len()).map(gain_at).collect()
}

/// The items within `reach` of the one at `index`.
pub fn around<T>(items: &[T], index: usize, reach: usize) -> &[T] {
    &items[index.saturating_sub(reach)..items.len().min(index + reach + 1)]
}

pub fn greatest(levels: &[f32]) -> f32 {
    levels.iter().copied().fold(0.0, f32::max)
}

pub fn power(frame: &[f32]) -> f32 {
    frame.iter().map(|sample| sample * sample).sum::<f32>() / FRAME_SAMPLES as f32
}

/// The factor that lifts a quiet recording to an ordinary level. It is 1 for any other.
pub fn gain(samples: &[f32]) -> f32 {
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
