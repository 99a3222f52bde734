//! Gathers the passages' vectors into people.

use crate::sighting::{ChannelSet, Passage, Sighting, WINDOW_SAMPLES, dot};
use crate::stream::STEP;
use std::collections::{BTreeMap, BTreeSet};
use video_mcp_core::transcript::Speakers;
use video_mcp_speech::audio::SAMPLE_RATE;

/// Passages are first gathered while their mean cosine is over the first of these. The others serve
/// when that leaves fewer people than the caller says there are.
const LINKS: [f32; 5] = [0.5, 0.6, 0.7, 0.8, 0.9];
/// A group is nobody of its own if it has less speech than both of these.
const MIN_SECONDS: f32 = 2.5;
const MIN_SHARE: f32 = 0.005;
/// Two groups are one person if their cosine would be over this, given plenty of speech.
const SAME_PERSON: f32 = 0.65;
/// The vector of this much speech is half noise.
const NOISY_SECONDS: f32 = 1.5;
/// What it takes from the cosine if the segmentation model always told two groups apart.
const TOLD_APART: f32 = 0.3;

/// Passages that are taken to be one person's.
#[derive(Clone)]
pub struct Cluster {
    count: f32,
    /// Of the passages' unit vectors.
    mean: Vec<f32>,
    /// Their sum, with each weighted by its seconds.
    centre: Vec<f32>,
    seconds: f32,
    /// How many of the passages are loud in each set of channels.
    channels: BTreeMap<ChannelSet, f32>,
    /// The window and the sighting of each passage.
    sightings: BTreeSet<(usize, usize)>,
}

impl Cluster {
    pub fn of(passage: &Passage, sighting: &Sighting, place: (usize, usize)) -> Self {
        let mut mean: Vec<f32> = passage.vector.iter().copied().map(f32::from).collect();
        let length = dot(&mean, &mean).sqrt().max(1.0);
        mean.iter_mut().for_each(|value| *value /= length);
        // Windows overlap, so speech is met several times.
        let seconds = (passage.speech.seconds() * STEP.seconds()) as f32
            / (WINDOW_SAMPLES / SAMPLE_RATE) as f32;
        Self {
            count: 1.0,
            centre: mean.iter().map(|value| value * seconds).collect(),
            mean,
            seconds,
            channels: [(sighting.channels, 1.0)].into(),
            sightings: [place].into(),
        }
    }

    fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.seconds += other.seconds;
        for (mean, more) in self.mean.iter_mut().zip(other.mean) {
            *mean += (more - *mean) * other.count / self.count;
        }
        self.centre
            .iter_mut()
            .zip(other.centre)
            .for_each(|(sum, more)| *sum += more);
        for (set, count) in other.channels {
            *self.channels.entry(set).or_default() += count;
        }
        self.sightings.extend(other.sightings);
    }

    /// The share of pairs of passages that have no channel in common, and so are two people's.
    fn apart_by_channel(&self, other: &Self) -> f32 {
        let pairs = self
            .channels
            .iter()
            .flat_map(|own| other.channels.iter().map(move |theirs| (own, theirs)));
        let apart = pairs.filter(|(own, theirs)| own.0 & theirs.0 == 0);
        apart.map(|(own, theirs)| own.1 * theirs.1).sum::<f32>() / (self.count * other.count)
    }

    /// The mean cosine of their passages.
    fn link(&self, other: &Self) -> f32 {
        dot(&self.mean, &other.mean) - self.apart_by_channel(other)
    }

    /// The cosine of their centres.
    pub fn likeness(&self, other: &Self) -> f32 {
        let lengths = (dot(&self.centre, &self.centre) * dot(&other.centre, &other.centre)).sqrt();
        dot(&self.centre, &other.centre) / lengths.max(f32::MIN_POSITIVE)
            - self.apart_by_channel(other)
    }

    /// Their likeness, allowing for the noise in little speech, and for windows that have both.
    fn evidence_of_sameness(&self, other: &Self) -> f32 {
        let clarity = |one: &Self| (one.seconds / (one.seconds + NOISY_SECONDS)).sqrt();
        let (fewer, more) = if self.count < other.count {
            (self, other)
        } else {
            (other, self)
        };
        let is_told_apart = |&&(window, sighting): &&(usize, usize)| {
            let mut there = more.sightings.range((window, 0)..(window + 1, 0));
            there.next().is_some() && !more.sightings.contains(&(window, sighting))
        };
        let told_apart = fewer.sightings.iter().filter(is_told_apart).count() as f32
            / fewer.sightings.len() as f32;
        self.likeness(other) / (clarity(self) * clarity(other)) - TOLD_APART * told_apart
    }

    /// Ward's measure of what is lost by joining them. It keeps the large groups apart longest.
    fn loss(&self, other: &Self) -> f32 {
        (1.0 - self.likeness(other)) * self.seconds * other.seconds / (self.seconds + other.seconds)
    }
}

