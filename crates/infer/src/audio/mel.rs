//! Whisper's log-mel spectrogram.

use realfft::{RealFftPlanner, RealToComplex};
use std::f32::consts::TAU;
use std::sync::{Arc, LazyLock};

pub const MEL_FRAMES: usize = 3000;
const HOP: usize = 160;
const FFT_SIZE: usize = 400;
const FLOOR: f32 = 1e-10;

static FFT: LazyLock<Arc<dyn RealToComplex<f32>>> =
    LazyLock::new(|| RealFftPlanner::new().plan_fft_forward(FFT_SIZE));

pub struct Mel {
    pub bins: usize,
    /// `bins` rows of [`MEL_FRAMES`] values.
    pub values: Vec<f32>,
    /// How many of the frames hold sound and not padding.
    pub filled: usize,
}

impl Mel {
    /// Of up to 30 s of `samples`, each multiplied by `gain`, padded with silence.
    pub fn new(samples: &[f32], gain: f32, bins: usize) -> Self {
        let filters = filters(bins);
        let hann: Vec<f32> = (0..FFT_SIZE)
            .map(|i| gain * 0.5 * (1.0 - (TAU * i as f32 / FFT_SIZE as f32).cos()))
            .collect();
        let (mut frame, mut spectrum, mut scratch) = (
            FFT.make_input_vec(),
            FFT.make_output_vec(),
            FFT.make_scratch_vec(),
        );
        // Frames are centred, so the start is mirrored.
        let mirrored = (1..=FFT_SIZE / 2)
            .rev()
            .map(|i| samples.get(i).copied().unwrap_or(0.0));
        let padded: Vec<f32> = mirrored
            .chain(samples.iter().copied())
            .chain([0.0; FFT_SIZE])
            .collect();
        let mut values = vec![FLOOR.log10(); bins * MEL_FRAMES];
        for (column, sound) in padded
            .windows(FFT_SIZE)
            .step_by(HOP)
            .take(MEL_FRAMES)
            .enumerate()
        {
            for ((out, sample), weight) in frame.iter_mut().zip(sound).zip(&hann) {
                *out = sample * weight;
            }
            FFT.process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan made these buffers");
            for (row, (first, weights)) in filters.iter().enumerate() {
                let power: f32 = weights
                    .iter()
                    .zip(&spectrum[*first..])
                    .map(|(weight, bin)| weight * bin.norm_sqr())
                    .sum();
                values[row * MEL_FRAMES + column] = power.max(FLOOR).log10();
            }
        }
        let lowest = values.iter().copied().fold(f32::MIN, f32::max) - 8.0;
        for value in &mut values {
            *value = (value.max(lowest) + 4.0) / 4.0;
        }
        Self {
            bins,
            values,
            filled: (samples.len() / HOP).min(MEL_FRAMES),
        }
    }
}

/// Slaney's triangles from 0 to 8 kHz: for each, its first FFT bin and its weights.
fn filters(bins: usize) -> Vec<(usize, Vec<f32>)> {
    const HERTZ_PER_BIN: f64 = 16_000.0 / FFT_SIZE as f64;
    // The scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
    let log_step = 6.4f64.ln() / 27.0;
    let top = 15.0 + 8f64.ln() / log_step;
    let edge = |index: usize| match top * index as f64 / (bins + 1) as f64 {
        mel if mel < 15.0 => mel * 200.0 / 3.0,
        mel => 1000.0 * ((mel - 15.0) * log_step).exp(),
    };
    let triangle = |index: usize| {
        let (low, peak, high) = (edge(index), edge(index + 1), edge(index + 2));
        let (first, last) = (
            (low / HERTZ_PER_BIN).ceil() as usize,
            (high / HERTZ_PER_BIN) as usize,
        );
        let weight = |bin: usize| {
            let hertz = bin as f64 * HERTZ_PER_BIN;
            (((hertz - low) / (peak - low))
                .min((high - hertz) / (high - peak))
                .max(0.0)
                * 2.0
                / (high - low)) as f32
        };
        (first, (first..=last).map(weight).collect())
    };
    (0..bins).map(triangle).collect()
}
