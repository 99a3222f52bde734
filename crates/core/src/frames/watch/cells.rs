//! A set of the picture's cells.

use crate::frames::Duplicates;

pub const COLUMNS: usize = 48;
pub const ROWS: usize = 27;
const ROW: u64 = (1 << COLUMNS) - 1;

/// One bit a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cells([u64; ROWS]);

impl Cells {
    pub fn set_row(&mut self, row: usize, members: [bool; COLUMNS]) {
        self.0[row] = members
            .iter()
            .rev()
            .fold(0, |bits, &member| bits << 1 | u64::from(member));
    }

    /// Rows and columns.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().enumerate().flat_map(|(row, &bits)| {
            let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            rest.take_while(|&bits| bits != 0)
                .map(move |bits| (row, bits.trailing_zeros() as usize))
        })
    }

    /// From 0 to 1.
    pub fn share(&self) -> f32 {
        self.count() as f32 / (ROWS * COLUMNS) as f32
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|bits| bits.count_ones()).sum()
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|row| self.0[row] | other.0[row]))
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|row| self.0[row] & !other.0[row]))
    }

    /// With every cell that touches one of these.
    pub fn grown(&self) -> Self {
        Self(std::array::from_fn(|row| {
            let bits =
                self.0[row.saturating_sub(1)] | self.0[row] | self.0[(row + 1).min(ROWS - 1)];
            (bits | bits << 1 | bits >> 1) & ROW
        }))
    }

    /// Each patch of touching cells, filled out to a rectangle.
    pub fn boxed(&self) -> Self {
        let (mut rest, mut boxes) = (*self, Self::default());
        while let Some(row) = rest.0.iter().position(|&bits| bits != 0) {
            let (mut patch, mut before) = (Self::default(), Self::default());
            patch.0[row] = 1 << rest.0[row].trailing_zeros();
            while patch != before {
                (before, patch) = (patch, rest.without(&rest.without(&patch.grown())));
            }
            let columns = patch.0.iter().fold(0, |all, bits| all | bits);
            let span =
                (u64::MAX >> columns.leading_zeros()) & (u64::MAX << columns.trailing_zeros());
            boxes = boxes.union(&Self(patch.0.map(|bits| if bits == 0 { 0 } else { span })));
            rest = rest.without(&patch);
        }
        boxes
    }

    /// Whether a change in these cells is more than a pointer or a caret: a few words, or a stroke.
    pub fn is_notable(&self) -> bool {
        let wide = self.0.iter().any(|bits| bits & bits >> 1 & bits >> 2 != 0);
        let tall = self
            .0
            .windows(4)
            .any(|rows| rows.iter().fold(ROW, |all, bits| all & bits) != 0);
        wide || tall || self.count() >= 10
    }

    /// Whether two pictures that differ in these cells count as one.
    pub fn is_duplicate(&self, rule: Duplicates) -> bool {
        match rule {
            Duplicates::Keep => false,
            Duplicates::Drop => !self.is_notable(),
            Duplicates::DropFromSimilarity(least) => f64::from(1.0 - self.share()) >= least,
        }
    }
}
