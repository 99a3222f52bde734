//! Watches a video go by in thumbnails, and says what a person would screenshot.
//!
//! [`stills`] finds pictures that hold, and [`footage`] covers whatever moves between them.

pub(super) mod cells;
mod footage;
mod restless;
mod stills;

use super::{Candidate, Micros, Plan, Rank, Sampling, Thumb};
use cells::Cells;
use footage::Footage;
use restless::Restless;
use std::collections::VecDeque;
use std::sync::Arc;
use stills::Stills;

/// Samples are judged this far behind, so that a presenter is known from the start.
const LOOKAHEAD: usize = 80;
/// Samples closer than this show motion, and not just change.
const CLOSE_SECONDS: f64 = 0.6;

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
}

pub struct Findings {
    pub candidates: Vec<Candidate>,
    pub text_heavy: bool,
    pub very_dynamic: bool,
}

pub struct Watcher {
    latest: Option<Arc<Sample>>,
    waiting: VecDeque<(Arc<Sample>, Cells)>,
    restless: Restless,
    stills: Stills,
    footage: Footage,
}

impl Watcher {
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
            stills: Stills::new(plan.duplicates, plan.base_interval_seconds),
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
            let close =
                previous.is_some_and(|previous| sample.time.since(previous.time) < CLOSE_SECONDS);
            self.restless
                .observe(sample.time, &if close { changed } else { Cells::default() });
        }
        self.waiting.push_back((sample, changed));
        if self.waiting.len() > LOOKAHEAD {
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
        self.stills.unannounced >= 2 && self.stills.unannounced * 8 > self.stills.changes
    }

    fn judge_next(&mut self) {
        if let Some((sample, changed)) = self.waiting.pop_front() {
            let step = Step {
                sample,
                changed,
                mask: self.restless.mask(),
            };
            self.footage.push(&step);
            self.stills.push(&step);
        }
    }

    /// `end` is where the range ends, and `chapters` are where they start.
    pub fn finish(mut self, end: Micros, chapters: &[Micros]) -> Findings {
        self.flush();
        let (stills, fades) = self.stills.finish(end);
        let shots = self.footage.finish(&stills, &fades, end);
        let mut candidates: Vec<Candidate> = stills
            .iter()
            .filter_map(|still| still.candidate)
            .chain(shots.candidates)
            .collect();
        candidates.sort_by_key(|candidate| (candidate.time, candidate.rank));
        candidates.dedup_by_key(|candidate| candidate.time);
        for &start in chapters {
            // A chapter's mark is often a moment early, so its picture is the one that holds a second later.
            let holding = stills
                .iter()
                .find(|still| (still.start..still.end).contains(&start.plus(1.0)));
            let from = holding.map_or(start, |still| still.start);
            let until = holding.map_or(end, |still| still.end);
            if let Some(first) = candidates
                .iter_mut()
                .find(|candidate| (from..until).contains(&candidate.time))
            {
                first.rank = first.rank.min(Rank::Chapter);
            }
        }
        if candidates.is_empty() {
            candidates.extend(self.latest.map(|only| Candidate {
                time: only.time,
                rank: Rank::Scene,
            }));
        }
        Findings {
            candidates,
            text_heavy: shots.text_heavy,
            very_dynamic: shots.very_dynamic,
        }
    }
}
