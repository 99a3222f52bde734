//! Watches a video go by in thumbnails, and says what a person would screenshot.
//!
//! [`stills`] finds pictures that hold, [`footage`] covers whatever moves between them, and
//! [`scrolling`] adds what it takes to read moving text.

pub(super) mod cells;
mod cuts;
mod edits;
mod footage;
mod ranking;
mod restless;
mod run;
mod scrolling;
mod stills;

use super::{Candidate, Micros, Plan, Rank, Sampling, Thumb};
use cells::Cells;
use footage::Footage;
use restless::Restless;
use scrolling::Scrolling;
use std::collections::VecDeque;
use std::sync::Arc;
use stills::{StillFinder, Stills};

/// Samples are judged this far behind, so that a presenter is known from the start.
const LOOKAHEAD_SAMPLES: usize = 80;
/// Samples closer than this show motion, and not just change.
const CLOSE_SECONDS: f64 = 0.6;
/// A step that changes no more of the picture than this is a pen or a keyboard.
const PEN_SHARE: f32 = 0.03;
/// A chapter's mark is often a moment early, so its picture is the one that holds this much later.
const CHAPTER_LAG_SECONDS: f64 = 1.0;

/// One decoded frame.
pub struct Sample {
    pub time: Micros,
    pub thumb: Thumb,
    /// A key frame is the cheapest to extract.
    pub key: bool,
    /// Frames before this one were not decoded, because their packets showed no change.
    pub after_skip: bool,
    /// The packets did show a change at this very frame.
    pub announced: bool,
}

/// A sample, and how it differs from the one before.
struct Step {
    sample: Arc<Sample>,
    changed: Cells,
    /// The restless cells, which count for nothing.
    mask: Cells,
    /// Nothing more happens where it changed, for a while.
    stays: bool,
}

impl Step {
    /// The share of the picture that changed, restless cells apart.
    fn moved_share(&self) -> f32 {
        self.changed.without(&self.mask).share()
    }
}

/// What the watcher made of a range.
pub struct Findings {
    /// In order of time, with no time twice. Empty only if there was no sample.
    pub candidates: Vec<Candidate>,
    /// Much of the video is slides, code or documents.
    pub text_heavy: bool,
    /// The video has many cuts for its length.
    pub very_dynamic: bool,
}

/// Takes samples one at a time, and keeps the thumbnails of a bounded number of them.
pub struct Watcher {
    latest: Option<Arc<Sample>>,
    /// What depends on later samples is filled in when they are judged.
    waiting: VecDeque<Step>,
    restless: Restless,
    stills: StillFinder,
    footage: Footage,
    scrolling: Scrolling,
}

impl Watcher {
    /// Follows the plan's base interval, rule for duplicates and scene threshold.
    pub fn new(plan: &Plan) -> Self {
        let cut_threshold = if let Sampling::Auto { scene_threshold } = plan.sampling {
            scene_threshold
        } else {
            None
        };
        Self {
            latest: None,
            waiting: VecDeque::new(),
            restless: Restless::default(),
            scrolling: Scrolling::default(),
            stills: StillFinder::new(plan.duplicates, plan.base_interval_seconds),
            footage: Footage::new(cut_threshold, plan.duplicates, plan.base_interval_seconds),
        }
    }

    /// Samples come in order of time.
    pub fn push(&mut self, sample: Sample) {
        let sample = Arc::new(sample);
        let previous = self.latest.replace(sample.clone());
        let changed = previous
            .as_ref()
            .map(|previous| previous.thumb.changed(&sample.thumb))
            .unwrap_or_default();
        if !sample.after_skip {
            // A stream that sends no frames for a while is at rest.
            let is_close =
                previous.is_some_and(|previous| sample.time.since(previous.time) < CLOSE_SECONDS);
            let moved = if is_close { changed } else { Cells::default() };
            self.restless.observe(sample.time, &moved);
        }
        self.waiting.push_back(Step {
            sample,
            changed,
            mask: Cells::default(),
            stays: false,
        });
        if self.waiting.len() > LOOKAHEAD_SAMPLES {
            self.judge_next();
        }
    }

    /// Judges the samples that wait. For when no more will come.
    pub fn flush(&mut self) {
        while !self.waiting.is_empty() {
            self.judge_next();
        }
    }

    /// Whether things keep appearing in the frames that were skipped, so that none should be.
    pub fn distrusts_skips(&self) -> bool {
        self.stills.distrusts_skips()
    }

    fn judge_next(&mut self) {
        if let Some(mut step) = self.waiting.pop_front() {
            step.mask = self.restless.mask();
            step.stays = edits::stays(&step, self.waiting.iter());
            self.scrolling.push(self.footage.latest_picture(), &step);
            self.footage.push(&step);
            self.stills.push(&step);
        }
    }

    /// `end` is where the range ends, and `chapters` are where they start.
    pub fn finish(mut self, end: Micros, chapters: &[Micros]) -> Findings {
        self.flush();
        let stills = self.stills.finish(end);
        let mut findings = self.footage.finish(&stills, end);
        let candidates = &mut findings.candidates;
        candidates.extend(stills.stills.iter().filter_map(|still| still.candidate));
        candidates.sort_by_key(|candidate| (candidate.time, candidate.rank));
        candidates.dedup_by_key(|candidate| candidate.time);
        candidates.extend(self.scrolling.finish(candidates));
        candidates.sort_by_key(|candidate| candidate.time);
        for &start in chapters {
            mark_chapter(candidates, &stills, start, end);
        }
        if candidates.is_empty() {
            candidates.extend(self.latest.map(|only| Candidate {
                time: only.time,
                rank: Rank::Scene,
            }));
        }
        findings
    }
}

/// Raises the rank of the first frame of the chapter that begins at `start`.
fn mark_chapter(candidates: &mut [Candidate], stills: &Stills, start: Micros, end: Micros) {
    let holding = stills.still_at(start.plus(CHAPTER_LAG_SECONDS));
    let shown = holding.map_or(start..end, |still| still.start..still.end);
    if let Some(first) = candidates
        .iter_mut()
        .find(|candidate| shown.contains(&candidate.time))
    {
        first.rank = first.rank.min(Rank::Chapter);
    }
}
