use proptest::prelude::*;
use std::f64::consts::TAU;
use video_mcp_core::Millis;
use video_mcp_infer::audio::{FRAME, MEL_FRAMES, Mel, Packer};

/// The expected figures are from faster-whisper 1.2.1's feature extractor.
#[test]
fn the_mel_matches_the_reference() {
    let chirp = |t: f64| {
        (0.4 * (TAU * (200.0 + 1500.0 * t) * t).sin() + 0.05 * (TAU * 3100.0 * t).sin()) as f32
    };
    let samples: Vec<f32> = (0..32_000)
        .map(|index| chirp(f64::from(index) / 16_000.0))
        .collect();
    for (bins, sum, points) in [
        (
            80,
            -141_475.69,
            [
                (0, 0, 1.1188),
                (20, 20, 1.3529),
                (66, 150, 1.2624),
                (79, 199, -0.03),
                (30, 200, 0.1404),
                (10, 2999, -0.6015),
            ],
        ),
        (
            128,
            -208_231.82,
            [
                (0, 0, 1.0431),
                (32, 20, 1.2405),
                (106, 150, 1.3067),
                (127, 199, -0.0344),
                (30, 200, 0.1603),
                (10, 2999, -0.5524),
            ],
        ),
    ] {
        let mel = Mel::new(&samples, 1.0, bins);
        assert!(
            (mel.values
                .iter()
                .map(|&value| f64::from(value))
                .sum::<f64>()
                - sum)
                .abs()
                < 1.0
        );
        for (bin, frame, expected) in points {
            assert!(
                (mel.values[bin * MEL_FRAMES + frame] - expected).abs() < 2e-4,
                "bin {bin} of {bins}, frame {frame}"
            );
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(32))]

    #[test]
    fn windows_hold_all_speech_once_and_are_full(stretches in prop::collection::vec((3..1200usize, 1..200usize), 1..12), block in 1..700usize) {
        let probabilities: Vec<f32> = stretches.iter().flat_map(|&(speech, pause)| [vec![0.9; speech], vec![0.0; pause]].concat()).collect();
        let mut packer = Packer::new(Millis(5000));
        let mut windows: Vec<_> = probabilities.chunks(block).flat_map(|block| packer.push(&vec![0.1; block.len() * FRAME], block)).collect();
        windows.extend(packer.finish());
        let kept: Vec<usize> = windows.iter().flat_map(|window| (0..window.frame_count()).map(|frame| (window.time_of(frame).0 - 5000) as usize / 32)).collect();
        prop_assert!(kept.windows(2).all(|pair| pair[0] < pair[1]));
        prop_assert_eq!(kept.iter().filter(|&&frame| probabilities[frame] > 0.5).count(), stretches.iter().map(|(speech, _)| speech).sum::<usize>());
        prop_assert!(windows.iter().all(|window| window.frame_count() * FRAME <= 30 * 16_000));
        prop_assert!(windows[..windows.len() - 1].iter().all(|window| window.frame_count() * FRAME >= 20 * 16_000));
    }
}
