//! Turns segments into subtitle cues: ordered, never overlapping, and easy to read.

mod layout;
mod timing;
mod words;

use super::Segment;
use crate::{Millis, text};

const LONGEST: Millis = Millis(7000);
const SHORTEST: Millis = Millis(834);
/// 20 characters a second.
const MILLIS_PER_COLUMN: u64 = 50;

/// The text of each cue has at most two lines.
pub fn cues(segments: &[Segment]) -> Vec<Segment> {
    let turns = timing::in_turn(segments);
    let mut cues = Vec::new();
    let mut runs = turns.chunk_by(words::may_share_a_cue).peekable();
    while let Some(run) = runs.next() {
        let next_start = runs.peek().map_or(Millis::END, |next| next[0].start);
        let (line, words) = words::of(run);
        cues.extend(layout::cues(&line, &words, run[0].segment, next_start));
    }
    timing::give_time_to_read(&mut cues);
    cues
}

/// Chinese and Japanese characters are twice as wide as letters, and take longer to read.
fn columns(text: &str) -> usize {
    let is_wide = |c: char| c >= '\u{3000}' && text::is_unspaced(c);
    text.chars().map(|c| 1 + usize::from(is_wide(c))).sum()
}

fn time_to_read(columns: usize) -> Millis {
    Millis(columns as u64 * MILLIS_PER_COLUMN).max(SHORTEST)
}
