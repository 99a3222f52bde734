//! The parts of a window that a model must hear one by one.

use super::channels::ChannelSet;
use super::frame::Frame;
use super::{Packer, Window, frames_in};

/// A model follows one speaker at a time. With less overlap than this it loses nothing to speak of.
const MIN_OVERLAP_FRAMES: usize = frames_in(512);

impl Window {
    /// Its speech, and any music that it carries. Speakers on different channels who talk at once
    /// each get a window.
    pub fn strands(mut self) -> Vec<Self> {
        let music = self.take_music();
        let overlaps =
            |voices: &&[Frame]| voices.iter().filter(|voice| voice.is_sure()).count() > 1;
        let mut strands = match self.voices().filter(overlaps).count() >= MIN_OVERLAP_FRAMES {
            true => self.by_voice(),
            false => vec![self],
        };
        strands.extend(music);
        strands
    }

    fn by_voice(self) -> Vec<Self> {
        let mut packers: Vec<(ChannelSet, Packer)> = Vec::new();
        for mut frame in self.into_frames() {
            let time = frame.marks.time;
            let mut voices = std::mem::take(&mut frame.marks.voices);
            if voices.is_empty() {
                voices.push(frame);
            }
            // The channels may be grouped otherwise from one moment to the next.
            let mut fed = Vec::new();
            for mut voice in voices {
                let channels = voice.marks.channels;
                let is_own =
                    |&index: &usize| packers[index].0 & channels != 0 && !fed.contains(&index);
                let index = match (0..packers.len()).find(is_own) {
                    Some(index) => index,
                    None if channels == 0 => continue,
                    None => {
                        packers.push((channels, Packer::default()));
                        packers.len() - 1
                    }
                };
                voice.marks.time = time;
                packers[index].1.push_timed(voice);
                fed.push(index);
            }
        }
        let mut windows: Vec<Self> = packers
            .into_iter()
            .flat_map(|(_, packer)| packer.finish())
            .collect();
        windows.retain_mut(|window| {
            window.take_music();
            !window.is_music()
        });
        windows
    }
}
