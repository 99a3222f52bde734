//! A frame of sound, and what the detector and its level say of it.

use super::channels::{self, ChannelSet, Voice};
use super::{FRAME_SAMPLES, frames_in, level};
use std::ops::Range;
use video_mcp_core::{Millis, Result};

/// Speech starts at this probability, and goes on until the probability falls below the next.
pub const ONSET_PROBABILITY: f32 = 0.5;
pub const OFFSET_PROBABILITY: f32 = 0.35;
/// Anything shorter is a noise.
pub const MIN_SPEECH_FRAMES: usize = frames_in(96);
/// Among several voices, each is mixed in only this near to its own speech.
const GATE_FRAMES: usize = frames_in(384);
/// 14 dB.
const BLEED_POWER: f32 = 0.04;
/// The most by which a soft voice is lifted to the loudest.
const MAX_LIFT: f32 = 30.0;

/// Gives each frame of some samples its probability of speech.
pub type Detector = fn(&[f32]) -> Result<Vec<f32>>;

#[derive(Clone, Debug)]
pub struct Frame {
    pub samples: [f32; FRAME_SAMPLES],
    pub probability: f32,
    /// What the samples are multiplied by for a model, so that a soft passage is heard.
    pub(super) gain: f32,
    pub(super) marks: Marks,
}

/// All of a frame but its sound.
#[derive(Clone, Debug, Default)]
pub(super) struct Marks {
    pub time: Millis,
    pub channels: ChannelSet,
    pub sound: Sound,
    /// If the frame is a mix of several voices that speak, each of those.
    pub voices: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Sound {
    #[default]
    Quiet,
    Speech,
    /// No speech to the detector, but loud and brief, and next to speech: maybe a shouted word.
    BesideSpeech,
    /// No speech to the detector, but loud and long: music, and maybe singing.
    Music,
}

impl Frame {
    pub fn new(samples: [f32; FRAME_SAMPLES], probability: f32) -> Self {
        let marks = Marks::default();
        Self {
            samples,
            probability,
            gain: 1.0,
            marks,
        }
    }
}

/// The whole frames of interleaved samples, as one channel in which every speaker can be heard.
pub fn frames(
    detector: Detector,
    interleaved: Vec<f32>,
    channel_count: usize,
) -> Result<Vec<Frame>> {
    let judge = |voice: Voice| {
        let (frames, _) = voice.samples.as_chunks::<FRAME_SAMPLES>();
        let gains = level::frame_gains(&voice.samples);
        let lifted = frames
            .iter()
            .zip(&gains)
            .flat_map(|(frame, gains)| frame.map(|sample| sample * gains.for_detector));
        let probabilities = detector(&lifted.collect::<Vec<_>>())?;
        let frame = |(
            (
                &samples,
                level::Gains {
                    for_model: gain, ..
                },
            ),
            probability,
        )| {
            let marks = Marks {
                channels: voice.channels,
                ..Marks::default()
            };
            Frame {
                samples,
                probability,
                gain,
                marks,
            }
        };
        Ok(frames
            .iter()
            .zip(gains)
            .zip(probabilities)
            .map(frame)
            .collect())
    };
    let voices = channels::voices(interleaved, channel_count)
        .into_iter()
        .map(judge);
    let mut voices: Vec<Vec<Frame>> = voices.collect::<Result<_>>()?;
    if voices.len() > 1 {
        mute_bleed(&mut voices);
    }
    let speaks = |voice: &Vec<Frame>| {
        voice.iter().filter(|frame| is_sure(frame)).count() >= MIN_SPEECH_FRAMES
    };
    let any_speaks = voices.iter().any(speaks);
    voices.retain(|voice| speaks(voice) || !any_speaks);
    if voices.len() == 1 {
        return Ok(voices.remove(0));
    }
    let levels: Vec<f32> = voices.iter().map(|voice| speech_level(voice)).collect();
    let loudest = levels.iter().copied().fold(0.0, f32::max);
    let lift = |level: f32| {
        if any_speaks {
            (loudest / level).min(MAX_LIFT)
        } else {
            1.0
        }
    };
    let mixed = |index: usize| {
        let is_open = |voice: &Vec<Frame>| voice[near(index, voice.len())].iter().any(is_sure);
        let any_open = voices.iter().any(is_open);
        let mut frame = Frame::new([0.0; FRAME_SAMPLES], 0.0);
        for (voice, &level) in voices.iter().zip(&levels) {
            let own = &voice[index];
            let gain = match (any_open, is_open(voice)) {
                (true, true) => lift(level),
                (true, false) => 0.0,
                (false, _) => 1.0 / voices.len() as f32,
            };
            frame
                .samples
                .iter_mut()
                .zip(&own.samples)
                .for_each(|(sum, sample)| *sum += gain * sample);
            frame.probability = frame.probability.max(own.probability);
            frame.marks.channels |= own.marks.channels;
            frame.marks.voices.extend(any_speaks.then(|| Frame {
                gain: 1.0,
                ..own.clone()
            }));
        }
        frame
    };
    Ok((0..voices[0].len()).map(mixed).collect())
}

/// A microphone that only picks up another's speaker is far below its own usual level.
fn mute_bleed(voices: &mut [Vec<Frame>]) {
    let relative_powers = |voice: &Vec<Frame>| -> Vec<f32> {
        let spoken = |frame: &Frame| {
            if is_sure(frame) {
                level::power(&frame.samples)
            } else {
                0.0
            }
        };
        let powers: Vec<f32> = voice.iter().map(spoken).collect();
        let most = |powers: &[f32]| powers.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let loudest = most(&powers).max(f32::EPSILON.powi(2));
        (0..powers.len())
            .map(|index| most(&powers[near(index, powers.len())]) / loudest)
            .collect()
    };
    let powers: Vec<Vec<f32>> = voices.iter().map(relative_powers).collect();
    for (voice, own) in voices.iter_mut().zip(&powers) {
        for (index, frame) in voice.iter_mut().enumerate() {
            if is_sure(frame)
                && powers
                    .iter()
                    .any(|other| own[index] < BLEED_POWER * other[index])
            {
                frame.probability = 0.0;
            }
        }
    }
}

fn near(frame: usize, frames: usize) -> Range<usize> {
    frame.saturating_sub(GATE_FRAMES)..(frame + GATE_FRAMES + 1).min(frames)
}

pub(super) fn is_sure(frame: &Frame) -> bool {
    frame.probability >= ONSET_PROBABILITY
}

fn speech_level(voice: &[Frame]) -> f32 {
    let powers: Vec<f32> = voice
        .iter()
        .filter(|frame| is_sure(frame))
        .map(|frame| level::power(&frame.samples))
        .collect();
    (powers.iter().sum::<f32>() / powers.len().max(1) as f32)
        .sqrt()
        .max(f32::MIN_POSITIVE)
}
