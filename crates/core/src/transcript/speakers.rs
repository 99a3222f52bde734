//! Gives each word to the person who was speaking at its time.

use super::breaks::{Break, breaks};
use super::{Segment, Transcript};
use crate::{Millis, Result, fail};
use std::collections::BTreeMap;
use std::ops::Range;

/// A word that nobody's turn covers goes to the nearest. This is what each millisecond of the way costs.
const DISTANCE_COST: f64 = 0.01;
/// After a pause this long, a new speaker is as likely as after a comma.
const PAUSE: Millis = Millis(300);

/// How many people a caller says there are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speakers {
    pub count: Option<usize>,
}

impl Speakers {
    pub const MOST: usize = 100;
    pub const ANY: Self = Self { count: None };

    pub fn exactly(count: i64) -> Result<Self> {
        let Some(count) = usize::try_from(count)
            .ok()
            .filter(|count| (1..=Self::MOST).contains(count))
        else {
            fail!(
                InvalidArgument,
                "speakers must be true, or a count from 1 to {}, not {count}.",
                Self::MOST
            );
        };
        Ok(Self { count: Some(count) })
    }
}

/// One person's stretch of speech. Other people's may overlap it.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn<Speaker = String> {
    pub start: Millis,
    pub end: Millis,
    pub speaker: Speaker,
}

/// The times at which one person speaks, in order and apart.
struct Voice(Vec<Range<Millis>>);

impl Voice {
    /// The milliseconds of a word in which this person is silent, and a little for the way to their speech.
    fn misfit(&self, word: &Range<Millis>) -> f64 {
        let first = self.0.partition_point(|turn| turn.end <= word.start);
        let overlapping = self.0[first..]
            .iter()
            .take_while(|turn| turn.start < word.end);
        let covered: u64 = overlapping
            .map(|turn| (turn.end.min(word.end) - turn.start.max(word.start)).0)
            .sum();
        let around = &self.0[first.saturating_sub(1)..self.0.len().min(first + 1)];
        let distances = around
            .iter()
            .map(|turn| (turn.start - word.end).max(word.start - turn.end).0);
        ((word.end - word.start).0 - covered) as f64
            + DISTANCE_COST * distances.min().unwrap_or(0) as f64
    }
}

/// The least part of a segment that has one speaker.
struct Unit {
    first_byte: usize,
    time: Range<Millis>,
    /// What a change of speaker before it costs, in milliseconds of misfit.
    change_cost: f64,
}

impl Transcript {
    /// The same words, cut wherever the speaker changes. People are numbered by their first word.
    /// `turns` are in order of their start, and no two of one person overlap.
    pub fn with_speakers(&self, turns: &[Turn<usize>]) -> Self {
        let mut voices: BTreeMap<usize, Voice> = BTreeMap::new();
        for turn in turns {
            voices
                .entry(turn.speaker)
                .or_insert(Voice(Vec::new()))
                .0
                .push(turn.start..turn.end);
        }
        let (numbers, voices): (Vec<usize>, Vec<Voice>) = voices.into_iter().unzip();
        if voices.is_empty() {
            return self.clone();
        }
        let mut parts: Vec<(Segment, usize)> = self
            .segments
            .iter()
            .flat_map(|segment| split(segment, &voices))
            .collect();
        parts.sort_by_key(|(part, _)| part.start);

        let mut names = BTreeMap::new();
        let mut name_of = |speaker: usize| {
            let next = names.len() + 1;
            names
                .entry(speaker)
                .or_insert_with(|| format!("Speaker {next}"))
                .clone()
        };
        let named = |(part, voice): (Segment, usize)| Segment {
            speaker: Some(name_of(numbers[voice])),
            ..part
        };
        let segments = parts.into_iter().map(named).collect();
        let named = |turn: &Turn<usize>| Turn {
            start: turn.start,
            end: turn.end,
            speaker: name_of(turn.speaker),
        };
        Self {
            language: self.language.clone(),
            segments,
            turns: turns.iter().map(named).collect(),
            hides_words: self.hides_words,
        }
    }

    /// The turns that were heard, or else those of the segments' speakers. Each person's are joined
    /// where they touch.
    pub fn joined_turns(&self) -> Vec<Turn> {
        let of_segment = |segment: &Segment| {
            Some(Turn {
                start: segment.start,
                end: segment.end,
                speaker: segment.speaker.clone()?,
            })
        };
        let turns = match self.turns.is_empty() {
            true => self.segments.iter().filter_map(of_segment).collect(),
            false => self.turns.clone(),
        };
        let (mut joined, mut latest) = (Vec::<Turn>::new(), BTreeMap::<String, usize>::new());
        for turn in turns {
            match latest
                .get(&turn.speaker)
                .filter(|&&at| joined[at].end >= turn.start)
            {
                Some(&at) => joined[at].end = joined[at].end.max(turn.end),
                None => {
                    latest.insert(turn.speaker.clone(), joined.len());
                    joined.push(turn);
                }
            }
        }
        joined
    }
}

