//! Ranks each still by what happens to it next, and drops those that were seen before.

use super::cells::Cells;
use super::run::Run;
use super::{PEN_SHARE, Sample};
use crate::frames::{Candidate, Duplicates, Micros, Rank};
use std::collections::VecDeque;
use std::sync::Arc;

/// A build that is added to sooner than this is only typing or drawing in progress.
const SHORTEST_BUILD_SECONDS: f64 = 1.5;
/// Typing in progress gets one frame in this many base intervals.
const TYPING_INTERVALS: f64 = 3.0;
const LONGEST_EVENT_SECONDS: f64 = 12.0;
/// How many earlier pictures are remembered, to know one that comes back.
const REMEMBERED: usize = 200;
/// With more of it restless than this, a still is partly footage.
const FOOTAGE_SHARE: f32 = 0.25;
/// A touch-up loses less than one part in this many of the picture's detail.
const TOUCH_UP_LOSS: u32 = 40;
/// A touch-up loses at most this many times the detail that it adds.
const TOUCH_UP_LOSS_TO_GAIN: u32 = 2;
/// A build loses less than one part in this many of the picture's detail.
const BUILD_LOSS: u32 = 4;
/// A change that paints this share of its cells' pixels is a box, and not marks.
const BOX_PAINTED_SHARE: f32 = 0.6;

/// A picture that holds.
pub struct Still {
    pub start: Micros,
    pub end: Micros,
    /// `None` if the picture is not worth a frame of its own.
    pub candidate: Option<Candidate>,
    /// A large part of it moves, and may deserve frames as footage.
    pub partly_footage: bool,
}

/// The first showing of a picture.
struct Original {
    /// Its place in `stills`.
    index: usize,
    pick: Arc<Sample>,
    mask: Cells,
    edited: Cells,
}

/// One of the last two stills.
struct Recent {
    /// Its place in `stills`.
    index: usize,
    /// The place of the first still with this picture, which holds the candidate for both.
    original: usize,
    /// The picture as it was at its end.
    last: Arc<Sample>,
}

impl Recent {
    fn is_original(&self) -> bool {
        self.index == self.original
    }
}

pub struct Ranking {
    duplicates: Duplicates,
    base_interval: f64,
    stills: Vec<Still>,
    originals: VecDeque<Original>,
    previous: Option<Recent>,
    before_previous: Option<Recent>,
    last_build: Option<Micros>,
}

impl Ranking {
    pub fn new(duplicates: Duplicates, base_interval: f64) -> Self {
        Self {
            duplicates,
            base_interval,
            stills: Vec::new(),
            originals: VecDeque::new(),
            previous: None,
            before_previous: None,
            last_build: None,
        }
    }

    /// The latest still, as it was at its end.
    pub fn latest_picture(&self) -> Option<&Sample> {
        self.previous.as_ref().map(|recent| &*recent.last)
    }

    pub fn into_stills(self) -> Vec<Still> {
        self.stills
    }

    /// Adds the still that `run` shows until `end`, and ranks the one before it again.
    pub fn add(&mut self, run: Run, end: Micros) {
        let index = self.stills.len();
        let is_blank = run.pick.thumb.total_detail() == 0;
        let rank = if is_blank { Rank::Grid } else { Rank::Scene };
        let time = run.pick.time;
        let original = self.find_original(&run).unwrap_or(index);
        if original == index {
            self.remember(index, &run);
        }
        self.stills.push(Still {
            start: run.first.time,
            end,
            candidate: (original == index).then_some(Candidate { time, rank }),
            partly_footage: run.mask.share() > FOOTAGE_SHARE,
        });
        let previous = self.previous.take();
        if let Some(previous) = previous
            .as_ref()
            .filter(|previous| previous.original != original)
        {
            if !self.came_and_went(previous, original) {
                self.demote_if_built_on(previous, &run);
            } else if previous.is_original() {
                self.set_rank(previous.index, Rank::Event);
            }
            // A picture that comes back may have been taken for a build when it left.
            self.set_rank(original, rank);
        }
        self.before_previous = previous;
        self.previous = Some(Recent {
            index,
            original,
            last: run.last,
        });
    }

    fn find_original(&self, run: &Run) -> Option<usize> {
        let is_same = |seen: &&Original| {
            let changed = run.changed(&seen.pick, &run.pick).without(&seen.mask);
            let is_edited = self.duplicates == Duplicates::Drop
                && changed.meets(&run.edited.union(&seen.edited));
            changed.is_duplicate(self.duplicates) && !is_edited
        };
        let is_kept = |seen: &&Original| self.stills[seen.index].candidate.is_some();
        let found = self.originals.iter().rev().filter(is_kept).find(is_same);
        found.map(|seen| seen.index)
    }

    fn remember(&mut self, index: usize, run: &Run) {
        if self.originals.len() == REMEMBERED {
            self.originals.pop_front();
        }
        self.originals.push_back(Original {
            index,
            pick: run.pick.clone(),
            mask: run.mask,
            edited: run.edited,
        });
    }

    /// Whether `previous` was brief, and the picture before it is now back as `original`.
    fn came_and_went(&self, previous: &Recent, original: usize) -> bool {
        let earlier = self.before_previous.as_ref();
        earlier.is_some_and(|earlier| earlier.original == original)
            && self.seconds(previous) < LONGEST_EVENT_SECONDS
    }

    fn demote_if_built_on(&mut self, previous: &Recent, run: &Run) {
        if !builds_on(&previous.last, run) {
            return;
        }
        let start = self.stills[previous.index].start;
        let is_typing = previous.is_original() && self.seconds(previous) < SHORTEST_BUILD_SECONDS;
        let typing_interval = TYPING_INTERVALS * self.base_interval;
        let is_due = self
            .last_build
            .is_none_or(|last| start.since(last) >= typing_interval);
        if is_typing && !is_due {
            self.stills[previous.index].candidate = None;
            return;
        }
        let rank = if is_typing { Rank::Grid } else { Rank::Build };
        self.set_rank(previous.original, rank);
        self.last_build = Some(start);
    }

    fn seconds(&self, recent: &Recent) -> f64 {
        let still = &self.stills[recent.index];
        still.end.since(still.start)
    }

    fn set_rank(&mut self, index: usize, rank: Rank) {
        if let Some(candidate) = &mut self.stills[index].candidate {
            candidate.rank = rank;
        }
    }
}

/// Whether the run's picture is `earlier` with something added, or slightly corrected.
fn builds_on(earlier: &Sample, run: &Run) -> bool {
    let changed = run.changed(earlier, &run.pick);
    let edit = earlier.thumb.edit(&run.pick.thumb, &changed);
    let detail = earlier.thumb.total_detail();
    let is_touch_up = changed.share() < PEN_SHARE
        && edit.lost * TOUCH_UP_LOSS < detail
        && edit.lost <= edit.gained * TOUCH_UP_LOSS_TO_GAIN;
    // A box laid over a slide, such as a toast, does not make the slide unfinished.
    let is_addition = edit.only_adds()
        && edit.lost * BUILD_LOSS < detail.max(1)
        && edit.painted < BOX_PAINTED_SHARE;
    is_touch_up || is_addition
}
