//! Tells captions of all the speech from those of a few signs, or of only the start.

use crate::{Millis, transcript::Segment};

/// A shorter video may well have only a line or two.
const JUDGED_FROM: Millis = Millis(60_000);
/// A sign that stays up for minutes covers no more speech than a line does.
const LONGEST_LINE: Millis = Millis(10_000);

/// The share of the video in which there is a line.
pub fn coverage(segments: &[Segment], duration: Millis) -> f64 {
    let shown = |segment: &Segment| (segment.end - segment.start).min(LONGEST_LINE).0;
    segments.iter().map(shown).sum::<u64>() as f64 / duration.0.max(1) as f64
}

/// Whether so much of the video has no captions that they cannot stand for its speech.
pub fn is_partial(segments: &[Segment], duration: Millis) -> bool {
    let first = segments
        .first()
        .map_or(Millis::ZERO, |segment| segment.start);
    let last = segments.last().map_or(Millis::ZERO, |segment| segment.end);
    duration > JUDGED_FROM
        && (coverage(segments, duration) < 0.1 || (last - first).0 * 5 < duration.0 * 3)
}
