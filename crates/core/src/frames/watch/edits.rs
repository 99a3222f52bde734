//! Tells a small edit that stays, such as one digit, from a pointer or a caret of the same size.

use super::Step;
use super::cells::Cells;
use super::run::Run;

/// A caret blinks, and a hand moves on, sooner than this.
const STAYS_SECONDS: f64 = 1.5;
/// A character that replaces another has at most this many times its detail, or so little.
const REPLACEMENT_RATIO: u32 = 4;
/// A stroke that comes or goes changes the brightness by this many levels. An encoder changes it by
/// less when it sharpens the picture, which it does most at a key frame.
const STROKE: u8 = 48;
const KEY_FRAME_STROKE: u8 = 90;

/// Whether nothing changes near the step's own change for a while after it.
pub fn stays<'a>(step: &Step, later: impl Iterator<Item = &'a Step>) -> bool {
    let near = step.changed.without(&step.mask).grown();
    let mut soon =
        later.take_while(|later| later.sample.time.since(step.sample.time) < STAYS_SECONDS);
    near.count() > 0 && soon.all(|later| !later.changed.meets(&near))
}

/// The cells that the step edits. A pointer comes from somewhere, and leaves that place changed
/// too. An edit touches nothing that has moved since the picture appeared.
pub fn small_edit(run: &Run, step: &Step) -> Option<Cells> {
    let changed = step.changed.without(&run.mask);
    if !step.stays || changed.count() == 0 || changed.meets(&run.touched.grown()) {
        return None;
    }
    let (before, after) = (&run.last.thumb, &step.sample.thumb);
    let patches: Vec<Cells> = changed.patches().collect();
    let least_stroke = if step.sample.key {
        KEY_FRAME_STROKE
    } else {
        STROKE
    };
    let is_edit = |patch: &Cells| {
        if before.largest_difference(after, patch) < least_stroke {
            return false;
        }
        let edit = before.edit(after, patch);
        let replaces = edit.lost.max(edit.gained) < REPLACEMENT_RATIO * edit.lost.min(edit.gained);
        // One that only adds or takes away must be a part of a line.
        replaces || (patches.len() == 1 && after.has_letters_in(&patch.beside()))
    };
    patches.iter().all(is_edit).then_some(changed)
}
