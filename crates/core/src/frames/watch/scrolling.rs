//! Follows text as it scrolls, and adds frames until every line is in one.

use super::Step;
use super::cells::{COLUMNS, Cells};
use crate::frames::thumb::{CELL, Thumb};
use crate::frames::{Candidate, Micros, Rank};

/// Frames are at most this share of the view apart, so that a line which one cuts is whole in the next.
const STRIDE: f32 = 0.75;
/// A line that shows for less than this share of the view, at the start or the end, is still cut.
const LEAST_UNSEEN: f32 = 0.02;
/// Less movement than this in all is a jump or a transition, in which nobody reads.
const LONGEST_JUMP_SECONDS: f64 = 1.3;
/// Moving the picture must explain all but this share of the change.
const UNEXPLAINED: f32 = 0.5;
/// In rows of cells.
const SMALLEST_VIEW: usize = 4;

struct Position {
    time: Micros,
    /// How many of the thumbnail's lines the text has moved up.
    offset: i32,
}

/// The samples in which one text is on screen.
#[derive(Default)]
struct Passage {
    positions: Vec<Position>,
    /// How many of the thumbnail's lines show it.
    view: usize,
}

#[derive(Default)]
pub struct Scrolling {
    passages: Vec<Passage>,
    open: Passage,
}

impl Scrolling {
    pub fn push(&mut self, previous: Option<&Thumb>, step: &Step) {
        let thumb = &step.sample.thumb;
        let mut offset = self.open.positions.last().map_or(0, |last| last.offset);
        if let Some(previous) = previous.filter(|_| step.changed.is_notable()) {
            let rows = step.changed.rows();
            let may_scroll = rows.len() >= SMALLEST_VIEW && thumb.is_text_heavy();
            match may_scroll
                .then(|| shift(previous, thumb, &step.changed))
                .flatten()
            {
                Some(lines) => {
                    offset += lines;
                    self.open.view = self.open.view.max(rows.len() * CELL);
                }
                // Typing and a presenter leave the text where it is.
                None if step.moved_share() <= super::PEN_SHARE => {}
                None => {
                    let closed = std::mem::take(&mut self.open);
                    self.passages.extend((closed.view > 0).then_some(closed));
                }
            }
        }
        let time = step.sample.time;
        self.open.positions.push(Position { time, offset });
    }

    /// The frames that are lacking besides these, which are in order of time.
    pub fn finish(self, chosen: &[Candidate]) -> Vec<Candidate> {
        let passages = self.passages.iter().chain([&self.open]);
        let times = passages.flat_map(|passage| passage.lacking(chosen));
        times
            .map(|time| Candidate {
                time,
                rank: Rank::Scene,
            })
            .collect()
    }
}

impl Passage {
    fn lacking(&self, chosen: &[Candidate]) -> Vec<Micros> {
        let moves = self
            .positions
            .windows(2)
            .filter(|pair| pair[0].offset != pair[1].offset);
        let seconds =
            |pair: &[Position]| pair[1].time.since(pair[0].time).min(super::CLOSE_SECONDS);
        if moves.map(seconds).sum::<f64>() < LONGEST_JUMP_SECONDS {
            return Vec::new();
        }
        let is_chosen = |position: &&Position| {
            chosen
                .binary_search_by_key(&position.time, |frame| frame.time)
                .is_ok()
        };
        let mut by_offset: Vec<&Position> = self.positions.iter().collect();
        // Of the samples at one offset, a chosen one serves, or else the last, which has settled.
        by_offset.sort_by_key(|position| {
            (
                position.offset,
                !is_chosen(position),
                std::cmp::Reverse(position.time),
            )
        });
        by_offset.dedup_by_key(|position| position.offset);
        let apart = |one: &Position, other: &Position| {
            one.offset.abs_diff(other.offset) as f32 / self.view as f32
        };
        let (top, bottom) = (by_offset[0], by_offset[by_offset.len() - 1]);
        let mut kept: Vec<&Position> = by_offset.iter().copied().filter(is_chosen).collect();
        let mut lacking = Vec::new();
        for edge in [top, bottom] {
            if kept.iter().all(|&other| apart(edge, other) > LEAST_UNSEEN) {
                kept.push(edge);
                lacking.push(edge.time);
            }
        }
        kept.sort_by_key(|position| position.offset);
        for pair in kept.windows(2) {
            let first = by_offset.partition_point(|position| position.offset <= pair[0].offset);
            let between = by_offset[first..]
                .iter()
                .take_while(|position| position.offset <= pair[1].offset);
            let (mut shown, mut previous) = (pair[0], pair[0]);
            for &position in between {
                if apart(shown, position) > STRIDE && previous.offset != shown.offset {
                    lacking.push(previous.time);
                    shown = previous;
                }
                previous = position;
            }
        }
        lacking
    }
}

/// By how many lines the part that `changed` has moved up, if that is what happened.
fn shift(before: &Thumb, after: &Thumb, changed: &Cells) -> Option<i32> {
    let rows = changed.rows();
    let lines = rows.start * CELL..rows.end * CELL;
    let columns = changed.columns();
    let [before, after] = [before, after].map(|thumb| thumb.profile(lines.clone(), columns));
    let difference = |by: i32| {
        let skipped = by.unsigned_abs() as usize * COLUMNS;
        let (one, other) = if by > 0 {
            (&before[skipped..], &after[..])
        } else {
            (&before[..], &after[skipped..])
        };
        let sum: u32 = one
            .iter()
            .zip(other)
            .map(|(one, other)| u32::from(one.abs_diff(*other)))
            .sum();
        sum as f32 / (before.len() - skipped) as f32
    };
    // At least half of the view must overlap, or blank lines would match each other.
    let reach = lines.len() as i32 / 2;
    let shifts = (1..=reach)
        .flat_map(|by| [by, -by])
        .map(|by| (by, difference(by)));
    let (by, least) = shifts.min_by(|(_, one), (_, other)| one.total_cmp(other))?;
    (least < UNEXPLAINED * difference(0)).then_some(by)
}
