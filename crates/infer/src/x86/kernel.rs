//! The innermost loop: a few rows of int8 times a panel of 64 columns.

use super::matrix::Precision;
use std::arch::x86_64::*;

pub const PANEL: usize = 64;
/// The most rows in one call. With four vectors of sums each, they fill AVX-512's registers.
pub const TILE: usize = 6;

/// Four consecutive values of each of 64 columns, plus 128 so that they are unsigned.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Quads(pub [u32; PANEL]);

pub type Sums = [[i32; PANEL]; TILE];

/// Proof that this CPU has the instructions of one of the kernels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Isa(Kind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Avx512Vnni,
    AvxVnni,
    Avx2,
}

impl Isa {
    /// Fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let kinds = [
            (Kind::Avx512Vnni, is_x86_feature_detected!("avx512vnni")),
            (Kind::AvxVnni, is_x86_feature_detected!("avxvnni")),
            (Kind::Avx2, true),
        ];
        let baseline = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        kinds
            .into_iter()
            .filter(move |(_, present)| baseline && *present)
            .map(|(kind, _)| Self(kind))
    }

    /// `rows` holds one to [`TILE`] rows, each as long as the panel is deep.
    #[inline]
    pub(super) fn multiply(
        self,
        rows: &[i8],
        precision: Precision,
        panel: &[Quads],
        sums: &mut Sums,
    ) {
        let depth = panel.len() * 4;
        macro_rules! with {
            ($kernel:ident) => {
                match rows.len() / depth {
                    1 => $kernel::<1>(rows, panel, sums),
                    2 => $kernel::<2>(rows, panel, sums),
                    3 => $kernel::<3>(rows, panel, sums),
                    4 => $kernel::<4>(rows, panel, sums),
                    5 => $kernel::<5>(rows, panel, sums),
                    _ => $kernel::<6>(rows, panel, sums),
                }
            };
        }
        // SAFETY: an `Isa` exists only for instructions that were detected.
        unsafe {
            match self.0 {
                Kind::Avx512Vnni => with!(avx512_vnni),
                Kind::AvxVnni => with!(avx_vnni),
                Kind::Avx2 => super::avx2::multiply(rows, precision, panel, sums),
            }
        }
    }
}

/// `$dot` adds to a vector of sums the products of four values of a row and of each column.
macro_rules! kernel {
    ($name:ident, $features:literal, $vector:ty, $vectors:literal, $splat:ident, |$sum:ident, $columns:ident, $row:ident| $dot:expr) => {
        #[target_feature(enable = $features)]
        fn $name<const ROWS: usize>(rows: &[i8], panel: &[Quads], sums: &mut Sums) {
            const LANES: usize = size_of::<$vector>() / 4;
            let rows = &rows.as_chunks::<4>().0[..ROWS * panel.len()];
            for first in (0..PANEL).step_by($vectors * LANES) {
                let mut totals = [[$splat(0); $vectors]; ROWS];
                for (step, quads) in panel.iter().enumerate() {
                    // SAFETY: `first` leaves room for these vectors in a panel, which is aligned for them.
                    let columns = unsafe {
                        quads
                            .0
                            .as_ptr()
                            .add(first)
                            .cast::<[$vector; $vectors]>()
                            .read()
                    };
                    for (index, totals) in totals.iter_mut().enumerate() {
                        // SAFETY: `rows` was cut to `ROWS` times the panel's length.
                        let $row = $splat(i32::from_le_bytes(
                            unsafe { rows.get_unchecked(index * panel.len() + step) }
                                .map(i8::cast_unsigned),
                        ));
                        for (total, $columns) in totals.iter_mut().zip(columns) {
                            let $sum = *total;
                            *total = $dot;
                        }
                    }
                }
                for (sums, totals) in sums.iter_mut().zip(totals) {
                    // SAFETY: the slice is as large as what is written.
                    unsafe {
                        sums[first..first + $vectors * LANES]
                            .as_mut_ptr()
                            .cast::<[$vector; $vectors]>()
                            .write_unaligned(totals)
                    };
                }
            }
        }
    };
}

kernel!(
    avx512_vnni,
    "avx512f,avx512vnni",
    __m512i,
    4,
    _mm512_set1_epi32,
    |sum, columns, row| { _mm512_dpbusd_epi32(sum, columns, row) }
);
kernel!(
    avx_vnni,
    "avx2,avxvnni",
    __m256i,
    2,
    _mm256_set1_epi32,
    |sum, columns, row| _mm256_dpbusd_avx_epi32(sum, columns, row)
);
