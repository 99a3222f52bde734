//! Where in a window the words can be.

use super::{FRAME_MILLIS, Window, frames_in};
use std::ops::Range;
use video_mcp_core::Millis;

/// A word holds no silence as long as this.
const PAUSE_FRAMES: usize = frames_in(256);

impl Window {
    /// The unbroken stretches of sound in `frames`.
    pub fn bursts(&self, frames: Range<usize>) -> Vec<Range<usize>> {
        let sound: Vec<usize> = self.sound_in(frames).collect();
        let bursts = sound.chunk_by(|one, next| next - one <= PAUSE_FRAMES);
        bursts
            .map(|burst| burst[0]..burst[burst.len() - 1] + 1)
            .collect()
    }

    /// When a word was said that a model puts in these frames. It starts no sooner than `earliest`.
    pub fn time_of_word(&self, frames: Range<usize>, earliest: Millis) -> Range<Millis> {
        let spoken = self.longest_burst(frames);
        let start = self.time_of(spoken.start).max(earliest);
        start..(self.time_of(spoken.end - 1) + Millis(FRAME_MILLIS)).max(start)
    }

    /// The longest in `frames`, or else the nearest frame of sound. A model lends a pause, and a
    /// little of what lies across it, to a neighbouring word.
    fn longest_burst(&self, frames: Range<usize>) -> Range<usize> {
        if let Some(longest) = self
            .bursts(frames.clone())
            .into_iter()
            .max_by_key(Range::len)
        {
            return longest;
        }
        let before = self.sound_in(0..frames.start).next_back();
        let after = self.sound_in(frames.end..self.frame_count()).next();
        let distance = |frame: &usize| frame.abs_diff(frames.start).min(frame.abs_diff(frames.end));
        let nearest = after.into_iter().chain(before).min_by_key(distance);
        let nearest = nearest.unwrap_or(frames.start);
        nearest..nearest + 1
    }
}
