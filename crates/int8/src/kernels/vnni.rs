//! The kernels for CPUs that multiply and add four bytes in one instruction.

use super::{PANEL, Quads, TileSums};
use std::arch::x86_64::*;

/// Defines a kernel that works on `$vectors` vectors of columns at a time. `$dot` adds to a vector
/// of sums the products of four values of a line and of each column.
macro_rules! kernel {
    ($name:ident, $features:literal, $vector:ty, $vectors:literal, $splat:ident, $dot:ident) => {
        #[target_feature(enable = $features)]
        pub fn $name<const LINES: usize>(lines: &[i8], panel: &[Quads], sums: &mut TileSums) {
            type Block = [$vector; $vectors];
            const BLOCK_COLUMNS: usize = size_of::<Block>() / size_of::<i32>();
            let lines = &lines.as_chunks::<4>().0[..LINES * panel.len()];
            for first in (0..PANEL).step_by(BLOCK_COLUMNS) {
                let mut totals = [[$splat(0); $vectors]; LINES];
                for (step, quads) in panel.iter().enumerate() {
                    // SAFETY: `first` leaves room for a block in a panel, which is aligned for it.
                    let columns = unsafe { quads.0.as_ptr().add(first).cast::<Block>().read() };
                    for (line, totals) in totals.iter_mut().enumerate() {
                        // SAFETY: `lines` was cut to `LINES` times the panel's length.
                        let quad = unsafe { lines.get_unchecked(line * panel.len() + step) };
                        let values = $splat(i32::from_le_bytes(quad.map(i8::cast_unsigned)));
                        for (total, columns) in totals.iter_mut().zip(columns) {
                            *total = $dot(*total, columns, values);
                        }
                    }
                }
                for (sums, totals) in sums.iter_mut().zip(totals) {
                    let place = sums[first..first + BLOCK_COLUMNS].as_mut_ptr();
                    // SAFETY: the slice is as large as the block that is written.
                    unsafe { place.cast::<Block>().write_unaligned(totals) };
                }
            }
        }
    };
}

kernel!(
    multiply_512,
    "avx512f,avx512vnni",
    __m512i,
    4,
    _mm512_set1_epi32,
    _mm512_dpbusd_epi32
);
kernel!(
    multiply_256,
    "avx2,avxvnni",
    __m256i,
    2,
    _mm256_set1_epi32,
    _mm256_dpbusd_avx_epi32
);