/// Each part, with the index of its voice.
fn split(segment: &Segment, voices: &[Voice]) -> Vec<(Segment, usize)> {
    let units = units(segment);
    let chosen = cheapest_voices(&units, voices);
    let mut first = 0;
    let part = |run: &[usize]| {
        let own = first..first + run.len();
        first = own.end;
        if own.len() == units.len() {
            return (segment.clone(), run[0]);
        }
        let end_byte = units
            .get(own.end)
            .map_or(segment.text.len(), |next| next.first_byte);
        let text = segment.text[units[own.start].first_byte..end_byte].trim();
        let mut part = segment.with_text(
            units[own.start].time.start,
            units[own.end - 1].time.end,
            text,
        );
        part.words = segment.words.get(own).unwrap_or_default().to_vec();
        (part, run[0])
    };
    chosen.chunk_by(|one, next| one == next).map(part).collect()
}

/// Its words if they have times, and otherwise its sentences, which share its time by their lengths.
fn units(segment: &Segment) -> Vec<Unit> {
    let places: BTreeMap<usize, Break> = breaks(&segment.text).into_iter().collect();
    let cost = |first_byte: usize, pause: Millis| match places.get(&first_byte) {
        Some(Break::Sentence) => 60.0,
        Some(Break::Clause) => 200.0,
        Some(_) if pause >= PAUSE => 200.0,
        Some(_) => 450.0,
        None => f64::INFINITY,
    };
    let Some(word_bytes) = segment.word_bytes() else {
        return vec![Unit {
            first_byte: 0,
            time: segment.start..segment.end,
            change_cost: 0.0,
        }];
    };
    if let Some(first) = segment.words.first() {
        let mut previous_end = first.start;
        let unit = |(index, (word, bytes)): (usize, (&super::Word, Range<usize>))| {
            let pause = word.start - std::mem::replace(&mut previous_end, word.end);
            Unit {
                first_byte: if index == 0 { 0 } else { bytes.start },
                time: word.start..word.end.max(word.start),
                change_cost: cost(bytes.start, pause),
            }
        };
        return segment
            .words
            .iter()
            .zip(word_bytes)
            .enumerate()
            .map(unit)
            .collect();
    }
    let sentences = places
        .iter()
        .filter(|(_, place)| **place == Break::Sentence);
    let length = segment.text.len();
    let edges: Vec<usize> = [0]
        .into_iter()
        .chain(sentences.map(|(&byte, _)| byte))
        .chain([length])
        .collect();
    let time = |byte: usize| {
        segment.start + Millis((segment.end - segment.start).0 * byte as u64 / length.max(1) as u64)
    };
    let unit = |&[first_byte, end]: &[usize; 2]| Unit {
        first_byte,
        time: time(first_byte)..time(end),
        change_cost: cost(first_byte, Millis::ZERO),
    };
    edges.array_windows().map(unit).collect()
}

/// A voice for each unit, by Viterbi's method. Times are rough, so a change is drawn to punctuation.
fn cheapest_voices(units: &[Unit], voices: &[Voice]) -> Vec<usize> {
    let cheapest = |costs: &[f64]| {
        (0..costs.len())
            .min_by(|&one, &other| costs[one].total_cmp(&costs[other]))
            .unwrap_or(0)
    };
    let mut costs = vec![0.0; voices.len()];
    // For each unit and voice, the voice of the unit before.
    let mut trail: Vec<Vec<usize>> = Vec::new();
    for unit in units {
        let best = cheapest(&costs);
        let after_change = costs[best] + unit.change_cost;
        trail.push(
            (0..voices.len())
                .map(|voice| {
                    if after_change < costs[voice] {
                        best
                    } else {
                        voice
                    }
                })
                .collect(),
        );
        for (cost, voice) in costs.iter_mut().zip(voices) {
            *cost = cost.min(after_change) + voice.misfit(&unit.time);
        }
    }
    let mut voice = cheapest(&costs);
    let mut chosen: Vec<usize> = trail
        .iter()
        .rev()
        .map(|before| {
            let own = voice;
            voice = before[own];
            own
        })
        .collect();
    chosen.reverse();
    chosen
}
