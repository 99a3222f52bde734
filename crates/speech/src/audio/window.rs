//! The unit of sound that a recogniser works on.

use super::frame::{Frame, Marks, Sound};
use super::{FRAME_MILLIS, FRAME_SAMPLES, SAMPLE_RATE, frames_in, level};
use std::ops::Range;
use video_mcp_core::{Error, Millis, Result};

/// A cut is judged by the speech this near to it on either side, which finds a pause.
const NEAR_FRAMES: usize = frames_in(64);
/// It is also judged over this wider reach, which finds the middle of a long pause.
const WIDE_FRAMES: usize = frames_in(288);
/// A louder place is no worse for a cut than one with this peak.
const LOUD_PEAK: f32 = 0.3;
/// A cut this far from the ideal place costs as much as one in certain speech.
const FAR_FRAMES: usize = frames_in(22_400);

/// Mono 16 kHz sound with its long pauses left out. Its frames need not be neighbours in the
/// source, so each knows its own time.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// Each with its probability of speech.
    frames: Vec<(Marks, f32)>,
    samples: Vec<f32>,
    /// Music that lies between its frames, or just after them.
    music: Option<Box<Window>>,
}

impl Window {
    /// The most frames that [`windows`](super::windows) puts in one window.
    pub const MAX_FRAMES: usize = frames_in(30_000);

    /// Unbroken sound from `start` on, all taken to be speech without asking the detector.
    pub fn of_speech(start: Millis, samples: Vec<f32>) -> Self {
        let frame = |index: usize| {
            let time = start + Millis(index as u64 * FRAME_MILLIS);
            (
                Marks {
                    time,
                    sound: Sound::Speech,
                    ..Marks::default()
                },
                1.0,
            )
        };
        let frame_count = samples.len().div_ceil(FRAME_SAMPLES);
        Self {
            frames: (0..frame_count).map(frame).collect(),
            samples,
            music: None,
        }
    }

    /// Fails unless a model can take it.
    pub fn check_length(&self) -> Result<()> {
        match (1..=Self::MAX_FRAMES).contains(&self.frame_count()) {
            true => Ok(()),
            false => Err(Error::internal("a window must hold up to 30 s of sound")),
        }
    }

    /// Where the window starts in the source. Zero if it is empty.
    pub fn start(&self) -> Millis {
        self.frames
            .first()
            .map_or(Millis::ZERO, |(first, _)| first.time)
    }

    /// Where the window, or else the music that it carries, ends in the source. Zero if it is empty.
    pub fn end(&self) -> Millis {
        let own = self.frames.last().map_or(Millis::ZERO, |(last, _)| {
            let last_samples = self.samples.len() - (self.frames.len() - 1) * FRAME_SAMPLES;
            last.time + Millis((last_samples * 1000 / SAMPLE_RATE) as u64)
        });
        self.music
            .as_ref()
            .map_or(own, |music| own.max(music.end()))
    }

    /// Whether the detector found no speech in it, so that any words are sung, or invented.
    pub fn is_music(&self) -> bool {
        self.frames
            .iter()
            .all(|(marks, _)| marks.sound == Sound::Music)
    }

    /// The sound, with its soft passages lifted.
    pub fn samples(&self) -> &[f32] {
        &self.samples
    }

    /// What to multiply the samples by, so that a quiet recording reaches an ordinary level.
    pub fn gain(&self) -> f32 {
        level::gain(&self.samples)
    }

    /// How many frames of [`FRAME_SAMPLES`] it has. Only the last can be shorter.
    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// Where a frame starts in the source. Panics if there is no such frame.
    pub fn time_of(&self, frame: usize) -> Millis {
        self.frames[frame].0.time
    }

    /// How many of its frames start before this time.
    pub fn frames_before(&self, time: Millis) -> usize {
        self.frames.partition_point(|(marks, _)| marks.time < time)
    }

    /// Each frame's time and power.
    pub fn powers(&self) -> Vec<(Millis, f32)> {
        let times = self.frames.iter().map(|(marks, _)| marks.time);
        times
            .zip(self.samples.chunks(FRAME_SAMPLES).map(level::power))
            .collect()
    }

    /// The frames of `range` that hold speech. The range may reach past the end.
    pub fn speech_in(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        let end = range.end.min(self.frames.len());
        (range.start..end).filter(|&index| self.frames[index].0.sound == Sound::Speech)
    }

