//! Drops long pauses and packs the speech into windows of up to 30 s that are cut in pauses.

use super::{FRAME, FRAME_MILLIS, Mel, level};
use std::collections::VecDeque;
use std::ops::Range;
use video_mcp_core::Millis;

const SPEECH_STARTS: f32 = 0.5;
const SPEECH_ENDS: f32 = 0.35;
/// Lengths are in frames.
const SHORTEST_SPEECH: usize = 3;
const PADDING: usize = 12;
const LONGEST_KEPT_PAUSE: usize = 47;
const FULL: usize = 937;
const EARLIEST_CUT: usize = 660;

#[derive(Clone, Copy, Debug)]
struct Frame {
    time: Millis,
    probability: f32,
    speech: bool,
}

/// Frames of sound that need not be neighbours in the source. Each knows its own time.
#[derive(Clone, Debug, Default)]
pub struct Window {
    frames: Vec<Frame>,
    samples: Vec<f32>,
}

impl Window {
    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// Where a frame starts in the source.
    pub fn time_of(&self, frame: usize) -> Millis {
        self.frames[frame].time
    }

    /// Where the window ends in the source.
    pub fn end(&self) -> Millis {
        self.frames
            .last()
            .map_or(Millis::ZERO, |last| last.time + Millis(FRAME_MILLIS))
    }

    pub fn mel(&self, bins: usize) -> Mel {
        Mel::new(&self.samples, level::gain(&self.samples), bins)
    }

    /// The frames of `range` that hold speech.
    pub(crate) fn speech_in(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        (range.start..range.end.min(self.frames.len())).filter(|&index| self.frames[index].speech)
    }

    pub(crate) fn speech_frames(&self) -> usize {
        self.speech_in(0..self.frames.len()).count()
    }

    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        let samples = self.samples[range.start * FRAME..range.end * FRAME].to_vec();
        Self {
            frames: self.frames[range].to_vec(),
            samples,
        }
    }

    /// The quietest place in `range`, which is the middle of a long pause if there is one. A cut at
    /// `ideal` is preferred.
    pub(crate) fn best_cut(&self, range: Range<usize>, ideal: usize) -> usize {
        let cost = |&cut: &usize| {
            let voiced = |reach: usize| {
                let around =
                    &self.frames[cut.saturating_sub(reach)..(cut + reach).min(self.frames.len())];
                around.iter().map(|frame| frame.probability).sum::<f32>() / around.len() as f32
            };
            // Between words the detector stays high, and only the level dips.
            let sound = &self.samples
                [cut.saturating_sub(1) * FRAME..((cut + 1) * FRAME).min(self.samples.len())];
            let level = sound
                .iter()
                .fold(0.0f32, |peak, sample| peak.max(sample.abs()))
                .min(0.3);
            voiced(2) + voiced(9) + level + cut.abs_diff(ideal) as f32 / 700.0
        };
        range
            .map(|cut| (cost(&cut), cut))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(ideal, |(_, cut)| cut)
    }
}

pub struct Packer {
    next_time: Millis,
    /// How many frames in a row have been speech.
    run: usize,
    /// Frames since the last kept one. They are kept if speech resumes soon.
    held: VecDeque<(Frame, [f32; FRAME])>,
    /// Whether `held` directly follows speech.
    after_speech: bool,
    open: Window,
    ready: Vec<Window>,
}

impl Packer {
    pub fn new(start: Millis) -> Self {
        let (held, open, ready) = Default::default();
        Self {
            next_time: start,
            run: 0,
            held,
            after_speech: false,
            open,
            ready,
        }
    }

    /// Takes frames with their speech probabilities, and returns the windows that they complete.
    pub fn push(&mut self, samples: &[f32], probabilities: &[f32]) -> Vec<Window> {
        for (sound, &probability) in samples.as_chunks::<FRAME>().0.iter().zip(probabilities) {
            let speech = probability
                >= if self.run > 0 {
                    SPEECH_ENDS
                } else {
                    SPEECH_STARTS
                };
            self.run = if speech { self.run + 1 } else { 0 };
            self.held.push_back((
                Frame {
                    time: self.next_time,
                    probability,
                    speech,
                },
                *sound,
            ));
            self.next_time = self.next_time + Millis(FRAME_MILLIS);
            if self.run >= SHORTEST_SPEECH {
                self.keep(self.held.len());
                self.after_speech = true;
            } else if self.after_speech && self.held.len() > LONGEST_KEPT_PAUSE {
                self.keep(PADDING);
                self.after_speech = false;
            }
            if !self.after_speech {
                self.held
                    .drain(..self.held.len().saturating_sub(PADDING + self.run));
            }
        }
        std::mem::take(&mut self.ready)
    }

    pub fn finish(&mut self) -> Vec<Window> {
        if self.after_speech {
            self.keep(PADDING.min(self.held.len()));
        }
        self.close(self.open.frames.len());
        std::mem::take(&mut self.ready)
    }

    fn keep(&mut self, count: usize) {
        for (frame, sound) in self.held.drain(..count) {
            self.open.frames.push(frame);
            self.open.samples.extend_from_slice(&sound);
        }
        if self.open.frames.len() > FULL {
            self.close(self.open.best_cut(EARLIEST_CUT..FULL, FULL));
        }
    }

    fn close(&mut self, cut: usize) {
        let window = self.open.part(0..cut);
        self.open.frames.drain(..cut);
        self.open.samples.drain(..cut * FRAME);
        if window.speech_frames() >= SHORTEST_SPEECH {
            self.ready.push(window);
        }
    }
}
