//! Whisper's log-mel spectrogram.

use crate::engine::MEL_FRAMES_PER_STEP;
use std::f32::consts::TAU;
use video_mcp_speech::audio::{HOP_SAMPLES, MelScale, mel_powers};

/// The encoder always takes this many frames, which is 30 s.
pub const MEL_FRAMES: usize = 3000;
const FFT_SIZE: usize = 400;
const MIN_POWER: f32 = 1e-10;
/// Powers of ten below the loudest value that are kept, which is 80 dB.
const DYNAMIC_RANGE: f32 = 8.0;

/// The encoder's input for one window.
pub struct Mel {
    pub bins: usize,
    /// `bins` rows of [`MEL_FRAMES`] values.
    pub values: Vec<f32>,
    /// How many of the frames hold sound and not padding.
    pub filled_frames: usize,
    /// An engine may leave out the padding.
    pub may_be_cut_short: bool,
}

impl Mel {
    /// The spectrogram of the first 30 s of `samples`, each multiplied by `gain`. Shorter sound is
    /// padded with silence.
    pub fn new(samples: &[f32], gain: f32, bins: usize) -> Self {
        let hann: Vec<f32> = (0..FFT_SIZE)
            .map(|i| gain * 0.5 * (1.0 - (TAU * i as f32 / FFT_SIZE as f32).cos()))
            .collect();
        let mut values = vec![MIN_POWER.log10(); bins * MEL_FRAMES];
        let powers = mel_powers(&padded(samples), &hann, MelScale::Slaney, bins);
        for (column, frame) in powers.chunks(bins).take(MEL_FRAMES).enumerate() {
            for (row, power) in frame.iter().enumerate() {
                values[row * MEL_FRAMES + column] = power.max(MIN_POWER).log10();
            }
        }
        normalize(&mut values);
        Self {
            bins,
            values,
            filled_frames: (samples.len() / HOP_SAMPLES).min(MEL_FRAMES),
            may_be_cut_short: false,
        }
    }

    /// How many of the encoder's steps hold sound and not padding. It is at least one.
    pub fn filled_steps(&self) -> usize {
        (self.filled_frames / MEL_FRAMES_PER_STEP).max(1)
    }
}

/// Frames are centred on their time, so the start is mirrored. Silence follows the end.
fn padded(samples: &[f32]) -> Vec<f32> {
    let mirrored = (1..=FFT_SIZE / 2).rev();
    mirrored
        .map(|index| samples.get(index).copied().unwrap_or(0.0))
        .chain(samples.iter().copied())
        .chain([0.0; FFT_SIZE])
        .collect()
}

/// Clips the quietest values, and scales all to about -1 to 1, as in Whisper's training.
fn normalize(log_powers: &mut [f32]) {
    let lowest = log_powers.iter().copied().fold(f32::MIN, f32::max) - DYNAMIC_RANGE;
    for value in log_powers {
        *value = (value.max(lowest) + 4.0) / 4.0;
    }
}
