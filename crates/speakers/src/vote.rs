//! Gives each passage to a person, and has the windows vote on who speaks in each frame.

use crate::clustering::{Cluster, people};
use crate::sighting::*;
use std::collections::{BTreeMap, VecDeque};
use std::f32::consts::TAU;
use video_mcp_core::Millis;
use video_mcp_core::transcript::{Speakers, Turn};
use video_mcp_speech::audio::SAMPLE_RATE;

/// One more person speaks where the voices' probabilities sum to more than each of these. The model
/// misses far more overlap than it invents.
const COUNTS: [f32; 4] = [0.45, 1.2, 2.5, 3.5];
const MIN_VOTE: f32 = 0.1;
/// Two passages that share so many frames are two people's.
const CLASH_FRAMES: usize = 15;
/// A turn runs on through a pause up to this long.
const PAUSE: Millis = Millis(600);
const SHORTEST_TURN: Millis = Millis(150);
/// The model notices a voice this late.
const LAG: Millis = Millis(40);

/// In order of their start. People have numbers, in no particular order.
pub fn turns(stretches: &[Stretch], wanted: Speakers) -> Vec<Turn<usize>> {
    let windows = || {
        stretches
            .iter()
            .flat_map(|stretch| &stretch.windows)
            .enumerate()
    };
    let passages = windows().flat_map(|(index, (_, sightings))| passages_of(index, sightings));
    let people = people(passages.map(|(.., cluster)| cluster).collect(), wanted);
    let mut poll = Poll::default();
    for (index, (start, sightings)) in windows() {
        poll.add(*start, &activities(passages_of(index, sightings), &people));
    }
    poll.finish()
}

fn passages_of(
    window: usize,
    sightings: &[Sighting],
) -> impl Iterator<Item = (&Sighting, &Passage, Cluster)> {
    sightings
        .iter()
        .enumerate()
        .flat_map(move |(index, sighting)| {
            sighting.passages.iter().map(move |passage| {
                (
                    sighting,
                    passage,
                    Cluster::of(passage, sighting, (window, index)),
                )
            })
        })
}

/// For each person in one window, how likely it is that they speak in each frame.
fn activities<'a>(
    passages: impl Iterator<Item = (&'a Sighting, &'a Passage, Cluster)>,
    people: &[Cluster],
) -> BTreeMap<usize, Vec<u8>> {
    let ranked = |(sighting, passage, own): (&'a Sighting, &'a Passage, Cluster)| {
        let mut likeliest: Vec<(usize, f32)> = people
            .iter()
            .map(|person| person.likeness(&own))
            .enumerate()
            .collect();
        likeliest.sort_by(|one, other| other.1.total_cmp(&one.1));
        (sighting, passage, likeliest)
    };
    let mut passages: Vec<_> = passages.map(ranked).collect();
    passages.sort_by(|one, other| other.2[0].1.total_cmp(&one.2[0].1));
    let mut activities: BTreeMap<usize, Vec<u8>> = BTreeMap::new();
    for (sighting, passage, likeliest) in passages {
        let is_free = |(person, _): &&(usize, f32)| {
            let clashes = |taken: &Vec<u8>| {
                let both =
                    |&frame: &usize| taken[frame].min(sighting.activity[frame]) > CERTAIN / 2;
                passage.frames.clone().filter(both).count() > CLASH_FRAMES
            };
            !activities.get(person).is_some_and(clashes)
        };
        let (person, _) = *likeliest.iter().find(is_free).unwrap_or(&likeliest[0]);
        let activity = activities.entry(person).or_insert(vec![0; WINDOW_FRAMES]);
        for frame in passage.frames.clone() {
            activity[frame] = CERTAIN.min(activity[frame] + sighting.activity[frame]);
        }
    }
    activities
}

#[derive(Clone, Default)]
struct Ballots {
    weight: f32,
    votes: BTreeMap<usize, f32>,
}

/// Counts the frames that no further window will reach.
#[derive(Default)]
struct Poll {
    /// The frame at the front of `open`, counted from time zero.
    first: usize,
    open: VecDeque<Ballots>,
    turns: BTreeMap<usize, Vec<Turn<usize>>>,
}