/// One cluster for each person. There are fewer than were asked for only if there are too few passages.
pub fn people(passages: Vec<Cluster>, wanted: Speakers) -> Vec<Cluster> {
    let total: f32 = passages.iter().map(|one| one.seconds).sum();
    let mut groups = Vec::new();
    for link in LINKS {
        let mut found = linked(passages.clone(), link);
        let largest = found.iter().map(|one| one.seconds).fold(0.0, f32::max);
        found.retain(|one| one.seconds >= MIN_SECONDS.min(MIN_SHARE * total).min(largest));
        if found.len() > groups.len() {
            groups = found;
        }
        if wanted.count.is_none_or(|count| groups.len() >= count) {
            break;
        }
    }
    match wanted.count {
        None => joined(groups, 1, SAME_PERSON, Cluster::evidence_of_sameness),
        Some(count) => joined(groups, count, f32::MIN, |one, other| -one.loss(other)),
    }
}

/// Average linkage, by a chain of nearest neighbours. That needs no table of all the pairs.
fn linked(mut open: Vec<Cluster>, least_link: f32) -> Vec<Cluster> {
    let (mut chain, mut done) = (Vec::<Cluster>::new(), Vec::new());
    while let Some(last) = chain.pop().or_else(|| open.pop()) {
        let back = chain
            .last()
            .map_or(f32::MIN, |previous| previous.link(&last));
        let links = open.iter().map(|other| last.link(other)).enumerate();
        let nearest = links.max_by(|one, other| one.1.total_cmp(&other.1));
        if let Some((index, _)) = nearest.filter(|&(_, link)| link > back.max(least_link)) {
            chain.extend([last, open.swap_remove(index)]);
        } else if let Some(mut previous) = chain.pop() {
            previous.absorb(last);
            open.push(previous);
        } else {
            done.push(last);
        }
    }
    done
}

/// Joins the best pair while its `worth` is over `least`, down to `fewest` clusters.
fn joined(
    clusters: Vec<Cluster>,
    fewest: usize,
    least: f32,
    worth: impl Fn(&Cluster, &Cluster) -> f32,
) -> Vec<Cluster> {
    let mut live: BTreeMap<usize, Cluster> = BTreeMap::new();
    // Pairs that are worth joining, the best last.
    let mut pairs: Vec<(f32, usize, usize)> = Vec::new();
    let mut waiting = clusters;
    let mut numbers = 0..;
    loop {
        for (cluster, number) in waiting.drain(..).zip(&mut numbers) {
            let all = live
                .iter()
                .map(|(&other, theirs)| (worth(&cluster, theirs), number, other));
            pairs.extend(all.filter(|pair| pair.0 > least));
            live.insert(number, cluster);
        }
        pairs.sort_by(|one, other| one.0.total_cmp(&other.0));
        let Some((_, one, other)) = pairs.pop().filter(|_| live.len() > fewest) else {
            return live.into_values().collect();
        };
        pairs.retain(|pair| ![one, other].contains(&pair.1) && ![one, other].contains(&pair.2));
        let both = [one, other]
            .into_iter()
            .filter_map(|number| live.remove(&number));
        waiting.extend(both.reduce(|mut kept, gone| {
            kept.absorb(gone);
            kept
        }));
    }
}
