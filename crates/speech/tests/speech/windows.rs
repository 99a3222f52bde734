//! The front end: from samples to windows.

use futures::{TryStreamExt, stream};
use proptest::prelude::*;
use std::process::{Command, Stdio};
use video_mcp_core::Millis;
use video_mcp_speech::audio::{FRAME_MILLIS, FRAME_SAMPLES, Frame, Packer, SAMPLE_RATE};
use video_mcp_speech::{Window, windows};

const START: Millis = Millis(5000);

/// So many frames of speech, and then so many of silence.
#[derive(Debug)]
struct Stretch {
    speech: usize,
    pause: usize,
}

fn stretches() -> impl Strategy<Value = Vec<Stretch>> {
    let stretch = (3..1200usize, 1..200usize).prop_map(|(speech, pause)| Stretch { speech, pause });
    prop::collection::vec(stretch, 1..12)
}

/// The index in the source of each of a window's frames.
fn source_frames(window: &Window) -> impl Iterator<Item = usize> {
    let index = |frame| ((window.time_of(frame) - START).0 / FRAME_MILLIS) as usize;
    (0..window.frame_count()).map(index)
}

proptest! {
    #![proptest_config(crate::seeded(32))]

    #[test]
    fn windows_hold_all_speech_once_and_are_full(stretches in stretches(), block in 1..700usize) {
        let mut probabilities = Vec::new();
        for stretch in &stretches {
            probabilities.extend(vec![0.9; stretch.speech]);
            probabilities.extend(vec![0.0; stretch.pause]);
        }
        let mut packer = Packer::new(START);
        let mut windows = Vec::new();
        for block in probabilities.chunks(block) {
            windows.extend(packer.push(block.iter().map(|&probability| Frame::new([probability / 9.0; FRAME_SAMPLES], probability))));
        }
        windows.extend(packer.finish());

        let kept: Vec<usize> = windows.iter().flat_map(source_frames).collect();
        prop_assert!(kept.is_sorted_by(|one, next| one < next));
        let kept_speech = kept.iter().filter(|&&frame| probabilities[frame] > 0.5).count();
        let all_speech: usize = stretches.iter().map(|stretch| stretch.speech).sum();
        prop_assert_eq!(kept_speech, all_speech);
        let lengths: Vec<usize> = windows.iter().map(|window| window.samples().len()).collect();
        prop_assert!(lengths.iter().all(|&length| length <= 30 * SAMPLE_RATE));
        prop_assert!(lengths.iter().rev().skip(1).all(|&length| length >= 20 * SAMPLE_RATE));
    }
}

#[test]
fn a_window_of_speech_is_as_long_as_its_samples() {
    let window = Window::of_speech(START, vec![0.0; SAMPLE_RATE]);
    assert_eq!((window.start(), window.end()), (START, Millis(6000)));
    assert_eq!((window.frame_count(), window.speech_frames()), (32, 32));
    let tail = window.part(30..32);
    assert_eq!((tail.start(), tail.end()), (Millis(5960), Millis(6000)));
}

fn speech() -> Vec<f32> {
    let mut voice = Command::new("espeak-ng")
        .args(["--stdout", "Down to the river."])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let decoded = Command::new("ffmpeg")
        .args("-i - -ar 16000 -f f32le -".split(' '))
        .stdin(voice.stdout.take().unwrap())
        .output()
        .unwrap();
    voice.wait().unwrap();
    let (samples, _) = decoded.stdout.as_chunks();
    samples.iter().copied().map(f32::from_le_bytes).collect()
}

#[tokio::test]
async fn the_detector_drops_the_silence_before_speech() {
    let blocks = stream::iter([Ok(vec![0.0; SAMPLE_RATE]), Ok(speech())]);
    let found: Vec<Window> = windows(blocks, 1, START).try_collect().await.unwrap();
    assert_eq!(found.len(), 1);
    // The speech begins at 6 s, and a little is kept before it.
    assert!((Millis(5500)..Millis(6000)).contains(&found[0].start()));
    assert!(found[0].end() > Millis(6800));
}
