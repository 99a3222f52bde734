//! The connected shapes of ink: letters, parts of letters, and marks of every other kind.

use super::ink::Ink;
use super::plane::Plane;
use std::ops::Range;

/// Ink of this strength belongs to a shape.
pub const SOLID: u8 = 100;

/// The right and bottom edges lie just outside.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub left: usize,
    pub top: usize,
    pub right: usize,
    pub bottom: usize,
}

impl Bounds {
    pub fn width(self) -> usize {
        self.right - self.left
    }

    pub fn height(self) -> usize {
        self.bottom - self.top
    }

    pub fn with(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
        }
    }

    pub fn gap_across(self, other: Self) -> usize {
        let nearer_right = self.right.min(other.right);
        self.left.max(other.left).saturating_sub(nearer_right)
    }

    pub fn shared_height(self, other: Self) -> usize {
        let lower_top = self.top.max(other.top);
        self.bottom.min(other.bottom).saturating_sub(lower_top)
    }
}

pub struct Blob {
    pub bounds: Bounds,
    /// Each is a row and the columns in it.
    pub spans: Vec<(usize, Range<usize>)>,
}

impl Blob {
    pub fn area(&self) -> usize {
        self.spans.iter().map(|(_, columns)| columns.len()).sum()
    }

    pub fn peak(&self, plane: &Plane) -> u8 {
        let levels = self.spans.iter();
        let levels = levels.flat_map(|(y, columns)| &plane.row(*y)[columns.clone()]);
        levels.copied().max().unwrap_or(0)
    }

    /// A button or badge that is too small to count as ground. Its letters are holes in it.
    fn is_label(&self) -> bool {
        let (width, height) = (self.bounds.width(), self.bounds.height());
        let rows = || self.spans.chunk_by(|one, next| one.0 == next.0);
        let is_whole = |row: &[(usize, Range<usize>)]| row.len() == 1 && row[0].1.len() > width / 2;
        height >= 12
            && 2 * width >= 3 * height
            && 5 * self.area() >= 3 * width * height
            && rows().take(3).any(is_whole)
            && rows().rev().take(3).any(is_whole)
            && rows().any(|row| row.len() >= 4)
    }
}

/// Items that have been joined into groups.
pub struct Groups(Vec<usize>);

impl Groups {
    pub fn new(items: usize) -> Self {
        Self((0..items).collect())
    }

    fn first(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first(one), self.first(other));
        self.0[one.max(other)] = one.min(other);
    }

    /// Keeps the order of the items within a group.
    pub fn gather<T>(mut self, items: Vec<T>) -> Vec<Vec<T>> {
        let mut groups: Vec<Vec<T>> = items.iter().map(|_| Vec::new()).collect();
        for (index, item) in items.into_iter().enumerate() {
            groups[self.first(index)].push(item);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }
}

/// Letters that touch a frame or a grid are cut loose, and those in a label become ink.
pub fn find(ink: &mut Ink, reach: usize) -> Vec<Blob> {
    for blob in connected(&ink.strength) {
        if blob.is_label() {
            invert(&blob, ink);
        } else {
            erase_rules(&blob, &mut ink.strength, reach);
        }
    }
    connected(&ink.strength)
}

fn invert(label: &Blob, ink: &mut Ink) {
    let Bounds { left, right, .. } = label.bounds;
    let peak = label.peak(&ink.contrast).max(1);
    let right = (right + 1).min(ink.contrast.width);
    for row in label.spans.chunk_by(|one, next| one.0 == next.0) {
        let (y, inside) = (row[0].0, row[0].1.end..row[row.len() - 1].1.start);
        for x in left.saturating_sub(1)..right {
            let contrast = &mut ink.contrast.row_mut(y)[x];
            let is_near_hole = inside.contains(&(x + 1)) || inside.contains(&x.wrapping_sub(1));
            *contrast = match is_near_hole || inside.contains(&x) {
                true => peak.saturating_sub(*contrast),
                false => 0,
            };
            let share = f32::from(*contrast) / f32::from(peak);
            ink.strength.row_mut(y)[x] = ((share - 0.2) * 400.0) as u8;
        }
    }
}

/// Only a shape that is mostly empty is a frame or a grid. A large letter keeps its strokes.
fn erase_rules(blob: &Blob, strength: &mut Plane, reach: usize) {
    let (width, height) = (blob.bounds.width(), blob.bounds.height());
    if width < 6 * reach || 4 * blob.area() > width * height {
        return;
    }
    let mut columns = vec![0..0; width];
    let mut uprights = Vec::new();
    for (y, span) in &blob.spans {
        if span.len() >= 2 * reach {
            strength.row_mut(*y)[span.clone()].fill(0);
        }
        for x in span.clone() {
            let column = &mut columns[x - blob.bounds.left];
            if column.end != *y {
                uprights.push((x, std::mem::replace(column, *y..*y)));
            }
            column.end = y + 1;
        }
    }
    uprights.extend((blob.bounds.left..).zip(columns));
    for (x, rows) in uprights {
        if rows.len() >= (2 * reach).min(height * 3 / 4).max(reach) {
            rows.for_each(|y| strength.row_mut(y)[x] = 0);
        }
    }
}

pub fn connected(strength: &Plane) -> Vec<Blob> {
    let mut spans = Vec::new();
    for y in 0..strength.height {
        let mut x = 0;
        let is_alike = |one: &u8, next: &u8| (*one >= SOLID) == (*next >= SOLID);
        for stretch in strength.row(y).chunk_by(is_alike) {
            if stretch[0] >= SOLID {
                spans.push((y, x..x + stretch.len()));
            }
            x += stretch.len();
        }
    }
    let mut groups = Groups::new(spans.len());
    let mut first_above = 0;
    for (index, (y, span)) in spans.iter().enumerate() {
        while (spans[first_above].0 + 1, spans[first_above].1.end) < (*y, span.start) {
            first_above += 1;
        }
        (first_above..index)
            .take_while(|&above| spans[above].0 < *y && spans[above].1.start <= span.end)
            .for_each(|above| groups.join(above, index));
    }
    let bounds = |(y, span): &(usize, Range<usize>)| Bounds {
        left: span.start,
        top: *y,
        right: span.end,
        bottom: y + 1,
    };
    let blob = |spans: Vec<_>| {
        let bounds = spans.iter().map(bounds).reduce(Bounds::with)?;
        Some(Blob { bounds, spans })
    };
    groups.gather(spans).into_iter().filter_map(blob).collect()
}
