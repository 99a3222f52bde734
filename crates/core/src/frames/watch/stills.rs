//! Finds the pictures that hold, and tells them from the states of a fade.

use super::cells::Cells;
use super::ranking::{Ranking, Still};
use super::run::Run;
use super::{PEN_SHARE, Sample, Step, edits};
use crate::frames::{Duplicates, Micros};
use std::ops::Range;

/// A picture that lasts this long is a still.
const HOLD_SECONDS: f64 = 0.6;
/// A state of a fade lasts less than this.
const LONGEST_FADE_STEP_SECONDS: f64 = 2.0;
/// A wipe changes this many times more of the picture than the stroke before it.
const WIPE_TO_STROKE: f32 = 4.0;
/// A smaller stroke counts as this share of the picture.
const SMALLEST_STROKE_SHARE: f32 = 0.005;
/// Fewer unannounced additions than this may be chance.
const FEWEST_UNANNOUNCED: usize = 2;
/// Skips are trusted while at most one change in this many is unannounced.
const CHANGES_PER_UNANNOUNCED: usize = 8;

pub struct StillFinder {
    run: Option<Run>,
    ranking: Ranking,
    fades: Vec<Range<Micros>>,
    changes: usize,
    /// Changes that added something where the packets had promised none.
    unannounced: usize,
}

/// Both lists are in order of time.
pub struct Stills {
    pub stills: Vec<Still>,
    pub fades: Vec<Range<Micros>>,
}

/// The sample that ends a run.
#[derive(Clone, Copy)]
struct Change<'a> {
    sample: &'a Sample,
    /// Where it differs from the run's first sample.
    drift: &'a Cells,
}

impl StillFinder {
    pub fn new(duplicates: Duplicates, base_interval: f64) -> Self {
        Self {
            run: None,
            ranking: Ranking::new(duplicates, base_interval),
            fades: Vec::new(),
            changes: 0,
            unannounced: 0,
        }
    }

    pub fn push(&mut self, step: &Step) {
        let Some(mut run) = self.run.take() else {
            self.run = Some(Run::new(step, None));
            return;
        };
        let sample = &step.sample;
        run.mask = run.mask.union(&step.mask);
        // Compared with the run's first sample, so that a slow change adds up.
        let drift = &run.changed(&run.first, sample);
        if drift.is_notable() {
            let change = Change { sample, drift };
            self.changes += 1;
            self.unannounced += usize::from(is_unannounced_addition(&run, change));
            self.run = Some(Run::new(step, Some(run.last.clone())));
            self.close(run, sample.time, Some(change));
        } else if let Some(edit) = edits::small_edit(&run, step)
            .filter(|_| sample.time.since(run.first.time) >= HOLD_SECONDS)
        {
            self.run = Some(Run {
                touched: run.touched,
                edited: run.edited.union(&edit),
                ..Run::new(step, Some(run.last.clone()))
            });
            self.close(run, sample.time, Some(Change { sample, drift }));
        } else {
            if run.is_settled(&run.last) {
                run.touched = run.touched.union(&step.changed);
            }
            run.extend(sample, drift);
            self.run = Some(run);
        }
    }

    pub fn distrusts_skips(&self) -> bool {
        self.unannounced >= FEWEST_UNANNOUNCED
            && self.unannounced * CHANGES_PER_UNANNOUNCED > self.changes
    }

    pub fn finish(mut self, end: Micros) -> Stills {
        if let Some(run) = self.run.take() {
            self.close(run, end, None);
        }
        Stills {
            stills: self.ranking.into_stills(),
            fades: self.fades,
        }
    }

    /// `next` is `None` at the end of the range.
    fn close(&mut self, mut run: Run, end: Micros, next: Option<Change>) {
        let start = run.first.time;
        let seconds = end.since(start);
        if seconds < LONGEST_FADE_STEP_SECONDS && next.is_some_and(|next| is_fading(&run, next)) {
            match self.fades.last_mut() {
                Some(fade) if fade.end == start => fade.end = end,
                _ => self.fades.push(start..end),
            }
        } else if seconds >= HOLD_SECONDS {
            self.ranking.add(run, end);
        } else if self.is_finished_drawing(&run, next) {
            run.pick = run.last.clone();
            self.ranking.add(run, end);
        }
    }

    /// Marks that pile up and are wiped at once never hold, yet that is their fullest state.
    fn is_finished_drawing(&self, run: &Run, next: Option<Change>) -> bool {
        let is_stroke = run.before.is_some() && run.entry_share <= PEN_SHARE;
        let least_wipe = WIPE_TO_STROKE * run.entry_share.max(SMALLEST_STROKE_SHARE);
        let is_wiped = next.is_none_or(|next| next.drift.share() > least_wipe);
        let adds_to_last_still = || {
            let held = self.ranking.latest_picture();
            held.is_some_and(|held| run.only_adds(held, &run.last))
        };
        is_stroke && is_wiped && (adds_to_last_still() || run.last.thumb.is_text_heavy())
    }
}

impl Stills {
    pub fn still_at(&self, time: Micros) -> Option<&Still> {
        let started = self.stills.partition_point(|still| still.start <= time);
        self.stills[..started]
            .last()
            .filter(|still| time < still.end)
    }

    pub fn fade_at(&self, time: Micros) -> Option<&Range<Micros>> {
        let started = self.fades.partition_point(|fade| fade.start <= time);
        self.fades[..started].last().filter(|fade| time < fade.end)
    }
}

fn is_unannounced_addition(run: &Run, Change { sample, drift }: Change) -> bool {
    sample.after_skip
        && !sample.announced
        && run.last.thumb.edit(&sample.thumb, drift).keeps_detail()
}

fn is_fading(run: &Run, Change { sample, drift }: Change) -> bool {
    let before = run.before.as_ref();
    before.is_some_and(|before| run.last.thumb.is_blend(&before.thumb, &sample.thumb, drift))
}
