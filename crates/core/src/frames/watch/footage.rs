//! Covers what moves: one frame for each shot, and more along a long one while it keeps changing.

use super::stills::Still;
use super::{Sample, Step};
use crate::frames::{Candidate, Duplicates, Micros, Rank};
use std::ops::Range;
use std::sync::Arc;

/// Times are in seconds. Motion between two stills that is shorter than this is a transition.
const LONGEST_TRANSITION: f64 = 2.5;
/// What looks like a longer fade is a slow pan.
const LONGEST_FADE: f64 = 6.0;
/// Mean differences of two outlines. Below the first they are one view, and above the second two scenes.
const SAME_VIEW: f32 = 3.0;
const OTHER_SCENE: f32 = 30.0;

/// What is kept of each sample.
struct Mark {
    time: Micros,
    key: bool,
    /// Seconds since the last key frame, all of which must be decoded to reach this one.
    depth: f32,
    detail: u32,
    outline: [u8; 144],
    /// The share of the cells outside the mask that changed since the sample before.
    moved: f32,
    distance: f32,
    /// How much of the picture changed its brightness or colour, wherever that is.
    recolouring: f32,
}

pub struct Shots {
    pub candidates: Vec<Candidate>,
    pub text_heavy: bool,
    pub very_dynamic: bool,
}

pub struct Footage {
    cut_threshold: Option<f64>,
    duplicates: Duplicates,
    base_interval: f64,
    marks: Vec<Mark>,
    previous: Option<(Arc<Sample>, [u8; 48])>,
    /// Votes against and for text.
    text_votes: [usize; 2],
}

impl Footage {
    pub fn new(cut_threshold: Option<f64>, duplicates: Duplicates, base_interval: f64) -> Self {
        Self {
            cut_threshold,
            duplicates,
            base_interval,
            marks: Vec::new(),
            previous: None,
            text_votes: [0; 2],
        }
    }

    pub fn push(
        &mut self,
        Step {
            sample,
            changed,
            mask,
        }: &Step,
    ) {
        let (thumb, histogram) = (&sample.thumb, sample.thumb.histogram());
        let (distance, recolouring) = match self.previous.replace((sample.clone(), histogram)) {
            Some((previous, before)) => (
                previous.thumb.distance(thumb),
                mean_difference(&before, &histogram) * 8.0 / 255.0,
            ),
            None => (0.0, 0.0),
        };
        let detail = thumb.detail().map(u32::from).sum();
        if self.marks.len().is_multiple_of(5) && detail > 0 {
            self.text_votes[usize::from(thumb.is_text_heavy())] += 1;
        }
        let moved = changed.without(mask).share();
        let depth = self
            .marks
            .last()
            .filter(|_| !sample.key)
            .map_or(0.0, |last| last.depth + sample.time.since(last.time) as f32);
        self.marks.push(Mark {
            time: sample.time,
            key: sample.key,
            depth,
            detail,
            outline: thumb.outline(),
            moved,
            distance,
            recolouring,
        });
    }

    /// A cut stands out from the motion on both sides of it.
    fn is_cut(&self, index: usize) -> bool {
        let mark = &self.marks[index];
        let around = |measure: fn(&Mark) -> f32| {
            let neighbours =
                [index - 1, index + 1].map(|index| self.marks.get(index).map_or(0.0, measure));
            neighbours[0].max(neighbours[1])
        };
        let (motion, flicker) = (
            around(|mark| mark.distance),
            around(|mark| mark.recolouring),
        );
        match self.cut_threshold {
            Some(threshold) => {
                f64::from(mark.distance - self.marks[index - 1].distance) > threshold
            }
            // Encoders put a key frame at a cut, so there less evidence will do.
            None => {
                let margin = if mark.key { 1.25 } else { 1.8 };
                mark.distance > 0.06
                    && (mark.distance > margin * motion
                        || mark.recolouring > (1.5 * margin * flicker).max(0.12))
            }
        }
    }

