//! Drops long pauses, and packs the speech into windows of up to 30 s that are cut in pauses.

use super::window::{VadFrame, Window};
use super::{FRAME_MILLIS, FRAME_SAMPLES, frames_in};
use std::collections::VecDeque;
use video_mcp_core::Millis;

/// Speech starts at this probability, and goes on until the probability falls below the next.
const ONSET_PROBABILITY: f32 = 0.5;
const OFFSET_PROBABILITY: f32 = 0.35;
/// Anything shorter is a noise.
const MIN_SPEECH_FRAMES: usize = frames_in(96);
/// Kept on each side of a pause that is dropped.
const PADDING_FRAMES: usize = frames_in(384);
const MAX_KEPT_PAUSE_FRAMES: usize = frames_in(1504);
/// A full window is cut no earlier than this.
const EARLIEST_CUT_FRAMES: usize = frames_in(21_120);

struct HeldFrame {
    frame: VadFrame,
    samples: [f32; FRAME_SAMPLES],
}

/// Takes a recording's frames in order, and gives windows that hold all its speech once.
#[derive(Default)]
pub struct Packer {
    next_time: Millis,
    /// How many frames in a row have been speech.
    speech_run: usize,
    /// Frames since the last kept one. They are kept if speech resumes soon.
    held: VecDeque<HeldFrame>,
    /// Whether `held` directly follows speech.
    after_speech: bool,
    open: Window,
    ready: Vec<Window>,
}

impl Packer {
    /// `start` is the time of the first frame.
    pub fn new(start: Millis) -> Self {
        Self {
            next_time: start,
            ..Self::default()
        }
    }

    /// Takes whole frames with their probabilities of speech. Returns the windows that they
    /// complete.
    pub fn push(&mut self, samples: &[f32], probabilities: &[f32]) -> Vec<Window> {
        let (frames, _) = samples.as_chunks::<FRAME_SAMPLES>();
        for (&samples, &probability) in frames.iter().zip(probabilities) {
            self.push_frame(samples, probability);
        }
        std::mem::take(&mut self.ready)
    }

    /// Returns the last windows, at the end of the recording.
    pub fn finish(mut self) -> Vec<Window> {
        if self.after_speech {
            self.keep(PADDING_FRAMES.min(self.held.len()));
        }
        self.close_window(self.open.frame_count());
        self.ready
    }

    fn push_frame(&mut self, samples: [f32; FRAME_SAMPLES], probability: f32) {
        let threshold = match self.speech_run {
            0 => ONSET_PROBABILITY,
            _ => OFFSET_PROBABILITY,
        };
        let is_speech = probability >= threshold;
        self.speech_run = if is_speech { self.speech_run + 1 } else { 0 };
        let frame = VadFrame {
            time: self.next_time,
            probability,
            is_speech,
        };
        self.held.push_back(HeldFrame { frame, samples });
        self.next_time = self.next_time + Millis(FRAME_MILLIS);

        if self.speech_run >= MIN_SPEECH_FRAMES {
            self.keep(self.held.len());
            self.after_speech = true;
        } else if self.after_speech && self.held.len() > MAX_KEPT_PAUSE_FRAMES {
            self.keep(PADDING_FRAMES);
            self.after_speech = false;
        }
        if !self.after_speech {
            let needed = PADDING_FRAMES + self.speech_run;
            self.held.drain(..self.held.len().saturating_sub(needed));
        }
    }

    /// Moves the first `count` held frames to the open window.
    fn keep(&mut self, count: usize) {
        for held in self.held.drain(..count) {
            self.open.push(held.frame, &held.samples);
        }
        if self.open.frame_count() > Window::MAX_FRAMES {
            let allowed = EARLIEST_CUT_FRAMES..Window::MAX_FRAMES;
            self.close_window(self.open.best_cut(allowed, Window::MAX_FRAMES));
        }
    }

    fn close_window(&mut self, cut: usize) {
        let window = self.open.take_front(cut);
        if window.speech_frames() >= MIN_SPEECH_FRAMES {
            self.ready.push(window);
        }
    }
}
