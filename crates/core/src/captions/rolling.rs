//! Automatic captions scroll: each cue repeats the line above it. This keeps each line once.

use super::cue::Cue;
use crate::Millis;

/// YouTube puts a cue of 10 ms between two others, to move the line up.
const FLASH: Millis = Millis(50);

pub fn unroll(mut cues: Vec<Cue>) -> Vec<Cue> {
    if is_rolling(&cues) {
        for index in (1..cues.len()).rev() {
            let seen = carried_lines(&cues[index - 1], &cues[index]);
            cues[index].lines.drain(..seen);
            // YouTube colours the words that it is unsure of, which is no highlight.
            cues[index].styles.clear();
        }
    }
    cues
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
        // The steps of an animation are as short, but follow each other.
        let is_flash = cue.end - cue.start <= FLASH && previous.end - previous.start > FLASH;
        if carried > 0 && is_flash && (cue.styles.is_empty() || previous.lines != cue.lines) {
            flashes += 1;
        } else if carried > 0 && carried < cue.lines.len() && previous.lines != cue.lines {
            scrolls += 1;
        }
    }
    let steps = cues.len().saturating_sub(1);
    (flashes > 0 && flashes * 4 >= steps) || (scrolls >= 2 && scrolls * 3 >= steps * 2)
}
