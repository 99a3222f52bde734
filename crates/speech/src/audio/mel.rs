//! The power of sound in bands of the mel scale, from which each model makes its features.

use super::SAMPLE_RATE;
use parking_lot::Mutex;
use realfft::num_complex::Complex;
use realfft::{RealFftPlanner, RealToComplex};
use std::sync::{Arc, LazyLock};

/// A frame every 10 ms.
pub const HOP_SAMPLES: usize = 160;

/// How the bands are spaced.
#[derive(Clone, Copy)]
pub enum MelScale {
    /// From 0 to 8 kHz.
    Slaney,
    /// From 20 Hz to 8 kHz.
    Kaldi,
}

/// For each frame that fits in `samples`, a row of `bins` powers. A frame is as long as `taper`, by
/// which it is multiplied.
pub fn mel_powers(samples: &[f32], taper: &[f32], scale: MelScale, bins: usize) -> Vec<f32> {
    static PLANNER: LazyLock<Mutex<RealFftPlanner<f32>>> = LazyLock::new(Mutex::default);
    let fft: Arc<dyn RealToComplex<f32>> = PLANNER.lock().plan_fft_forward(taper.len());
    let filters = (0..bins).map(|index| MelFilter::new(scale, index, bins, taper.len()));
    let filters: Vec<MelFilter> = filters.collect();
    let mut frame = fft.make_input_vec();
    let mut spectrum = fft.make_output_vec();
    let mut scratch = fft.make_scratch_vec();
    let mut powers = Vec::with_capacity(samples.len() / HOP_SAMPLES * bins);
    for sound in samples.windows(taper.len()).step_by(HOP_SAMPLES) {
        for ((out, sample), weight) in frame.iter_mut().zip(sound).zip(taper) {
            *out = sample * weight;
        }
        fft.process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
            .expect("the plan made these buffers");
        powers.extend(filters.iter().map(|filter| filter.power(&spectrum)));
    }
    powers
}

/// A triangular filter.
struct MelFilter {
    first_fft_bin: usize,
    weights: Vec<f32>,
}

impl MelFilter {
    fn new(scale: MelScale, index: usize, count: usize, fft_size: usize) -> Self {
        let hertz_per_bin = SAMPLE_RATE as f64 / fft_size as f64;
        let [low, peak, high] =
            [index, index + 1, index + 2].map(|edge| scale.hertz(edge as f64 / (count + 1) as f64));
        let weight = |bin: usize| {
            let hertz = bin as f64 * hertz_per_bin;
            let rising = (hertz - low) / (peak - low);
            let falling = (high - hertz) / (high - peak);
            // Every triangle has the same area.
            (rising.min(falling).max(0.0) * 2.0 / (high - low)) as f32
        };
        let first_fft_bin = (low / hertz_per_bin).ceil() as usize;
        let last_fft_bin = (high / hertz_per_bin) as usize;
        Self {
            first_fft_bin,
            weights: (first_fft_bin..=last_fft_bin).map(weight).collect(),
        }
    }

    fn power(&self, spectrum: &[Complex<f32>]) -> f32 {
        let weighted = self.weights.iter().zip(&spectrum[self.first_fft_bin..]);
        weighted.map(|(weight, bin)| weight * bin.norm_sqr()).sum()
    }
}

impl MelScale {
    /// The frequency that lies this share of the way up the scale.
    fn hertz(self, share: f64) -> f64 {
        const TOP_HERTZ: f64 = SAMPLE_RATE as f64 / 2.0;
        match self {
            Self::Slaney => {
                // It is linear up to this knee. Above it, every 27 mels multiply the frequency by 6.4.
                const KNEE_HERTZ: f64 = 1000.0;
                const KNEE_MELS: f64 = 15.0;
                let log_step = 6.4f64.ln() / 27.0;
                let mels = share * (KNEE_MELS + (TOP_HERTZ / KNEE_HERTZ).ln() / log_step);
                if mels < KNEE_MELS {
                    mels * KNEE_HERTZ / KNEE_MELS
                } else {
                    KNEE_HERTZ * ((mels - KNEE_MELS) * log_step).exp()
                }
            }
            Self::Kaldi => {
                // It is the logarithm of the frequency plus this.
                const OFFSET_HERTZ: f64 = 700.0;
                let (bottom, top) = (OFFSET_HERTZ + 20.0, OFFSET_HERTZ + TOP_HERTZ);
                bottom * (top / bottom).powf(share) - OFFSET_HERTZ
            }
        }
    }
}
