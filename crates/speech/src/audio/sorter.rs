//! Says of each frame whether it is speech, quiet, or loud sound in which the detector finds no
//! speech. The detector is deaf to singing and to shouts, so only the model can judge such sound.

use super::frame::{Frame, MIN_SPEECH_FRAMES, OFFSET_PROBABILITY, ONSET_PROBABILITY, Sound};
use super::{frames_in, level};

/// Loud sound has this much power, which is -46 dB, and is within 16 dB of the speech before it.
const LEAST_POWER: f32 = 2.5e-5;
const LEAST_SHARE_OF_SPEECH: f32 = 0.025;
/// The speech's power is a moving mean over about this many of its frames.
const SPEECH_MEMORY_FRAMES: f32 = frames_in(10_000) as f32;
/// A stretch of loud sound outlasts a dip of this length.
const MAX_DIP_FRAMES: usize = frames_in(384);
/// Less than this beside speech is kept anyway, as its padding.
const MIN_BESIDE_FRAMES: usize = frames_in(384);
const MAX_BESIDE_FRAMES: usize = frames_in(4000);
const MIN_MUSIC_FRAMES: usize = frames_in(1500);

#[derive(Default)]
pub struct Sorter {
    /// How many frames in a row have been speech.
    speech_run: usize,
    speech_frames: f32,
    speech_power: f32,
    /// Frames since the last real speech, if there was any.
    since_speech: Option<usize>,
    stretch: Stretch,
}

/// Loud sound, whose frames wait until its length is known.
#[derive(Default)]
struct Stretch {
    frames: Vec<Frame>,
    loud_frames: usize,
    /// How many of the last frames are not loud.
    dip: usize,
    follows_speech: bool,
    is_music: bool,
}

impl Sorter {
    /// Frames come out in order, with their [`Sound`].
    pub fn push(&mut self, mut frame: Frame, sorted: &mut Vec<Frame>) {
        let threshold = if self.speech_run == 0 {
            ONSET_PROBABILITY
        } else {
            OFFSET_PROBABILITY
        };
        let is_speech = frame.probability >= threshold;
        self.speech_run = if is_speech { self.speech_run + 1 } else { 0 };
        frame.marks.sound = if is_speech {
            Sound::Speech
        } else {
            Sound::Quiet
        };
        let power = level::power(&frame.samples);
        if self.speech_run >= MIN_SPEECH_FRAMES {
            self.speech_frames = (self.speech_frames + 1.0).min(SPEECH_MEMORY_FRAMES);
            self.speech_power += (power - self.speech_power) / self.speech_frames;
            self.since_speech = Some(0);
            self.end_stretch(true, sorted);
            return sorted.push(frame);
        }
        self.since_speech = self.since_speech.map(|frames| frames + 1);
        let is_loud = power >= LEAST_POWER.max(LEAST_SHARE_OF_SPEECH * self.speech_power);
        let stretch = &mut self.stretch;
        if stretch.loud_frames == 0 {
            if !is_loud {
                return sorted.push(frame);
            }
            stretch.follows_speech = self
                .since_speech
                .is_some_and(|frames| frames <= MAX_DIP_FRAMES);
        }
        stretch.frames.push(frame);
        stretch.loud_frames += usize::from(is_loud);
        stretch.dip = if is_loud { 0 } else { stretch.dip + 1 };
        if stretch.dip > MAX_DIP_FRAMES {
            self.end_stretch(false, sorted);
        } else if stretch.frames.len() > MAX_BESIDE_FRAMES {
            stretch.is_music = true;
            release(&mut stretch.frames, Sound::Music, sorted);
        }
    }

    /// Gives up the frames that still wait, at the end of the recording.
    pub fn finish(&mut self, sorted: &mut Vec<Frame>) {
        self.end_stretch(false, sorted);
    }

    fn end_stretch(&mut self, by_speech: bool, sorted: &mut Vec<Frame>) {
        let mut stretch = std::mem::take(&mut self.stretch);
        let is_beside = by_speech || stretch.follows_speech;
        let sound = if stretch.is_music || (!is_beside && stretch.loud_frames >= MIN_MUSIC_FRAMES) {
            Sound::Music
        } else if is_beside && stretch.loud_frames >= MIN_BESIDE_FRAMES {
            Sound::BesideSpeech
        } else {
            Sound::Quiet
        };
        let dip = stretch
            .frames
            .split_off(stretch.frames.len().saturating_sub(stretch.dip));
        release(&mut stretch.frames, sound, sorted);
        sorted.extend(dip);
    }
}

fn release(frames: &mut Vec<Frame>, sound: Sound, sorted: &mut Vec<Frame>) {
    for mut frame in frames.drain(..) {
        if frame.marks.sound == Sound::Quiet {
            frame.marks.sound = sound;
        }
        sorted.push(frame);
    }
}
