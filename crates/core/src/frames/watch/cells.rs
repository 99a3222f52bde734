//! A set of the picture's cells.

use crate::frames::Duplicates;
use std::ops::Range;

pub const COLUMNS: usize = 48;
pub const ROWS: usize = 27;
const WHOLE_ROW: u64 = (1 << COLUMNS) - 1;
/// A pointer or a caret is fewer cells wide than this.
const NOTABLE_WIDTH: usize = 3;
/// A pointer or a caret is fewer cells tall than this.
const NOTABLE_HEIGHT: usize = 4;
/// A pointer changes fewer cells than this, counting where it was and where it is.
const NOTABLE_COUNT: u32 = 10;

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

    fn intersection(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|row| self.0[row] & other.0[row]))
    }

    /// With every cell that touches one of these.
    pub fn grown(&self) -> Self {
        Self(std::array::from_fn(|row| {
            let bits =
                self.0[row.saturating_sub(1)] | self.0[row] | self.0[(row + 1).min(ROWS - 1)];
            (bits | bits << 1 | bits >> 1) & WHOLE_ROW
        }))
    }

    /// Each patch of touching cells, filled out to a rectangle.
    pub fn boxed(&self) -> Self {
        self.patches().fold(Self::default(), |boxes, patch| {
            boxes.union(&patch.bounding_box())
        })
    }

    /// Each set of touching cells.
    pub fn patches(&self) -> impl Iterator<Item = Self> + use<> {
        let mut rest = *self;
        std::iter::from_fn(move || {
            let patch = rest.first_patch()?;
            rest = rest.without(&patch);
            Some(patch)
        })
    }

    /// The cells just left and right of these.
    pub fn beside(&self) -> Self {
        Self(
            self.0
                .map(|bits| (bits << 1 | bits >> 1) & !bits & WHOLE_ROW),
        )
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.intersection(other).count() > 0
    }

    /// From the first row that has a cell to the last.
    pub fn rows(&self) -> Range<usize> {
        let has_cells = |bits: &u64| *bits != 0;
        let first = self.0.iter().position(has_cells).unwrap_or(0);
        first
            ..self
                .0
                .iter()
                .rposition(has_cells)
                .map_or(0, |last| last + 1)
    }

    /// One bit for each column that has a cell.
    pub fn columns(&self) -> u64 {
        self.0.iter().fold(0, |all, bits| all | bits)
    }

    /// The first cell, and all that are joined to it.
    fn first_patch(&self) -> Option<Self> {
        let (row, column) = self.iter().next()?;
        let mut patch = Self::default();
        patch.0[row] = 1 << column;
        loop {
            let wider = patch.grown().intersection(self);
            if wider == patch {
                return Some(patch);
            }
            patch = wider;
        }
    }

    /// For one patch, which is not empty.
    fn bounding_box(&self) -> Self {
        let columns = self.columns();
        let span = (u64::MAX >> columns.leading_zeros()) & (u64::MAX << columns.trailing_zeros());
        Self(self.0.map(|bits| if bits == 0 { 0 } else { span }))
    }

    /// Whether a change in these cells is more than a pointer or a caret: a few words, or a stroke.
    pub fn is_notable(&self) -> bool {
        let is_wide =
            |bits: &u64| (0..NOTABLE_WIDTH).fold(WHOLE_ROW, |all, shift| all & bits >> shift) != 0;
        let is_tall = |rows: &[u64]| rows.iter().fold(WHOLE_ROW, |all, bits| all & bits) != 0;
        self.0.iter().any(is_wide)
            || self.0.windows(NOTABLE_HEIGHT).any(is_tall)
            || self.count() >= NOTABLE_COUNT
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
