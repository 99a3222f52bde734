//! Finds the pictures that hold, and ranks each by what happens to it next.

use super::cells::Cells;
use super::{Sample, Step};
use crate::frames::{Candidate, Duplicates, Micros, Rank};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// Times are in seconds.
const HOLDS: f64 = 0.6;
const SETTLES: f64 = 0.35;
/// A state of a fade lasts less than this.
const SLOWEST_FADE_STEP: f64 = 2.0;
/// A build that is added to sooner than this is only typing or drawing in progress.
const SHORTEST_BUILD: f64 = 1.5;
const LONGEST_EVENT: f64 = 12.0;
/// How many earlier pictures are remembered, to know one that comes back.
const REMEMBERED: usize = 200;
/// A step that changes no more of the picture than this is a pen or a keyboard.
const GENTLE: f32 = 0.03;

pub struct Still {
    pub start: Micros,
    pub end: Micros,
    /// `None` if the picture is not worth a frame of its own.
    pub candidate: Option<Candidate>,
    /// A large part of it moves, and may deserve frames as footage.
    pub partly_footage: bool,
}

/// Samples that all look like the first.
struct Run {
    first: Arc<Sample>,
    pick: Arc<Sample>,
    last: Arc<Sample>,
    before: Option<Arc<Sample>>,
    /// The share of the picture that changed on the way in.
    entry: f32,
    mask: Cells,
}

struct Seen {
    /// Its place in `stills`.
    index: usize,
    pick: Arc<Sample>,
    mask: Cells,
}

pub struct Stills {
    duplicates: Duplicates,
    base_interval: f64,
    run: Option<Run>,
    stills: Vec<Still>,
    fades: Vec<Range<Micros>>,
    seen: VecDeque<Seen>,
    /// For the last two stills, latest first: the one that stands for it, its picture at the end, and its own place.
    recent: [Option<(usize, Arc<Sample>, usize)>; 2],
    last_build: Option<Micros>,
    pub changes: usize,
    /// Changes that added something where the packets had promised none.
    pub unannounced: usize,
}