    /// The frames of `range` in which a word can be: speech, and other loud sound.
    pub fn sound_in(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        let end = range.end.min(self.frames.len());
        (range.start..end).filter(|&index| self.frames[index].0.sound != Sound::Quiet)
    }

    /// The frames of each pause between two stretches of speech.
    pub fn pauses(&self) -> impl Iterator<Item = Range<usize>> {
        let speech = || self.speech_in(0..self.frames.len());
        let gaps = speech()
            .zip(speech().skip(1))
            .map(|(one, next)| one + 1..next);
        gaps.filter(|gap| !gap.is_empty())
    }

    /// How many of the frames hold speech.
    pub fn speech_frames(&self) -> usize {
        self.speech_in(0..self.frames.len()).count()
    }

    /// A copy of these frames. Panics if they are not all in the window.
    pub fn part(&self, frames: Range<usize>) -> Self {
        Self {
            samples: self.samples_of(frames.clone()).to_vec(),
            frames: self.frames[frames].to_vec(),
            music: None,
        }
    }

    /// This and then a later part of the same window, with nothing between them.
    pub fn followed_by(mut self, later: Self) -> Self {
        self.frames.extend(later.frames);
        self.samples.extend(later.samples);
        self
    }

    /// The frame of `range` before which to cut: the quietest place, which is the middle of a long
    /// pause if there is one. Among equals, the one nearest to `ideal` wins.
    pub fn best_cut(&self, range: Range<usize>, ideal: usize) -> usize {
        range
            .map(|cut| (cut, self.cost_of_cut(cut, ideal)))
            .min_by(|(_, one), (_, other)| one.total_cmp(other))
            .map_or(ideal, |(cut, _)| cut)
    }

    fn cost_of_cut(&self, cut: usize, ideal: usize) -> f32 {
        let around = |reach: usize| cut.saturating_sub(reach)..(cut + reach).min(self.frames.len());
        let voicing = |reach: usize| {
            let frames = &self.frames[around(reach)];
            frames
                .iter()
                .map(|(_, probability)| probability)
                .sum::<f32>()
                / frames.len() as f32
        };
        // Between words the detector stays high, and only the level dips.
        let magnitudes = self.samples_of(around(1)).iter().map(|sample| sample.abs());
        let peak = magnitudes.fold(0.0, f32::max).min(LOUD_PEAK);
        let distance = cut.abs_diff(ideal) as f32 / FAR_FRAMES as f32;
        voicing(NEAR_FRAMES) + voicing(WIDE_FRAMES) + peak + distance
    }

    fn samples_of(&self, frames: Range<usize>) -> &[f32] {
        let sample = |frame: usize| (frame * FRAME_SAMPLES).min(self.samples.len());
        &self.samples[sample(frames.start)..sample(frames.end)]
    }

    pub(super) fn push(&mut self, frame: Frame) {
        self.frames.push((frame.marks, frame.probability));
        self.samples
            .extend(frame.samples.map(|sample| sample * frame.gain));
    }

    pub(super) fn into_frames(self) -> Vec<Frame> {
        let frame = |((marks, probability), &samples)| Frame {
            samples,
            probability,
            gain: 1.0,
            marks,
        };
        self.frames
            .into_iter()
            .zip(self.samples.as_chunks().0)
            .map(frame)
            .collect()
    }

    /// The voices of each frame.
    pub(super) fn voices(&self) -> impl Iterator<Item = &[Frame]> {
        self.frames.iter().map(|(marks, _)| &marks.voices[..])
    }

    /// The speech with the music, or whichever there is.
    pub(super) fn carrying(speech: Option<Self>, music: Option<Self>) -> Option<Self> {
        match speech {
            Some(speech) => Some(Self {
                music: music.map(Box::new),
                ..speech
            }),
            None => music,
        }
    }

    pub(super) fn take_music(&mut self) -> Option<Self> {
        self.music.take().map(|music| *music)
    }

    /// Removes the first `count` frames, and returns them.
    pub(super) fn take_front(&mut self, count: usize) -> Self {
        Self {
            frames: self.frames.drain(..count).collect(),
            samples: self.samples.drain(..count * FRAME_SAMPLES).collect(),
            music: None,
        }
    }
}
