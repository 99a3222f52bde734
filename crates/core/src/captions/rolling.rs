//! Automatic captions scroll: each cue repeats the line above it. This keeps each line once.

use super::cue_text::Cue;
use crate::{Millis, text, transcript::Segment};

/// YouTube puts a cue of 10 ms between two others, to move the line up.
const FLASH: Millis = Millis(50);

pub fn unroll(cues: Vec<Cue>) -> Vec<Segment> {
    let rolling = is_rolling(&cues);
    let mut segments = Vec::with_capacity(cues.len());
    for (index, cue) in cues.iter().enumerate() {
        let seen = match index.checked_sub(1).filter(|_| rolling) {
            Some(previous) => carried_lines(&cues[previous], cue),
            None => 0,
        };
        let mut spoken = String::new();
        for line in &cue.lines[seen..] {
            text::append(&mut spoken, line);
        }
        segments.push(Segment::new(cue.start, cue.end, spoken));
    }
    segments
}

/// How many of the cue's first lines were already on screen.
fn carried_lines(previous: &Cue, cue: &Cue) -> usize {
    const MOST_ROWS: usize = 4;
    // The last line is new unless the cue only holds or moves the old ones.
    let may_be_all_old = cue.end - cue.start <= FLASH
        || (cue.lines.len() == 1 && !cue.fresh && cue.start - previous.end <= FLASH);
    let most = if may_be_all_old {
        cue.lines.len()
    } else {
        cue.lines.len().saturating_sub(1)
    };
    (1..=most.min(MOST_ROWS))
        .rfind(|&count| previous.lines.ends_with(&cue.lines[..count]))
        .unwrap_or(0)
}

/// A person's captions repeat a line now and then, as in a chorus. Scrolling does it all the time.
fn is_rolling(cues: &[Cue]) -> bool {
    let (mut flashes, mut scrolls) = (0, 0);
    for pair in cues.windows(2) {
        let (previous, cue) = (&pair[0], &pair[1]);
        let carried = carried_lines(previous, cue);
        if carried > 0 && cue.end - cue.start <= FLASH {
            flashes += 1;
        } else if carried > 0 && carried < cue.lines.len() && previous.lines != cue.lines {
            scrolls += 1;
        }
    }
    let steps = cues.len().saturating_sub(1);
    (flashes > 0 && flashes * 4 >= steps) || (scrolls >= 2 && scrolls * 3 >= steps * 2)
}
