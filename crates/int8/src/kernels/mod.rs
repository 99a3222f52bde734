//! The product of int8 matrices, and the loops over floats around it.

mod avx2;
mod isa;
mod levels;
mod matrix;
mod rotation;
mod rows;
pub mod vector;
mod vnni;

pub use isa::Isa;
pub use matrix::PackedMatrix;
use rows::Precision;
pub use rows::QuantizedRows;

/// A packed matrix is stored in panels of this many columns.
pub const PANEL: usize = 64;
/// The most int8 lines in one call of a kernel. With four vectors of sums each, they fill the
/// registers of AVX-512.
const TILE: usize = 6;
/// Quantised values run from minus this to this.
const MAX_LEVEL: f32 = 127.0;
/// The instructions want one side unsigned, so a packed matrix's values have this added.
const ZERO_POINT: i32 = 128;

/// Four consecutive values of each of a panel's columns.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Quads([u32; PANEL]);

/// Up to [`TILE`] lines, as a kernel takes them.
#[derive(Clone, Copy)]
struct Tile<'a> {
    precision: Precision,
    values: &'a [i8],
    /// Empty for fine rows.
    offsets: &'a [[i16; 2]],
}

/// For each line of a tile, its dot product with each column of a panel.
type TileSums = [[i32; PANEL]; TILE];
