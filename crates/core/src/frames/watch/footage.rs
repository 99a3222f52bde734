//! Covers what moves: one frame for each shot, and more along a long one while it keeps changing.

use super::cuts::{Difference, Neighbourhood};
use super::stills::Stills;
use super::{Findings, Sample, Step};
use crate::frames::thumb::{Histogram, Outline};
use crate::frames::{Candidate, Duplicates, Micros, Rank, Thumb};
use std::sync::Arc;

/// Motion between two stills that is shorter than this is a transition.
const LONGEST_TRANSITION_SECONDS: f64 = 2.5;
/// What looks like a longer fade is a slow pan.
const LONGEST_FADE_SECONDS: f64 = 6.0;
/// Two outlines that differ by no more than this show one view.
const SAME_VIEW: f32 = 3.0;
/// The same during a still, which has a frame already.
const SAME_VIEW_IN_STILL: f32 = 6.0;
/// Two outlines that differ by more than this show two scenes.
const OTHER_SCENE: f32 = 30.0;
/// Scrolled text has the outline that it had, so a view is also new once this many pictures' worth
/// has moved.
const MOTION_OF_NEW_VIEW: f32 = 1.0;
const SAMPLES_PER_TEXT_VOTE: usize = 5;
/// A video is text-heavy unless this many times more samples vote against it than for it.
const TEXT_VOTE_WEIGHT: usize = 2;
/// A video is very dynamic with more than one cut in this many base intervals.
const INTERVALS_PER_CUT: f64 = 2.0;
/// A key frame is as good as another frame with this many times its detail.
const KEY_FRAME_WORTH: f32 = 1.5;
/// What each second of decoding takes from a frame's worth.
const DECODING_COST: f32 = 0.2;

/// What is kept of each sample.
struct Summary {
    time: Micros,
    key: bool,
    /// All of these must be decoded to reach this frame.
    seconds_since_key: f32,
    detail: u32,
    outline: Outline,
    moved_share: f32,
    difference: Difference,
}

struct Previous {
    sample: Arc<Sample>,
    histogram: Histogram,
}

pub struct Footage {
    cut_threshold: Option<f64>,
    duplicates: Duplicates,
    base_interval: f64,
    summaries: Vec<Summary>,
    previous: Option<Previous>,
    votes_for_text: usize,
    votes_against_text: usize,
}

impl Footage {
    pub fn new(cut_threshold: Option<f64>, duplicates: Duplicates, base_interval: f64) -> Self {
        Self {
            cut_threshold,
            duplicates,
            base_interval,
            summaries: Vec::new(),
            previous: None,
            votes_for_text: 0,
            votes_against_text: 0,
        }
    }

    pub fn push(&mut self, step: &Step) {
        let sample = &step.sample;
        let detail = sample.thumb.total_detail();
        if self.summaries.len().is_multiple_of(SAMPLES_PER_TEXT_VOTE) && detail > 0 {
            if sample.thumb.is_text_heavy() {
                self.votes_for_text += 1;
            } else {
                self.votes_against_text += 1;
            }
        }
        let seconds_since_key = match self.summaries.last() {
            Some(last) if !sample.key => {
                last.seconds_since_key + sample.time.since(last.time) as f32
            }
            _ => 0.0,
        };
        let difference = self.advance_to(sample);
        self.summaries.push(Summary {
            time: sample.time,
            key: sample.key,
            seconds_since_key,
            detail,
            outline: sample.thumb.outline(),
            moved_share: step.moved_share(),
            difference,
        });
    }

    pub fn latest_picture(&self) -> Option<&Thumb> {
        self.previous
            .as_ref()
            .map(|previous| &previous.sample.thumb)
    }

    fn advance_to(&mut self, sample: &Arc<Sample>) -> Difference {
        let histogram = sample.thumb.histogram();
        let difference = self.previous.as_ref().map(|previous| Difference {
            distance: previous.sample.thumb.distance(&sample.thumb),
            recolouring: previous.histogram.distance(&histogram),
        });
        let sample = sample.clone();
        self.previous = Some(Previous { sample, histogram });
        difference.unwrap_or_default()
    }

