//! Runs both models on windows of sound.

use crate::campplus::{CamPlusPlus, FRAMES_PER_STATE, MEL_BINS, STATE_WIDTH};
use crate::channels::Levels;
use crate::passages::passages;
use crate::sighting::*;
use std::f32::consts::TAU;
use std::ops::Range;
use video_mcp_core::{Millis, Result};
use video_mcp_onnx::{NamedTensor, OnnxModel, on_one_core};
use video_mcp_speech::audio::{HOP_SAMPLES, MelScale, SAMPLE_RATE, mel_powers};

/// The segmentation model's classes, each with a bit for each of its three speakers who talks.
const CLASSES: [u8; 7] = [0b000, 0b001, 0b010, 0b100, 0b011, 0b101, 0b110];
const LOCAL_SPEAKERS: usize = 3;
/// A voice needs so many frames to be sighted, and so many without overlap to be judged by those alone.
const MIN_FRAMES: usize = 12;
const MIN_ALONE_FRAMES: usize = 30;
/// Each window is brought to this peak, since the features have a floor.
const PEAK: f32 = 0.5;

/// Both models, loaded.
pub struct Listener {
    pub(crate) segmentation: OnnxModel,
    pub(crate) voices: CamPlusPlus,
}

impl Listener {
    /// The voices in each window, which has [`WINDOW_SAMPLES`] for each channel. Blocks.
    pub(crate) fn sightings(&self, windows: &[Vec<&[f32]>]) -> Result<Vec<Vec<Sighting>>> {
        let mut sightings = vec![Vec::new(); windows.len()];
        let levels: Vec<Levels> = windows
            .iter()
            .map(|channels| Levels::of(channels))
            .collect();
        let leaders: Vec<Vec<usize>> = levels.iter().map(Levels::leaders).collect();
        let heard = leaders
            .iter()
            .enumerate()
            .flat_map(|(at, leaders)| leaders.iter().map(move |&channel| (at, channel)));
        let heard: Vec<(usize, usize)> = heard.collect();
        if heard.is_empty() {
            return Ok(sightings);
        }
        let sounds: Vec<f32> = heard
            .iter()
            .flat_map(|&(at, channel)| levelled(windows[at][channel]))
            .collect();
        let input = NamedTensor::new("input_values", &[heard.len(), 1, WINDOW_SAMPLES], &sounds)?;
        let scores = self.segmentation.run::<3>(vec![input], "logits")?;

        let results = sounds
            .chunks(WINDOW_SAMPLES)
            .zip(scores.chunks(WINDOW_FRAMES * CLASSES.len()));
        for ((at, channel), (sound, scores)) in heard.into_iter().zip(results) {
            let mut activities = activities(scores);
            for frame in (0..WINDOW_FRAMES)
                .filter(|&frame| levels[at].is_bleed(channel, &leaders[at], frame))
            {
                activities
                    .iter_mut()
                    .for_each(|activity| activity[frame] = 0);
            }
            let mut features = None;
            for speaker in 0..LOCAL_SPEAKERS {
                let Some(frames) = telling_frames(&activities, speaker) else {
                    continue;
                };
                let features = features.get_or_insert_with(|| log_mel(sound));
                sightings[at].push(Sighting {
                    activity: activities[speaker].clone(),
                    channels: levels[at].loud_channels(channel, &frames),
                    passages: on_one_core(|| self.passages(features, &frames)),
                });
            }
        }
        Ok(sightings)
    }

