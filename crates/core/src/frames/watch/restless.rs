//! Finds the parts of the picture that never stop moving, such as a presenter or a clock.

use super::cells::{COLUMNS, Cells, ROWS};
use crate::frames::Micros;
use std::collections::VecDeque;

/// How many observed seconds are weighed.
const MEMORY: usize = 45;
const FEWEST: usize = 4;
/// With more of the picture moving than this, it is footage and has no still part.
const MOST: f32 = 0.55;

#[derive(Default)]
pub struct Restless {
    /// For each second, the cells in or near which something moved.
    seconds: VecDeque<(i64, Cells)>,
    mask: Option<Cells>,
}

impl Restless {
    /// Takes what changed between two frames that are close in time.
    pub fn observe(&mut self, time: Micros, changed: &Cells) {
        let (second, near) = (time.0 / 1_000_000, changed.grown().grown());
        match self.seconds.back_mut() {
            Some((last, cells)) if *last == second => *cells = cells.union(&near),
            _ => {
                self.seconds.push_back((second, near));
                self.seconds
                    .drain(..self.seconds.len().saturating_sub(MEMORY));
                self.mask = None;
            }
        }
    }

    pub fn mask(&mut self) -> Cells {
        *self.mask.get_or_insert_with(|| {
            let mut counts = [[0; COLUMNS]; ROWS];
            self.seconds
                .iter()
                .flat_map(|(_, cells)| cells.iter())
                .for_each(|(row, column)| counts[row][column] += 1);
            let mut restless = Cells::default();
            for (row, counts) in counts.iter().enumerate() {
                restless.set_row(
                    row,
                    counts.map(|count| count >= FEWEST && count * 10 >= self.seconds.len() * 7),
                );
            }
            Some(restless.boxed().grown())
                .filter(|mask| mask.share() <= MOST)
                .unwrap_or_default()
        })
    }
}
