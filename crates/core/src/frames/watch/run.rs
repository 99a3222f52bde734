//! A run of samples that all look like the first, and the choice of one to stand for them.

use super::cells::Cells;
use super::{Sample, Step};
use std::sync::Arc;

/// An encoder takes this long to sharpen a new picture.
const SETTLING_SECONDS: f64 = 0.35;
/// A key frame that changes more of the picture than this starts a new one, and is sharp at once.
const CUT_SHARE: f32 = 0.3;

pub struct Run {
    pub first: Arc<Sample>,
    /// The sample that would be extracted.
    pub pick: Arc<Sample>,
    pub last: Arc<Sample>,
    /// The last sample of the run before.
    pub before: Option<Arc<Sample>>,
    /// The share of the picture that changed on the way in.
    pub entry_share: f32,
    /// Every cell that was restless at some time during the run.
    pub mask: Cells,
    /// Every cell that has changed a little since the picture settled, as under a pointer.
    pub touched: Cells,
    /// The small edits that tell this picture from those just before it.
    pub edited: Cells,
}

impl Run {
    pub fn new(step: &Step, before: Option<Arc<Sample>>) -> Self {
        Self {
            first: step.sample.clone(),
            pick: step.sample.clone(),
            last: step.sample.clone(),
            before,
            entry_share: step.moved_share(),
            mask: step.mask,
            touched: Cells::default(),
            edited: Cells::default(),
        }
    }

    /// The cells in which two samples differ, apart from the restless ones.
    pub fn changed(&self, one: &Sample, other: &Sample) -> Cells {
        one.thumb.changed(&other.thumb).without(&self.mask)
    }

    /// Whether `later` is `earlier` with more drawn on it.
    pub fn only_adds(&self, earlier: &Sample, later: &Sample) -> bool {
        let changed = self.changed(earlier, later);
        earlier.thumb.edit(&later.thumb, &changed).only_adds()
    }

    /// The pick is the first settled sample, or the first settled key frame. A later one with a
    /// little more on it is better still. `drift` is where `sample` differs from the first.
    pub fn extend(&mut self, sample: &Arc<Sample>, drift: &Cells) {
        let is_settled = self.is_settled(&self.pick);
        if is_settled && drift.count() > 0 && self.only_adds(&self.pick, sample) {
            self.pick = sample.clone();
        } else if !is_settled || (self.last.key && !self.pick.key) {
            // One sample behind, since the latest may already be fading out.
            self.pick = self.last.clone();
        }
        self.last = sample.clone();
    }

    pub fn is_settled(&self, sample: &Sample) -> bool {
        let after_cut = self.before.is_none() || self.entry_share > CUT_SHARE;
        sample.time.since(self.first.time) >= SETTLING_SECONDS || (sample.key && after_cut)
    }
}
