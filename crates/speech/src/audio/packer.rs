//! Drops long pauses, and packs the speech into windows of up to 30 s that are cut in pauses.

use super::frame::{Frame, MIN_SPEECH_FRAMES, Sound};
use super::sorter::Sorter;
use super::window::Window;
use super::{FRAME_MILLIS, frames_in};
use std::collections::VecDeque;
use video_mcp_core::Millis;

/// Kept on each side of a pause that is dropped.
const PADDING_FRAMES: usize = frames_in(384);
const MAX_KEPT_PAUSE_FRAMES: usize = frames_in(1504);
/// A full window is cut no earlier than this.
const EARLIEST_CUT_FRAMES: usize = frames_in(21_120);
/// Less music than this is not worth a pass of the model.
const MIN_MUSIC_FRAMES: usize = frames_in(3000);

/// Takes a recording's frames in order, and gives windows that hold all its speech once.
#[derive(Default)]
pub struct Packer {
    next_time: Millis,
    sorter: Sorter,
    /// How many frames in a row have been speech.
    speech_run: usize,
    /// Frames since the last kept one. They are kept if speech resumes soon.
    held: VecDeque<Frame>,
    /// Whether `held` directly follows speech.
    after_speech: bool,
    open: Window,
    /// The music since the last window. The next one carries it.
    music: Window,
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

    /// Returns the windows that these frames complete.
    pub fn push(&mut self, frames: impl IntoIterator<Item = Frame>) -> Vec<Window> {
        for mut frame in frames {
            frame.marks.time = self.next_time;
            self.next_time = self.next_time + Millis(FRAME_MILLIS);
            self.push_timed(frame);
        }
        std::mem::take(&mut self.ready)
    }

    pub(super) fn push_timed(&mut self, frame: Frame) {
        let mut sorted = Vec::new();
        self.sorter.push(frame, &mut sorted);
        sorted.into_iter().for_each(|frame| self.pack(frame));
    }

    /// Returns the last windows, at the end of the recording.
    pub fn finish(mut self) -> Vec<Window> {
        let mut sorted = Vec::new();
        self.sorter.finish(&mut sorted);
        sorted.into_iter().for_each(|frame| self.pack(frame));
        self.end_speech();
        self.close_window(self.open.frame_count(), self.music.frame_count());
        self.ready
    }

    fn pack(&mut self, frame: Frame) {
        let sound = frame.marks.sound;
        self.speech_run = if sound == Sound::Speech {
            self.speech_run + 1
        } else {
            0
        };
        if sound == Sound::Music {
            self.add_music(frame.clone());
        }
        self.held.push_back(frame);
        if self.speech_run >= MIN_SPEECH_FRAMES || sound == Sound::BesideSpeech {
            self.keep(self.held.len());
            self.after_speech = true;
        } else if self.held.len() > MAX_KEPT_PAUSE_FRAMES {
            self.end_speech();
        }
        if !self.after_speech {
            let needed = PADDING_FRAMES + self.speech_run;
            self.held.drain(..self.held.len().saturating_sub(needed));
        }
    }

    fn end_speech(&mut self) {
        if std::mem::take(&mut self.after_speech) {
            self.keep(PADDING_FRAMES.min(self.held.len()));
        }
    }

    /// A full window of music also ends the window of speech, so that times stay in order.
    fn add_music(&mut self, frame: Frame) {
        self.music.push(frame);
        if self.music.frame_count() > Window::MAX_FRAMES {
            self.end_speech();
            let earliest = self
                .music
                .frames_before(self.open.end())
                .max(EARLIEST_CUT_FRAMES);
            let length = self.music.frame_count().min(Window::MAX_FRAMES);
            let cut = self.music.best_cut(earliest..length, length);
            self.close_window(self.open.frame_count(), cut);
        }
    }

    /// Moves the first `count` held frames to the open window.
    fn keep(&mut self, count: usize) {
        self.held
            .drain(..count)
            .for_each(|frame| self.open.push(frame));
        if self.open.frame_count() > Window::MAX_FRAMES {
            let allowed = EARLIEST_CUT_FRAMES..Window::MAX_FRAMES;
            let cut = self.open.best_cut(allowed, Window::MAX_FRAMES);
            let music_cut = self.music.frames_before(self.open.time_of(cut));
            self.close_window(cut, music_cut.min(Window::MAX_FRAMES));
        }
    }

    fn close_window(&mut self, cut: usize, music_cut: usize) {
        let speech = Some(self.open.take_front(cut))
            .filter(|window| window.speech_frames() >= MIN_SPEECH_FRAMES);
        let music = Some(self.music.take_front(music_cut))
            .filter(|window| window.frame_count() >= MIN_MUSIC_FRAMES);
        self.ready.extend(Window::carrying(speech, music));
    }
}