    /// Judges the voice in these frames, which need not be neighbours.
    fn passages(&self, features: &[f32], frames: &[usize]) -> Vec<Passage> {
        let row_of = |frame: usize| frame * FRAME_SAMPLES / HOP_SAMPLES + 1;
        let (mut joined, mut frame_of_row) = (Vec::new(), Vec::new());
        for &frame in frames {
            joined.extend_from_slice(
                &features[row_of(frame) * MEL_BINS..row_of(frame + 1) * MEL_BINS],
            );
            frame_of_row.resize(joined.len() / MEL_BINS, frame);
        }
        let states = self.voices.states(joined);
        let edge = |state: usize| match frame_of_row.get(state * FRAMES_PER_STATE) {
            _ if state == 0 => 0,
            Some(&frame) => frame.midpoint(frame_of_row[(state - 1) * FRAMES_PER_STATE] + 1),
            None => WINDOW_FRAMES,
        };
        let passage = |own: Range<usize>| Passage {
            frames: edge(own.start)..edge(own.end),
            speech: Millis(
                (own.len() * FRAMES_PER_STATE * HOP_SAMPLES * 1000 / SAMPLE_RATE) as u64,
            ),
            vector: quantized(
                &self
                    .voices
                    .vector(&states[own.start * STATE_WIDTH..own.end * STATE_WIDTH]),
            ),
        };
        passages(&self.voices.contributions(&states))
            .into_iter()
            .map(passage)
            .collect()
    }
}

fn levelled(samples: &[f32]) -> impl Iterator<Item = f32> {
    let mean = samples.iter().sum::<f32>() / samples.len() as f32;
    let peak = samples
        .iter()
        .fold(1e-6, |peak: f32, sample| peak.max((sample - mean).abs()));
    samples
        .iter()
        .map(move |sample| (sample - mean) * PEAK / peak)
}

/// For each of a window's speakers, from each frame's log probability of each class.
fn activities(scores: &[f32]) -> [Vec<u8>; LOCAL_SPEAKERS] {
    std::array::from_fn(|speaker| {
        let activity = |frame: &[f32]| {
            let with_speaker = frame
                .iter()
                .zip(CLASSES)
                .filter(|(_, class)| class >> speaker & 1 == 1);
            let probability: f32 = with_speaker.map(|(score, _)| score.exp()).sum();
            (probability.min(1.0) * f32::from(CERTAIN)).round() as u8
        };
        scores.chunks(CLASSES.len()).map(activity).collect()
    })
}

/// The frames by which to judge a speaker's voice, if it has enough.
fn telling_frames(activities: &[Vec<u8>], speaker: usize) -> Option<Vec<usize>> {
    let speaks = |activity: &[u8], frame: usize| activity[frame] > CERTAIN / 2;
    let all: Vec<usize> = (0..WINDOW_FRAMES)
        .filter(|&frame| speaks(&activities[speaker], frame))
        .collect();
    let is_alone = |&frame: &usize| activities.iter().filter(|one| speaks(one, frame)).count() == 1;
    let alone: Vec<usize> = all.iter().copied().filter(is_alone).collect();
    match alone.len() >= MIN_ALONE_FRAMES {
        true => Some(alone),
        false => Some(all).filter(|all| all.len() >= MIN_FRAMES),
    }
}

/// Kaldi's filter banks, which CAM++ was trained on.
fn log_mel(samples: &[f32]) -> Vec<f32> {
    const PRE_EMPHASIS: f32 = 0.97;
    const TAPER_SAMPLES: usize = 400;
    const FFT_SAMPLES: usize = 512;
    const FLOOR: f32 = 2e-9;
    let povey =
        |at: usize| (0.5 - 0.5 * (TAU * at as f32 / (TAPER_SAMPLES - 1) as f32).cos()).powf(0.85);
    let mut taper: Vec<f32> = (0..TAPER_SAMPLES).map(povey).collect();
    taper.resize(FFT_SAMPLES, 0.0);
    let mut emphasized: Vec<f32> = samples
        .array_windows()
        .map(|[last, now]| now - PRE_EMPHASIS * last)
        .collect();
    emphasized.resize(samples.len() + FFT_SAMPLES, 0.0);
    let mut powers = mel_powers(&emphasized, &taper, MelScale::Kaldi, MEL_BINS);
    powers
        .iter_mut()
        .for_each(|power| *power = power.max(FLOOR).ln());
    powers
}