    pub fn finish(&self, stills: &[Still], fades: &[Range<Micros>], end: Micros) -> Shots {
        let still_at = |time: Micros| {
            stills[..stills.partition_point(|still| still.start <= time)]
                .last()
                .filter(|still| time < still.end)
        };
        let in_fade = |time: Micros| {
            let fade = fades[..fades.partition_point(|fade| fade.start <= time)].last();
            fade.is_some_and(|fade| time < fade.end && fade.end.since(fade.start) < LONGEST_FADE)
        };
        let is_moving = |mark: &Mark| {
            !in_fade(mark.time) && still_at(mark.time).is_none_or(|still| still.partly_footage)
        };
        let cuts = (1..self.marks.len()).filter(|&index| self.is_cut(index));
        let edges: Vec<usize> = [0]
            .into_iter()
            .chain(cuts)
            .chain([self.marks.len()])
            .collect();
        let mut candidates = Vec::new();
        let mut shown: Option<&Mark> = None;
        for shot in edges.windows(2).map(|edge| &self.marks[edge[0]..edge[1]]) {
            let mut needs_frame = shot.iter().all(|mark| still_at(mark.time).is_none());
            let mut moved = 0.0;
            for stretch in shot.chunk_by(|one, next| is_moving(one) == is_moving(next)) {
                let length = stretch[stretch.len() - 1].time.since(stretch[0].time);
                if !is_moving(&stretch[0]) || (length < LONGEST_TRANSITION && !needs_frame) {
                    shown = stretch
                        .iter()
                        .rfind(|mark| still_at(mark.time).is_some())
                        .or(shown);
                    continue;
                }
                let slots = ((length / self.base_interval) as usize).max(1);
                for slot in stretch.chunks(stretch.len().div_ceil(slots)) {
                    let best = best_of(slot);
                    let novelty = shown.map_or(f32::MAX, |shown| {
                        mean_difference(&shown.outline, &best.outline)
                    });
                    moved += slot.iter().map(|mark| mark.moved).sum::<f32>();
                    // Scrolled text has the outline that it had, so much motion counts as new too.
                    let is_new =
                        self.duplicates == Duplicates::Keep || novelty > SAME_VIEW || moved > 1.0;
                    let is_held = still_at(best.time).is_some();
                    if best.detail > 0
                        && (needs_frame || (is_new && (!is_held || novelty > 2.0 * SAME_VIEW)))
                    {
                        let rank = if needs_frame || novelty > OTHER_SCENE {
                            Rank::Scene
                        } else {
                            Rank::Grid
                        };
                        candidates.push(Candidate {
                            time: best.time,
                            rank,
                        });
                        (shown, needs_frame, moved) = (Some(best), false, 0.0);
                    }
                }
            }
        }
        let seconds = self
            .marks
            .first()
            .map_or(0.0, |first| end.since(first.time));
        Shots {
            candidates,
            text_heavy: self.text_votes[1] * 2 > self.text_votes[0],
            very_dynamic: edges.len() as f64 > seconds / (2.0 * self.base_interval) + 2.0,
        }
    }
}

/// The sharpest sample, since blur and blends have weaker edges. One that is cheap to reach wins if it comes close.
fn best_of(slot: &[Mark]) -> &Mark {
    let worth = |mark: &Mark| {
        mark.detail as f32
            * if mark.key {
                1.5
            } else {
                1.0 / (1.0 + 0.2 * mark.depth)
            }
    };
    slot.iter()
        .rev()
        .max_by(|one, other| worth(one).total_cmp(&worth(other)))
        .expect("a slot is never empty")
}

fn mean_difference(one: &[u8], other: &[u8]) -> f32 {
    one.iter()
        .zip(other)
        .map(|(one, other)| f32::from(one.abs_diff(*other)))
        .sum::<f32>()
        / one.len() as f32
}