    /// The candidates are those of the footage alone.
    pub fn finish(&self, stills: &Stills, end: Micros) -> Findings {
        let mut coverage = Coverage {
            footage: self,
            stills,
            candidates: Vec::new(),
            shown: None,
            needs_frame: false,
            moved: 0.0,
        };
        let cuts: Vec<usize> = (1..self.summaries.len())
            .filter(|&index| self.is_cut(index))
            .collect();
        let mut start = 0;
        for &next in cuts.iter().chain([&self.summaries.len()]) {
            coverage.cover_shot(&self.summaries[start..next]);
            start = next;
        }
        let seconds = self
            .summaries
            .first()
            .map_or(0.0, |first| end.since(first.time));
        Findings {
            candidates: coverage.candidates,
            text_heavy: self.votes_for_text * TEXT_VOTE_WEIGHT > self.votes_against_text,
            very_dynamic: cuts.len() as f64 > seconds / (INTERVALS_PER_CUT * self.base_interval),
        }
    }

    fn is_cut(&self, index: usize) -> bool {
        let after = self.summaries.get(index + 1);
        let neighbourhood = Neighbourhood {
            before: self.summaries[index - 1].difference,
            at: self.summaries[index].difference,
            after: after.map(|after| after.difference).unwrap_or_default(),
            is_key_frame: self.summaries[index].key,
        };
        neighbourhood.is_cut(self.cut_threshold)
    }
}

/// A walk through the shots that picks frames for what no still shows.
struct Coverage<'a> {
    footage: &'a Footage,
    stills: &'a Stills,
    candidates: Vec<Candidate>,
    /// The latest picture that has a frame, as footage or as a still.
    shown: Option<&'a Summary>,
    /// The present shot has neither a still nor a frame.
    needs_frame: bool,
    /// How many pictures' worth has moved in the present shot since its last frame.
    moved: f32,
}

impl<'a> Coverage<'a> {
    fn cover_shot(&mut self, shot: &'a [Summary]) {
        let stills = self.stills;
        self.needs_frame = !shot.iter().any(|sample| is_held(sample, stills));
        self.moved = 0.0;
        for stretch in shot.chunk_by(|one, next| is_moving(one, stills) == is_moving(next, stills))
        {
            let seconds = stretch[stretch.len() - 1].time.since(stretch[0].time);
            let is_transition = seconds < LONGEST_TRANSITION_SECONDS && !self.needs_frame;
            if is_moving(&stretch[0], stills) && !is_transition {
                let slots = ((seconds / self.footage.base_interval) as usize).max(1);
                for slot in stretch.chunks(stretch.len().div_ceil(slots)) {
                    self.cover_slot(slot);
                }
            } else {
                let held = stretch.iter().rfind(|sample| is_held(sample, stills));
                self.shown = held.or(self.shown);
            }
        }
    }

    /// Gives about one base interval of motion a frame, if it shows something new.
    fn cover_slot(&mut self, slot: &'a [Summary]) {
        let Some(best) = best_of(slot) else { return };
        let novelty = self
            .shown
            .map_or(f32::MAX, |shown| shown.outline.distance(&best.outline));
        self.moved += slot.iter().map(|sample| sample.moved_share).sum::<f32>();
        let is_new = if is_held(best, self.stills) {
            novelty > SAME_VIEW_IN_STILL
        } else {
            let keeps_duplicates = self.footage.duplicates == Duplicates::Keep;
            keeps_duplicates || novelty > SAME_VIEW || self.moved > MOTION_OF_NEW_VIEW
        };
        if best.detail == 0 || !(self.needs_frame || is_new) {
            return;
        }
        let is_scene = self.needs_frame || novelty > OTHER_SCENE;
        self.candidates.push(Candidate {
            time: best.time,
            rank: if is_scene { Rank::Scene } else { Rank::Grid },
        });
        self.shown = Some(best);
        self.needs_frame = false;
        self.moved = 0.0;
    }
}

fn is_held(sample: &Summary, stills: &Stills) -> bool {
    stills.still_at(sample.time).is_some()
}

fn is_moving(sample: &Summary, stills: &Stills) -> bool {
    let fade = stills.fade_at(sample.time);
    let is_fading = fade.is_some_and(|fade| fade.end.since(fade.start) < LONGEST_FADE_SECONDS);
    !is_fading
        && stills
            .still_at(sample.time)
            .is_none_or(|still| still.partly_footage)
}

/// The sharpest sample, since blur and blends have weaker edges. One that is cheap to reach wins
/// if it comes close, and the earlier of equals.
fn best_of(slot: &[Summary]) -> Option<&Summary> {
    let worth = |sample: &Summary| {
        let cheapness = if sample.key {
            KEY_FRAME_WORTH
        } else {
            1.0 / (1.0 + DECODING_COST * sample.seconds_since_key)
        };
        sample.detail as f32 * cheapness
    };
    slot.iter()
        .rev()
        .max_by(|one, other| worth(one).total_cmp(&worth(other)))
}
