//! Whisper's log-mel spectrogram.

use realfft::num_complex::Complex;
use realfft::{RealFftPlanner, RealToComplex};
use std::f32::consts::TAU;
use std::sync::{Arc, LazyLock};
use video_mcp_speech::audio::SAMPLE_RATE;

/// The encoder always takes this many frames, which is 30 s.
pub const MEL_FRAMES: usize = 3000;
const HOP_SAMPLES: usize = 160;
const FFT_SIZE: usize = 400;
const MIN_POWER: f32 = 1e-10;
/// Powers of ten below the loudest value that are kept, which is 80 dB.
const DYNAMIC_RANGE: f32 = 8.0;

static FFT: LazyLock<Arc<dyn RealToComplex<f32>>> =
    LazyLock::new(|| RealFftPlanner::new().plan_fft_forward(FFT_SIZE));

/// The encoder's input for one window.
pub struct Mel {
    pub bins: usize,
    /// `bins` rows of [`MEL_FRAMES`] values.
    pub values: Vec<f32>,
    /// How many of the frames hold sound and not padding.
    pub filled_frames: usize,
}

impl Mel {
    /// The spectrogram of the first 30 s of `samples`, each multiplied by `gain`. Shorter sound is
    /// padded with silence.
    pub fn new(samples: &[f32], gain: f32, bins: usize) -> Self {
        let filters: Vec<MelFilter> = (0..bins).map(|index| MelFilter::new(index, bins)).collect();
        let hann: Vec<f32> = (0..FFT_SIZE)
            .map(|i| gain * 0.5 * (1.0 - (TAU * i as f32 / FFT_SIZE as f32).cos()))
            .collect();
        let mut frame = FFT.make_input_vec();
        let mut spectrum = FFT.make_output_vec();
        let mut scratch = FFT.make_scratch_vec();
        let mut values = vec![MIN_POWER.log10(); bins * MEL_FRAMES];
        let padded = padded(samples);
        let frames = padded.windows(FFT_SIZE).step_by(HOP_SAMPLES);
        for (column, sound) in frames.take(MEL_FRAMES).enumerate() {
            for ((out, sample), weight) in frame.iter_mut().zip(sound).zip(&hann) {
                *out = sample * weight;
            }
            FFT.process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan made these buffers");
            for (row, filter) in filters.iter().enumerate() {
                values[row * MEL_FRAMES + column] = filter.power(&spectrum).max(MIN_POWER).log10();
            }
        }
        normalize(&mut values);
        Self {
            bins,
            values,
            filled_frames: (samples.len() / HOP_SAMPLES).min(MEL_FRAMES),
        }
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

/// One of Slaney's triangular filters, which together cover 0 to 8 kHz.
struct MelFilter {
    first_fft_bin: usize,
    weights: Vec<f32>,
}

impl MelFilter {
    fn new(index: usize, count: usize) -> Self {
        const HERTZ_PER_BIN: f64 = SAMPLE_RATE as f64 / FFT_SIZE as f64;
        let [low, peak, high] = [index, index + 1, index + 2].map(|edge| edge_hertz(edge, count));
        let weight = |bin: usize| {
            let hertz = bin as f64 * HERTZ_PER_BIN;
            let rising = (hertz - low) / (peak - low);
            let falling = (high - hertz) / (high - peak);
            // Every triangle has the same area.
            (rising.min(falling).max(0.0) * 2.0 / (high - low)) as f32
        };
        let first_fft_bin = (low / HERTZ_PER_BIN).ceil() as usize;
        let last_fft_bin = (high / HERTZ_PER_BIN) as usize;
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

/// The frequency of one of the edges of `count` filters, which lie evenly on Slaney's mel scale.
fn edge_hertz(edge: usize, count: usize) -> f64 {
    // The scale is linear up to this knee. Above it, every 27 mels multiply the frequency by 6.4.
    const KNEE_HERTZ: f64 = 1000.0;
    const KNEE_MELS: f64 = 15.0;
    const TOP_HERTZ: f64 = SAMPLE_RATE as f64 / 2.0;
    let log_step = 6.4f64.ln() / 27.0;
    let top_mels = KNEE_MELS + (TOP_HERTZ / KNEE_HERTZ).ln() / log_step;
    let mels = top_mels * edge as f64 / (count + 1) as f64;
    if mels < KNEE_MELS {
        mels * KNEE_HERTZ / KNEE_MELS
    } else {
        KNEE_HERTZ * ((mels - KNEE_MELS) * log_step).exp()
    }
}
