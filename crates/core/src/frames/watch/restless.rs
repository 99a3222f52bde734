//! Finds the parts of the picture that never stop moving, such as a presenter or a clock.

use super::cells::{COLUMNS, Cells, ROWS};
use crate::frames::Micros;
use std::collections::VecDeque;

/// How many observed seconds are weighed.
const WINDOW_SECONDS: usize = 45;
/// A restless cell has moved in at least this many of them.
const FEWEST_SECONDS: usize = 4;
/// A restless cell has moved in at least this share of them.
const LEAST_PERCENT: usize = 70;
/// With more of the picture moving than this, it is footage and has no still part.
const LARGEST_SHARE: f32 = 0.55;

struct Second {
    number: i64,
    /// The cells in or near which something moved.
    moved: Cells,
}

#[derive(Default)]
pub struct Restless {
    seconds: VecDeque<Second>,
    /// Worked out at most once for each second.
    mask: Option<Cells>,
}

impl Restless {
    /// Takes what changed between two frames that are close in time.
    pub fn observe(&mut self, time: Micros, changed: &Cells) {
        let number = time.0 / 1_000_000;
        let moved = changed.grown().grown();
        match self.seconds.back_mut() {
            Some(last) if last.number == number => last.moved = last.moved.union(&moved),
            _ => {
                if self.seconds.len() == WINDOW_SECONDS {
                    self.seconds.pop_front();
                }
                self.seconds.push_back(Second { number, moved });
                self.mask = None;
            }
        }
    }

    /// The restless cells, filled out to rectangles with a margin.
    pub fn mask(&mut self) -> Cells {
        *self.mask.get_or_insert_with(|| mask_of(&self.seconds))
    }
}

fn mask_of(seconds: &VecDeque<Second>) -> Cells {
    let mut counts = [[0; COLUMNS]; ROWS];
    for (row, column) in seconds.iter().flat_map(|second| second.moved.iter()) {
        counts[row][column] += 1;
    }
    let least = (seconds.len() * LEAST_PERCENT)
        .div_ceil(100)
        .max(FEWEST_SECONDS);
    let mut restless = Cells::default();
    for (row, counts) in counts.iter().enumerate() {
        restless.set_row(row, counts.map(|count| count >= least));
    }
    let mask = restless.boxed().grown();
    if mask.share() <= LARGEST_SHARE {
        mask
    } else {
        Cells::default()
    }
}
