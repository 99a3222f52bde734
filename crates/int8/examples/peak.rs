//! Measures one core's int8 peak with each instruction set, and how near our products come to it.

#[cfg(target_arch = "x86_64")]
fn main() {
    use std::time::Instant;
    use video_mcp_int8::kernels::{Isa, PackedMatrix, QuantizedRows};

    /// Billions of multiply-adds a second, in the best of some tries.
    fn rate(products: usize, mut work: impl FnMut()) -> f64 {
        let time = |_| {
            let started = Instant::now();
            work();
            started.elapsed().as_secs_f64()
        };
        products as f64 / 1e9 / (0..9).map(time).fold(f64::MAX, f64::min)
    }

    const TURNS: usize = 1_000_000;
    /// Twelve independent sums that never leave their registers. `\n` is each one's number.
    macro_rules! peak {
        ($bytes:literal, $($instruction:literal),+) => {
            // SAFETY: the set's instructions were detected, and touch only registers.
            rate(TURNS * 12 * $bytes, || unsafe {
                std::arch::asm!(
                    "2:", ".irp n,0,1,2,3,4,5,6,7,8,9,10,11", $($instruction,)+ ".endr",
                    "dec rax", "jnz 2b", "vzeroupper",
                    inout("rax") TURNS => _, clobber_abi("C"),
                );
            })
        };
    }

    for isa in Isa::available() {
        isa.limit_vectors();
        let peak = match isa.name() {
            "avx512-vnni" => peak!(64, r"vpdpbusd zmm\n, zmm13, zmm14"),
            "avx-vnni" => peak!(32, r"{{vex}} vpdpbusd ymm\n, ymm13, ymm14"),
            _ => peak!(
                32,
                "vpmaddubsw ymm12, ymm13, ymm14",
                r"vpaddw ymm\n, ymm\n, ymm12"
            ),
        };
        println!(
            "{}: a peak of {peak:.0} billion multiply-adds a second",
            isa.name()
        );
        let shapes = [
            (375, 1024, 4096),
            (375, 4096, 1024),
            (96, 768, 768),
            (16, 768, 3072),
            (12, 64, 1536),
        ];
        for (count, depth, columns) in shapes {
            let wave = |length: usize| (0..length).map(|x| (x as f32).sin()).collect::<Vec<_>>();
            let weights = PackedMatrix::from_columns(isa, &wave(columns * depth), depth);
            let values = wave(count * depth);
            let product = || weights.multiply(&QuantizedRows::new(&values, depth));
            let own = rate(count * depth * columns, || {
                drop(std::hint::black_box(product()))
            });
            let share = 100.0 * own / peak;
            println!(
                "  {count} x {depth} x {columns}, quantising included: {own:.0}, {share:.0} %"
            );
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {}