impl Poll {
    fn add(&mut self, start: Millis, activities: &BTreeMap<usize, Vec<u8>>) {
        let sample = start.0 as usize * SAMPLE_RATE / 1000;
        let first = (sample + FRAME_SAMPLES / 2) / FRAME_SAMPLES;
        self.close_before(first);
        self.first = first;
        self.open.resize(WINDOW_FRAMES, Ballots::default());
        for (frame, ballots) in self.open.iter_mut().enumerate() {
            // A window knows least at its edges.
            let weight = 0.54 - 0.46 * (TAU * frame as f32 / WINDOW_FRAMES as f32).cos();
            ballots.weight += weight;
            for (&person, activity) in activities
                .iter()
                .filter(|(_, activity)| activity[frame] > 0)
            {
                *ballots.votes.entry(person).or_default() +=
                    weight * f32::from(activity[frame]) / f32::from(CERTAIN);
            }
        }
    }

    fn close_before(&mut self, end: usize) {
        let time = |frame: usize| {
            Millis(((frame * FRAME_SAMPLES + FIRST_FRAME_SAMPLE) * 1000 / SAMPLE_RATE) as u64)
        };
        while let Some(Ballots { weight, votes }) = self.open.pop_front_if(|_| self.first < end) {
            let total = votes.values().sum::<f32>() / weight;
            let mut votes: Vec<(usize, f32)> = votes
                .into_iter()
                .filter(|(_, vote)| vote / weight > MIN_VOTE)
                .collect();
            votes.sort_by(|one, other| other.1.total_cmp(&one.1));
            let (start, end) = (time(self.first), time(self.first + 1));
            for (speaker, _) in votes
                .into_iter()
                .take(COUNTS.partition_point(|&least| total > least))
            {
                let own = self.turns.entry(speaker).or_default();
                match own.last_mut().filter(|last| start - last.end <= PAUSE) {
                    Some(last) => last.end = end,
                    None => own.push(Turn {
                        start,
                        end,
                        speaker,
                    }),
                }
            }
            self.first += 1;
        }
    }

    fn finish(mut self) -> Vec<Turn<usize>> {
        self.close_before(usize::MAX);
        let all = self
            .turns
            .into_values()
            .flatten()
            .filter(|turn| turn.end - turn.start >= SHORTEST_TURN);
        let mut turns: Vec<_> = all
            .map(|turn| Turn {
                start: turn.start - LAG,
                ..turn
            })
            .collect();
        turns.sort_by_key(|turn| turn.start);
        turns
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::campplus::VECTOR_WIDTH;
    use proptest::prelude::*;

    /// Each person speaks alone for one window. `noise` varies their vectors.
    fn recording(people: &[(usize, ChannelSet)], noise: &[i8]) -> Vec<Stretch> {
        let window = |(index, &(voice, channels)): (usize, &(usize, ChannelSet))| {
            let value =
                |at: usize| 90 * i8::from(at % 8 == voice) + noise[(index * 31 + at) % noise.len()];
            let passage = Passage {
                frames: 0..WINDOW_FRAMES,
                speech: Millis(9900),
                vector: (0..VECTOR_WIDTH).map(value).collect(),
            };
            let sighting = Sighting {
                activity: vec![CERTAIN; WINDOW_FRAMES],
                channels,
                passages: vec![passage],
            };
            (Millis(11_000 * index as u64), vec![sighting])
        };
        vec![Stretch {
            windows: people.iter().enumerate().map(window).collect(),
            until: Millis::END,
        }]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_person_is_a_voice_in_a_channel_and_keeps_one_label(
            people in prop::collection::vec((0..7usize, 1..3u64), 1..90),
            noise in prop::collection::vec(-20..20i8, 211),
        ) {
            let stretches = recording(&people, &noise);
            let found = turns(&stretches, Speakers::ANY);
            prop_assert_eq!(found.len(), people.len());
            for (one, own) in found.iter().zip(&people) {
                for (other, theirs) in found.iter().zip(&people) {
                    prop_assert_eq!(one.speaker == other.speaker, own == theirs);
                }
            }
            let two = turns(&stretches, Speakers { count: Some(2) });
            let labels: std::collections::BTreeSet<usize> = two.iter().map(|turn| turn.speaker).collect();
            prop_assert!(labels.len() == 2 || people.iter().all(|one| *one == people[0]));
        }
    }

    #[test]
    fn silence_has_no_turns() {
        let silence = Stretch {
            windows: vec![(Millis(3), Vec::new())],
            until: Millis(5003),
        };
        assert_eq!(turns(&[silence], Speakers { count: Some(3) }), []);
    }
}