impl Stills {
    pub fn new(duplicates: Duplicates, base_interval: f64) -> Self {
        let (run, stills, fades, seen, recent, last_build) = Default::default();
        Self {
            duplicates,
            base_interval,
            run,
            stills,
            fades,
            seen,
            recent,
            last_build,
            changes: 0,
            unannounced: 0,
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
        let mut before = None;
        if let Some(mut run) = self.run.take() {
            // Compared with the run's first sample, so that a slow change adds up.
            run.mask = run.mask.union(mask);
            let drift = run.first.thumb.changed(&sample.thumb).without(&run.mask);
            if !drift.is_notable() {
                run.extend(sample, &drift);
                self.run = Some(run);
                return;
            }
            self.changes += 1;
            if sample.after_skip && !sample.announced {
                let edit = run.last.thumb.edit(&sample.thumb, &drift);
                self.unannounced += usize::from(edit.gained * 2 > edit.lost);
            }
            before = Some(run.last.clone());
            self.close(run, sample.time, Some((sample, &drift)));
        }
        let entry = changed.without(mask).share();
        self.run = Some(Run {
            first: sample.clone(),
            pick: sample.clone(),
            last: sample.clone(),
            before,
            entry,
            mask: *mask,
        });
    }

    pub fn finish(mut self, end: Micros) -> (Vec<Still>, Vec<Range<Micros>>) {
        if let Some(run) = self.run.take() {
            self.close(run, end, None);
        }
        (self.stills, self.fades)
    }

    fn close(&mut self, mut run: Run, end: Micros, next: Option<(&Arc<Sample>, &Cells)>) {
        let (start, length) = (run.first.time, end.since(run.first.time));
        if let (Some(before), Some((next, drift))) = (&run.before, next)
            && length < SLOWEST_FADE_STEP
            && run.last.thumb.is_blend(&before.thumb, &next.thumb, drift)
        {
            match self.fades.last_mut() {
                Some(fade) if fade.end == start => fade.end = end,
                _ => self.fades.push(start..end),
            }
            return;
        }
        if length < HOLDS {
            // Marks that pile up and are wiped at once never hold, yet that is their fullest state.
            let wiped = next.is_none_or(|(_, drift)| drift.share() > 4.0 * run.entry.max(0.005));
            let drawn = self.recent[0].as_ref().is_some_and(|(_, held, _)| {
                held.thumb
                    .edit(
                        &run.last.thumb,
                        &held.thumb.changed(&run.last.thumb).without(&run.mask),
                    )
                    .only_adds()
            });
            if run.entry > GENTLE
                || run.before.is_none()
                || !wiped
                || !(drawn || run.last.thumb.is_text_heavy())
            {
                return;
            }
            run.pick = run.last.clone();
        }
        self.add(run, end);
    }

    fn add(&mut self, run: Run, end: Micros) {
        let index = self.stills.len();
        let is_blank = run.pick.thumb.detail().all(|detail| detail == 0);
        let candidate = Candidate {
            time: run.pick.time,
            rank: if is_blank { Rank::Grid } else { Rank::Scene },
        };
        self.stills.push(Still {
            start: run.first.time,
            end,
            candidate: Some(candidate),
            partly_footage: run.mask.share() > 0.25,
        });
        let differences = |seen: &Seen| {
            seen.pick
                .thumb
                .changed(&run.pick.thumb)
                .without(&seen.mask.union(&run.mask))
        };
        let same = self.seen.iter().rev().find(|seen| {
            self.stills[seen.index].candidate.is_some()
                && differences(seen).is_duplicate(self.duplicates)
        });
        let stands_for = same.map_or(index, |seen| seen.index);
        if stands_for == index {
            self.seen.push_back(Seen {
                index,
                pick: run.pick.clone(),
                mask: run.mask,
            });
            self.seen
                .drain(..self.seen.len().saturating_sub(REMEMBERED));
        } else {
            self.stills[index].candidate = None;
        }
        match self.recent.clone() {
            [Some((previous, ..)), _] if previous == stands_for => {}
            // The picture before the last is back, so the last one came and went.
            [Some((previous, _, own)), Some((earlier, ..))]
                if earlier == stands_for && self.length(own) < LONGEST_EVENT =>
            {
                self.rank(stands_for, candidate.rank);
                if previous == own {
                    self.rank(previous, Rank::Event);
                }
            }
            [Some((previous, picture, own)), _] => {
                self.demote_if_built_on(previous, own, &picture, &run);
                if stands_for != index {
                    self.rank(stands_for, candidate.rank);
                }
            }
            [None, _] => {}
        }
        self.recent = [Some((stands_for, run.last, index)), self.recent[0].take()];
    }

    fn demote_if_built_on(&mut self, previous: usize, own: usize, picture: &Sample, run: &Run) {
        let changed = picture.thumb.changed(&run.pick.thumb).without(&run.mask);
        let edit = picture.thumb.edit(&run.pick.thumb, &changed);
        let detail: u32 = picture.thumb.detail().map(u32::from).sum();
        let touched_up =
            changed.share() < GENTLE && edit.lost * 40 < detail && edit.lost <= edit.gained * 2;
        // A box laid over a slide, such as a toast, does not make the slide unfinished.
        let built_on = edit.only_adds() && edit.lost * 4 < detail.max(1) && edit.painted < 0.6;
        if !built_on && !touched_up {
            return;
        }
        let start = self.stills[own].start;
        if self.length(own) >= SHORTEST_BUILD || previous != own {
            self.rank(previous, Rank::Build);
        } else if self
            .last_build
            .is_some_and(|last| start.since(last) < 3.0 * self.base_interval)
        {
            self.stills[own].candidate = None;
            return;
        } else {
            self.rank(previous, Rank::Grid);
        }
        self.last_build = Some(start);
    }

    fn length(&self, index: usize) -> f64 {
        self.stills[index].end.since(self.stills[index].start)
    }

    fn rank(&mut self, index: usize, rank: Rank) {
        if let Some(candidate) = &mut self.stills[index].candidate {
            candidate.rank = rank;
        }
    }
}

impl Run {
    /// The pick is the first settled sample, or the first settled key frame. A later one with a
    /// little more on it is better still.
    fn extend(&mut self, sample: &Arc<Sample>, drift: &Cells) {
        let is_settled = |sample: &Sample| {
            let after_cut = self.before.is_none() || self.entry > 0.3;
            sample.time.since(self.first.time) >= SETTLES || (sample.key && after_cut)
        };
        let has_more = || {
            let changed = self.pick.thumb.changed(&sample.thumb).without(&self.mask);
            self.pick.thumb.edit(&sample.thumb, &changed).only_adds()
        };
        if drift.count() > 0 && is_settled(&self.pick) && has_more() {
            self.pick = sample.clone();
        } else if !is_settled(&self.pick) || (self.last.key && !self.pick.key) {
            // One sample behind, since the latest may already be fading out.
            self.pick = self.last.clone();
        }
        self.last = sample.clone();
    }
}
