//! Which instructions run: the kernel for products, and the vectors for floats.

use super::{Precision, Quads, TILE, Tile, TileSums, ZERO_POINT, avx2, vnni};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static AVOIDS_AVX_512: AtomicBool = AtomicBool::new(false);

/// Proof that this CPU has the instructions of one of the kernels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Isa(Kernel);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kernel {
    Avx512Vnni,
    AvxVnni,
    Avx2,
}

impl Isa {
    /// The kernels that this CPU can run, fastest first. There are none without AVX2 and FMA.
    pub fn available() -> impl Iterator<Item = Self> {
        let has_baseline = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let has_extension = |kernel: &Kernel| match kernel {
            Kernel::Avx512Vnni => is_x86_feature_detected!("avx512vnni"),
            Kernel::AvxVnni => is_x86_feature_detected!("avxvnni"),
            Kernel::Avx2 => true,
        };
        [Kernel::Avx512Vnni, Kernel::AvxVnni, Kernel::Avx2]
            .into_iter()
            .filter(move |kernel| has_baseline && has_extension(kernel))
            .map(Self)
    }

    /// The name by which an operator asks for it.
    pub fn name(self) -> &'static str {
        match self.0 {
            Kernel::Avx512Vnni => "avx512-vnni",
            Kernel::AvxVnni => "avx-vnni",
            Kernel::Avx2 => "avx2",
        }
    }

    /// Keeps the whole process's loops over floats to the vectors of this kernel.
    pub fn limit_vectors(self) {
        AVOIDS_AVX_512.store(self.0 != Kernel::Avx512Vnni, Relaxed);
    }

    /// How much of the columns' zero point the kernel leaves in its sums.
    #[inline(always)]
    pub(super) fn zero_point_left(self, precision: Precision) -> i32 {
        match (self.0, precision) {
            (Kernel::Avx2, Precision::Coarse) => 0,
            _ => ZERO_POINT,
        }
    }

    /// Each of the tile's lines is as long as the panel is deep.
    #[inline]
    pub(super) fn multiply(self, tile: Tile, panel: &[Quads], sums: &mut TileSums) {
        // The count of lines is a constant in each kernel, so that its sums stay in registers.
        macro_rules! by_line_count {
            ($module:ident::$kernel:ident, $lines:expr) => {
                match tile.values.len() / (panel.len() * 4) {
                    1 => $module::$kernel::<1>($lines, panel, sums),
                    2 => $module::$kernel::<2>($lines, panel, sums),
                    3 => $module::$kernel::<3>($lines, panel, sums),
                    4 => $module::$kernel::<4>($lines, panel, sums),
                    5 => $module::$kernel::<5>($lines, panel, sums),
                    _ => $module::$kernel::<TILE>($lines, panel, sums),
                }
            };
        }
        // SAFETY: an `Isa` exists only for instructions that were detected.
        unsafe {
            match (self.0, tile.precision) {
                (Kernel::Avx512Vnni, _) => by_line_count!(vnni::multiply_512, tile.values),
                (Kernel::AvxVnni, _) => by_line_count!(vnni::multiply_256, tile.values),
                (Kernel::Avx2, Precision::Coarse) => by_line_count!(avx2::multiply_coarse, tile),
                (Kernel::Avx2, Precision::Fine) => avx2::multiply_fine(tile.values, panel, sums),
            }
        }
    }
}

/// Compiles `work` once for each vector width, and runs the widest that is allowed. `work`, and
/// whatever it calls, must be `#[inline(always)]`.
#[inline(always)]
pub fn with_widest_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    fn in_512_bits<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    #[target_feature(enable = "avx2,fma")]
    fn in_256_bits<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // Only the Xeon Phi has AVX-512 without all four, and it lacks this one.
    if is_x86_feature_detected!("avx512bw") && !AVOIDS_AVX_512.load(Relaxed) {
        // SAFETY: the instructions were just detected.
        unsafe { in_512_bits(work) }
    } else {
        assert!(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"));
        // SAFETY: as above.
        unsafe { in_256_bits(work) }
    }
}
