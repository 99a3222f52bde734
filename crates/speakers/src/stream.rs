//! Cuts streaming sound into windows, and spreads them over the cores.

use crate::Listener;
use crate::sighting::{Stretch, WINDOW_SAMPLES};
use futures::{Stream, StreamExt};
use std::sync::Arc;
use video_mcp_core::{Millis, Result, cores};
use video_mcp_speech::audio::{SAMPLE_RATE, Stage, through};
use video_mcp_speech::compute;

/// From one window's start to the next's.
pub const STEP: Millis = Millis(5000);
const STEP_SAMPLES: usize = STEP.0 as usize * SAMPLE_RATE / 1000;
/// The segmentation model is faster with several at once.
const STRETCH_WINDOWS: usize = 4;
const MAX_STRETCHES_IN_FLIGHT: usize = 16;

impl Listener {
    /// `blocks` hold interleaved 16 kHz samples, the first of which is at `start`. An error from them
    /// comes after the stretches that were complete before it.
    pub fn listen(
        self: Arc<Self>,
        blocks: impl Stream<Item = Result<Vec<f32>>> + Send,
        channels: usize,
        start: Millis,
    ) -> impl Stream<Item = Result<Stretch>> + Send {
        let cutter = Cutter {
            channels: vec![Vec::new(); channels],
            start,
            is_first: true,
        };
        let hear = move |sound: Result<Sound>| {
            let listener = self.clone();
            compute(move || listener.stretch(&sound?))
        };
        through(blocks, cutter)
            .map(hear)
            .buffered(cores().min(MAX_STRETCHES_IN_FLIGHT))
    }

    fn stretch(&self, sound: &Sound) -> Result<Stretch> {
        let window = |index: usize| {
            let channels = sound.channels.iter();
            channels
                .map(|samples| &samples[index * STEP_SAMPLES..][..WINDOW_SAMPLES])
                .collect()
        };
        let sightings = self.sightings(&(0..sound.windows).map(window).collect::<Vec<_>>())?;
        Ok(Stretch {
            windows: (0..)
                .map(|index| after_steps(sound.start, index))
                .zip(sightings)
                .collect(),
            until: after_steps(sound.start, sound.windows),
        })
    }
}

fn after_steps(start: Millis, steps: usize) -> Millis {
    start + Millis(STEP.0 * steps as u64)
}

/// The sound of one stretch.
struct Sound {
    start: Millis,
    windows: usize,
    channels: Vec<Vec<f32>>,
}

struct Cutter {
    channels: Vec<Vec<f32>>,
    start: Millis,
    is_first: bool,
}

fn samples_in(windows: usize) -> usize {
    (windows - 1) * STEP_SAMPLES + WINDOW_SAMPLES
}

impl Cutter {
    /// What is lacking is silence.
    fn take(&mut self, windows: usize) -> Sound {
        let take = |held: &mut Vec<f32>| {
            held.resize(held.len().max(samples_in(windows)), 0.0);
            let samples = held[..samples_in(windows)].to_vec();
            held.drain(..windows * STEP_SAMPLES);
            samples
        };
        let sound = Sound {
            start: self.start,
            windows,
            channels: self.channels.iter_mut().map(take).collect(),
        };
        (self.start, self.is_first) = (after_steps(self.start, windows), false);
        sound
    }
}

impl Stage for Cutter {
    type Input = Vec<f32>;
    type Output = Sound;

    fn accept(&mut self, block: Vec<f32>) -> Vec<Sound> {
        let count = self.channels.len();
        for (number, held) in self.channels.iter_mut().enumerate() {
            held.extend(block.iter().skip(number).step_by(count));
        }
        let is_full = |cutter: &Self| cutter.channels[0].len() >= samples_in(STRETCH_WINDOWS);
        std::iter::from_fn(|| is_full(self).then(|| self.take(STRETCH_WINDOWS))).collect()
    }

    fn flush(mut self) -> Vec<Sound> {
        let held = self.channels[0].len();
        let unheard = held.saturating_sub(WINDOW_SAMPLES - STEP_SAMPLES);
        let windows = unheard
            .div_ceil(STEP_SAMPLES)
            .max(usize::from(self.is_first && held > 0));
        Vec::from_iter((windows > 0).then(|| self.take(windows)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn windows_hold_all_the_sound_at_its_time(length in 1..1_200_000usize, block in 999..90_000usize) {
            let mut cutter = Cutter { channels: vec![Vec::new(); 2], start: Millis(7), is_first: true };
            let samples: Vec<f32> = (1..=length).flat_map(|at| [0.0, at as f32]).collect();
            let mut sounds: Vec<Sound> = samples.chunks(2 * block).flat_map(|block| cutter.accept(block.to_vec())).collect();
            sounds.extend(cutter.flush());
            let mut windows = 0;
            for sound in &sounds {
                prop_assert_eq!(sound.start, after_steps(Millis(7), windows));
                prop_assert_eq!(sound.channels[1][0], (windows * STEP_SAMPLES + 1) as f32);
                windows += sound.windows;
            }
            prop_assert!(samples_in(windows) >= length && (windows == 1 || samples_in(windows - 1) < length));
        }
    }
}
