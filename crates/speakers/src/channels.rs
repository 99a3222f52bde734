//! Where people have microphones of their own, each is heard in the channel that is loudest for them.

use crate::sighting::{ChannelSet, FIRST_FRAME_SAMPLE, FRAME_SAMPLES, WINDOW_FRAMES};

/// Levels are taken over so many frames on either side, which is a syllable or two.
const REACH_FRAMES: usize = 12;
/// A channel with less than this share of another's power has only caught that one's sound.
const BLEED: f32 = 0.1;
/// A channel has sound of its own if it leads the others by this factor for so many frames.
const LEAD: f32 = 2.0;
const MIN_LEADING_FRAMES: usize = 20;
/// Less than this share of the window's greatest power is taken for the room's noise.
const NOISE: f32 = 1e-4;

/// The power of each channel, for each frame of a window.
pub struct Levels(Vec<Vec<f32>>);

impl Levels {
    pub fn of(channels: &[&[f32]]) -> Self {
        let levels = |samples: &&[f32]| {
            let frames = samples[FIRST_FRAME_SAMPLE..].chunks(FRAME_SAMPLES);
            let powers: Vec<f32> = frames
                .map(|frame| frame.iter().map(|x| x * x).sum())
                .collect();
            let around = |at: usize| {
                at.saturating_sub(REACH_FRAMES)..powers.len().min(at + REACH_FRAMES + 1)
            };
            (0..WINDOW_FRAMES)
                .map(|at| powers[around(at)].iter().sum())
                .collect()
        };
        Self(channels.iter().map(levels).collect())
    }

    /// The loudest channel, and each further one that has sound of its own. None if all are silent.
    pub fn leaders(&self) -> Vec<usize> {
        let floor = NOISE * self.0.iter().flatten().copied().fold(0.0, f32::max);
        let total = |channel: usize| self.0[channel].iter().sum::<f32>();
        let mut channels: Vec<usize> = (0..self.0.len())
            .filter(|&channel| total(channel) > 0.0)
            .collect();
        channels.sort_by(|&one, &other| total(other).total_cmp(&total(one)));
        let mut leaders = Vec::new();
        for channel in channels {
            let leads = |&frame: &usize| {
                self.0[channel][frame] > floor.max(LEAD * self.loudest(&leaders, frame))
            };
            if leaders.is_empty() || (0..WINDOW_FRAMES).filter(leads).count() >= MIN_LEADING_FRAMES
            {
                leaders.push(channel);
            }
        }
        leaders
    }

    fn loudest(&self, channels: &[usize], frame: usize) -> f32 {
        channels
            .iter()
            .map(|&channel| self.0[channel][frame])
            .fold(0.0, f32::max)
    }

    /// Whether another of the `leaders` has this frame's sound far more loudly.
    pub fn is_bleed(&self, channel: usize, leaders: &[usize], frame: usize) -> bool {
        self.0[channel][frame] < BLEED * self.loudest(leaders, frame)
    }

    /// The channels that hold most of these frames' sound, given that `own` is one of them.
    pub fn loud_channels(&self, own: usize, frames: &[usize]) -> ChannelSet {
        let is_loud = |&channel: &usize| {
            let loud = frames
                .iter()
                .filter(|&&frame| self.0[channel][frame] >= BLEED * self.0[own][frame]);
            2 * loud.count() > frames.len()
        };
        (0..self.0.len())
            .filter(is_loud)
            .map(|channel| 1 << channel)
            .sum()
    }
}
