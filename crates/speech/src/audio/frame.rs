//! A frame of sound, and what the detector and its level say of it.

use super::channels::{self, ChannelSet, Voice};
use super::{FRAME_SAMPLES, frames_in, level, mixer};
use video_mcp_core::{Millis, Result};

/// Speech starts at this probability, and goes on until the probability falls below the next.
pub const ONSET_PROBABILITY: f32 = 0.5;
pub const OFFSET_PROBABILITY: f32 = 0.35;
/// Anything shorter is a noise.
pub const MIN_SPEECH_FRAMES: usize = frames_in(96);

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

    pub(super) fn is_sure(&self) -> bool {
        self.probability >= ONSET_PROBABILITY
    }
}

/// The whole frames of interleaved samples, as one channel in which every speaker can be heard.
pub fn frames(
    detector: Detector,
    interleaved: Vec<f32>,
    channel_count: usize,
) -> Result<Vec<Frame>> {
    let voices = channels::voices(interleaved, channel_count).into_iter();
    let judged = voices.map(|voice| judge(detector, &voice));
    Ok(mixer::mix(judged.collect::<Result<_>>()?))
}

fn judge(detector: Detector, voice: &Voice) -> Result<Vec<Frame>> {
    let (frames, _) = voice.samples.as_chunks::<FRAME_SAMPLES>();
    let gains = level::frame_gains(&voice.samples);
    let lifted = |index: usize| frames[index].map(|sample| sample * gains[index].for_detector);
    let probabilities = detector(&(0..frames.len()).flat_map(lifted).collect::<Vec<_>>())?;
    let frame = |index: usize| {
        let mut frame = Frame::new(frames[index], probabilities[index]);
        frame.gain = gains[index].for_model;
        frame.marks.channels = voice.channels;
        frame
    };
    Ok((0..frames.len()).map(frame).collect())
}
