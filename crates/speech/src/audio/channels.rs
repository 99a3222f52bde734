//! Sorts a recording's channels into voices. Channels that carry the same sound are mixed, and
//! those that carry different sound, such as two people's microphones, stay apart.

use super::{FRAME_SAMPLES, SAMPLE_RATE, level};

/// Waveforms are compared at every so many samples.
const STRIDE: usize = 7;
/// Channels carry the same sound if their waveforms agree this well, or else their rises and falls
/// in level, which survive a delay and an echo. Two people who talk at once stay under 0.15 in both.
const RELATED_WAVEFORMS: f32 = 0.2;
const RELATED_LEVELS: f32 = 0.35;
/// A channel is a mix of others if they leave less than this share of its power unexplained.
const UNEXPLAINED: f32 = 0.05;
/// A mean power below this, which is -120 dB, is digital silence.
const SILENCE_POWER: f32 = 1e-12;
/// Channels are in opposite phase if their difference has this many times the power of their sum.
const OPPOSITE_PHASE_RATIO: f32 = 4.0;
/// The phase is judged for each stretch of this length, since an edit can change it.
const PHASE_SAMPLES: usize = 2 * SAMPLE_RATE;

/// One bit for each channel.
pub type ChannelSet = u64;

pub struct Voice {
    pub channels: ChannelSet,
    pub samples: Vec<f32>,
}

/// There is at least one. `count` is from 1 to 64.
pub fn voices(interleaved: Vec<f32>, count: usize) -> Vec<Voice> {
    if count == 1 {
        return vec![Voice {
            channels: 1,
            samples: interleaved,
        }];
    }
    let mut channels: Vec<Channel> = (0..count)
        .filter_map(|number| Channel::audible(&interleaved, number, count))
        .collect();
    drop_mixes(&mut channels);
    let mut groups: Vec<Vec<Channel>> = Vec::new();
    for channel in channels {
        let related = groups.extract_if(.., |group| {
            group.iter().any(|other| channel.is_related_to(other))
        });
        let mut group: Vec<Channel> = related.flatten().collect();
        group.push(channel);
        groups.push(group);
    }
    if groups.is_empty() {
        return vec![Voice {
            channels: 0,
            samples: vec![0.0; interleaved.len() / count],
        }];
    }
    let voice = |group: Vec<Channel>| Voice {
        channels: group.iter().map(|channel| 1 << channel.number).sum(),
        samples: mix(group.into_iter().map(|channel| channel.samples)),
    };
    groups.into_iter().map(voice).collect()
}

/// The mean of one or more sounds. Where one would cancel the others, it is subtracted.
fn mix(mut sounds: impl ExactSizeIterator<Item = Vec<f32>>) -> Vec<f32> {
    let count = sounds.len() as f32;
    let mut sum = sounds.next().unwrap_or_default();
    for sound in sounds {
        for (sum, more) in sum
            .chunks_mut(PHASE_SAMPLES)
            .zip(sound.chunks(PHASE_SAMPLES))
        {
            let power = |sign: f32| -> f32 {
                let pairs = sum.iter().zip(more).step_by(STRIDE);
                pairs.map(|(one, other)| (one + sign * other).powi(2)).sum()
            };
            let is_opposite = power(-1.0) > OPPOSITE_PHASE_RATIO * power(1.0);
            let sign = if is_opposite { -1.0 } else { 1.0 };
            sum.iter_mut()
                .zip(more)
                .for_each(|(sum, more)| *sum += sign * more);
        }
    }
    sum.iter_mut().for_each(|sample| *sample /= count);
    sum
}

struct Channel {
    number: usize,
    samples: Vec<f32>,
    /// These two have a length of one, so that a dot product is a correlation.
    waveform: Vec<f32>,
    level_changes: Vec<f32>,
}

impl Channel {
    fn audible(interleaved: &[f32], number: usize, count: usize) -> Option<Self> {
        let samples: Vec<f32> = interleaved
            .chunks_exact(count)
            .map(|instant| instant[number])
            .collect();
        let powers: Vec<f32> = samples.chunks(FRAME_SAMPLES).map(level::power).collect();
        let loudest = powers.iter().copied().fold(0.0, f32::max);
        if loudest < SILENCE_POWER {
            return None;
        }
        // What is 20 dB down counts as nothing, since one microphone picks up that much of the other.
        let level = |power: f32| (power + loudest * 1e-2).ln();
        let change = |pair: &[f32]| (level(pair[1]) - level(pair[0])).clamp(-2.0, 2.0);
        Some(Self {
            number,
            waveform: unit(samples.iter().copied().step_by(STRIDE).collect()),
            level_changes: unit(powers.windows(2).map(change).collect()),
            samples,
        })
    }

    fn is_related_to(&self, other: &Self) -> bool {
        dot(&self.waveform, &other.waveform).abs() > RELATED_WAVEFORMS
            || dot(&self.level_changes, &other.level_changes) > RELATED_LEVELS
    }
}

/// Drops each channel that only mixes others which are unrelated, as a recorder's first track does.
/// It would tie them together.
fn drop_mixes(channels: &mut Vec<Channel>) {
    if channels.len() < 3 {
        return;
    }
    let related = |channel: &Channel| -> ChannelSet {
        let others = channels
            .iter()
            .enumerate()
            .filter(|(_, other)| channel.is_related_to(other));
        others.map(|(index, _)| 1 << index).sum()
    };
    let relations: Vec<ChannelSet> = channels.iter().map(related).collect();
    let ties = |index: usize| {
        let mut neighbours =
            (0..relations.len()).filter(|other| relations[index] >> other & 1 == 1);
        neighbours.any(|neighbour| relations[index] & !relations[neighbour] != 0)
    };
    let mut basis: Vec<Vec<f32>> = Vec::new();
    for index in (0..channels.len()).filter(|&index| !ties(index)) {
        let rest = unexplained(&channels[index].waveform, &basis);
        if dot(&rest, &rest) > UNEXPLAINED / 10.0 {
            basis.push(unit(rest));
        }
    }
    for index in (0..channels.len()).rev().filter(|&index| ties(index)) {
        let rest = unexplained(&channels[index].waveform, &basis);
        if dot(&rest, &rest) < UNEXPLAINED {
            channels.remove(index);
        }
    }
}

/// What is left of the waveform without its parts along an orthonormal basis.
fn unexplained(waveform: &[f32], basis: &[Vec<f32>]) -> Vec<f32> {
    let mut rest = waveform.to_vec();
    for direction in basis {
        let share = dot(&rest, direction);
        rest.iter_mut()
            .zip(direction)
            .for_each(|(rest, direction)| *rest -= share * direction);
    }
    rest
}

fn unit(mut values: Vec<f32>) -> Vec<f32> {
    let length = dot(&values, &values).sqrt().max(f32::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value /= length);
    values
}

fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}
