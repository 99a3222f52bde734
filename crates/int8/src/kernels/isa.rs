//! Which kernel runs.

use super::{Precision, Quads, TILE, TileSums, avx2, vnni};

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

    /// `lines` holds one to [`TILE`] lines, each as long as the panel is deep.
    #[inline]
    pub(super) fn multiply(
        self,
        lines: &[i8],
        precision: Precision,
        panel: &[Quads],
        sums: &mut TileSums,
    ) {
        let depth = panel.len() * 4;
        // The count of lines is a constant in each kernel, so that its sums stay in registers.
        macro_rules! by_line_count {
            ($kernel:ident) => {
                match lines.len() / depth {
                    1 => vnni::$kernel::<1>(lines, panel, sums),
                    2 => vnni::$kernel::<2>(lines, panel, sums),
                    3 => vnni::$kernel::<3>(lines, panel, sums),
                    4 => vnni::$kernel::<4>(lines, panel, sums),
                    5 => vnni::$kernel::<5>(lines, panel, sums),
                    _ => vnni::$kernel::<TILE>(lines, panel, sums),
                }
            };
        }
        // SAFETY: an `Isa` exists only for instructions that were detected.
        unsafe {
            match self.0 {
                Kernel::Avx512Vnni => by_line_count!(multiply_512),
                Kernel::AvxVnni => by_line_count!(multiply_256),
                Kernel::Avx2 => avx2::multiply(lines, precision, panel, sums),
            }
        }
    }
}
