//! The expected figures are from faster-whisper 1.2.1's feature extractor.

use std::f64::consts::TAU;
use video_mcp_whisper::mel::{MEL_FRAMES, Mel};

/// Two seconds of a rising tone over a steady one.
fn chirp() -> Vec<f32> {
    let sample = |index: u32| {
        let time = f64::from(index) / 16_000.0;
        let rising = 0.4 * (TAU * (200.0 + 1500.0 * time) * time).sin();
        (rising + 0.05 * (TAU * 3100.0 * time).sin()) as f32
    };
    (0..32_000).map(sample).collect()
}

/// Each point is a bin, a frame, and the value there.
fn assert_matches(bins: usize, expected_sum: f64, points: [(usize, usize, f32); 6]) {
    let mel = Mel::new(&chirp(), 1.0, bins);
    assert_eq!(mel.filled_frames, 200);
    let sum: f64 = mel.values.iter().copied().map(f64::from).sum();
    assert!((sum - expected_sum).abs() < 1.0, "{sum}");
    for (bin, frame, expected) in points {
        let found = mel.values[bin * MEL_FRAMES + frame];
        assert!((found - expected).abs() < 2e-4, "bin {bin}, frame {frame}");
    }
}

#[test]
fn the_mel_of_80_bins_matches_the_reference() {
    let points = [
        (0, 0, 1.1188),
        (20, 20, 1.3529),
        (66, 150, 1.2624),
        (79, 199, -0.03),
        (30, 200, 0.1404),
        (10, 2999, -0.6015),
    ];
    assert_matches(80, -141_475.69, points);
}

#[test]
fn the_mel_of_128_bins_matches_the_reference() {
    let points = [
        (0, 0, 1.0431),
        (32, 20, 1.2405),
        (106, 150, 1.3067),
        (127, 199, -0.0344),
        (30, 200, 0.1603),
        (10, 2999, -0.5524),
    ];
    assert_matches(128, -208_231.82, points);
}
