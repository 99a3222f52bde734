//! When cues come and go.

use super::{LONGEST, columns, time_to_read};
use crate::Millis;
use crate::transcript::Segment;

/// A segment, and the time in which it alone is shown.
pub struct Turn<'a> {
    pub segment: &'a Segment,
    pub start: Millis,
    pub end: Millis,
}

/// A segment gives way to the next one. If they overlap so far that it could not be read, they
/// share the time by their lengths.
pub fn in_turn(segments: &[Segment]) -> Vec<Turn<'_>> {
    let mut turns: Vec<Turn<'_>> = Vec::with_capacity(segments.len());
    let mut latest_end = Millis::ZERO;
    for (index, segment) in segments.iter().enumerate() {
        let start = segment
            .start
            .max(turns.last().map_or(Millis::ZERO, |last| last.end));
        latest_end = latest_end.max(segment.end);
        let mut end = if segment.end > start {
            segment.end
        } else {
            latest_end.min(start + LONGEST)
        };
        if let Some(next) = segments.get(index + 1).filter(|next| next.start < end) {
            let (own, other) = (columns(&segment.text), columns(&next.text));
            let together = (latest_end.max(next.end) - start).0 as f64;
            let share = Millis((together * own as f64 / (own + other).max(1) as f64) as u64);
            end = end.min(next.start.max(start + share.min(time_to_read(own))));
        }
        if !segment.text.trim().is_empty() {
            turns.push(Turn {
                segment,
                start,
                end: end.max(start),
            });
        }
    }
    turns
}

/// A cue that is too brief stays on into the silence after it, and then starts in the one before.
pub fn give_time_to_read(cues: &mut [Segment]) {
    let mut shown_until = Millis::ZERO;
    for index in 0..cues.len() {
        let next_start = cues.get(index + 1).map_or(Millis::END, |next| next.start);
        let cue = &mut cues[index];
        let needed = time_to_read(columns(&cue.text)).min(LONGEST);
        cue.start = cue.start.max(shown_until);
        cue.end = cue.end.max(next_start.min(cue.start + needed));
        cue.start = cue.start.min(cue.end - needed).max(shown_until);
        cue.end = cue.end.clamp(cue.start + Millis(1), cue.start + LONGEST);
        shown_until = cue.end;
    }
}
