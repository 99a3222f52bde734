//! Cuts a transcript into the pieces that search ranks and returns.

use crate::{Millis, transcript::Segment};

/// Lengths are in bytes, which track meaning across scripts better than characters do.
const PASSAGE: usize = 320;
/// A passage runs this far into the next, so that a phrase across their border is in one of them.
const OVERLAP: usize = 80;
const PAUSE: Millis = Millis(15_000);

#[derive(Clone, Debug, PartialEq)]
pub struct Passage {
    /// Each line with its start. The first begins with the speaker's name.
    pub lines: Vec<(Millis, String)>,
    pub end: Millis,
}

pub fn passages(segments: &[Segment]) -> Vec<Passage> {
    let lines: Vec<(&Segment, &str)> = segments
        .iter()
        .flat_map(|segment| pieces(&segment.text).map(move |piece| (segment, piece)))
        .collect();
    let mut passages = Vec::new();
    for run in lines
        .chunk_by(|(one, _), (next, _)| one.speaker == next.speaker && next.start - one.end < PAUSE)
    {
        let reach = |from: usize, bytes: usize| {
            let (mut end, mut total) = (from, 0);
            while end < run.len() && total < bytes {
                total += run[end].1.len() + 1;
                end += 1;
            }
            end
        };
        let mut first = 0;
        while first < run.len() {
            let next = reach(first, PASSAGE);
            let end = reach(next, OVERLAP);
            let mut lines: Vec<_> = run[first..end]
                .iter()
                .map(|(segment, line)| (segment.start, line.to_string()))
                .collect();
            if let Some(name) = &run[first].0.speaker {
                lines[0].1.insert_str(0, &format!("{name}: "));
            }
            passages.push(Passage {
                lines,
                end: run[end - 1].0.end,
            });
            first = if end == run.len() { end } else { next };
        }
    }
    passages
}

/// A very long segment, in pieces that end between words where it has any.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = text.floor_char_boundary(PASSAGE / 2);
        let cut = if most == text.len() {
            most
        } else {
            text[..most].rfind(' ').map_or(most, |space| space + 1)
        };
        let piece;
        (piece, text) = text.split_at(cut);
        (!piece.is_empty()).then(|| piece.trim_end())
    })
}
