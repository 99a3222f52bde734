//! Parakeet's log-mel spectrogram.

use std::f32::consts::TAU;
use video_mcp_speech::audio::{HOP_SAMPLES, MelScale, mel_powers};

pub const BINS: usize = 128;
const FFT_SIZE: usize = 512;
const TAPER_SAMPLES: usize = 400;
const PRE_EMPHASIS: f32 = 0.97;
const POWER_FLOOR: f32 = 1.0 / (1 << 24) as f32;
const MIN_DEVIATION: f32 = 1e-5;

/// The encoder's input: a row of [`BINS`] values for each 10 ms. It needs no padding.
pub struct Features(pub Vec<f32>);

impl Features {
    /// Each sample is multiplied by `gain`. Each bin then has a mean of zero and a variance of one.
    pub fn new(samples: &[f32], gain: f32) -> Self {
        let mut taper = [0.0; FFT_SIZE];
        for index in 0..TAPER_SAMPLES {
            let hann = 0.5 * (1.0 - (TAU * index as f32 / (TAPER_SAMPLES - 1) as f32).cos());
            taper[(FFT_SIZE - TAPER_SAMPLES) / 2 + index] = gain * hann;
        }
        let previous = [0.0].iter().chain(samples);
        let emphasised = samples
            .iter()
            .zip(previous)
            .map(|(now, before)| now - PRE_EMPHASIS * before);
        let edge = [0.0; FFT_SIZE / 2];
        let padded: Vec<f32> = edge.into_iter().chain(emphasised).chain(edge).collect();
        let mut values = mel_powers(&padded, &taper, MelScale::Slaney, BINS);
        values.truncate(samples.len() / HOP_SAMPLES * BINS);
        values
            .iter_mut()
            .for_each(|power| *power = (*power + POWER_FLOOR).ln());
        standardize(values.as_chunks_mut().0);
        Self(values)
    }
}

fn standardize(rows: &mut [[f32; BINS]]) {
    let count = rows.len() as f64;
    let (mut sums, mut squares) = ([0.0; BINS], [0.0; BINS]);
    for row in rows.iter() {
        for (bin, &value) in row.iter().enumerate() {
            sums[bin] += f64::from(value);
            squares[bin] += f64::from(value).powi(2);
        }
    }
    let means = sums.map(|sum| (sum / count) as f32);
    let deviations: [f32; BINS] = std::array::from_fn(|bin| {
        let spread = (squares[bin] - sums[bin].powi(2) / count).max(0.0);
        (spread / (count - 1.0).max(1.0)).sqrt() as f32 + MIN_DEVIATION
    });
    for row in rows {
        for bin in 0..BINS {
            row[bin] = (row[bin] - means[bin]) / deviations[bin];
        }
    }
}
