use proptest::prelude::*;
use video_mcp_infer::x86::{Isa, Packed, Precision, Rows};

proptest! {
    #![proptest_config(crate::seeded(48))]

    /// Whole numbers that reach 127 are held exactly, so only the rows' rounding is left.
    #[test]
    fn every_kernel_gives_the_product(count in 1..15usize, columns in 1..140usize, depth in 1..600usize, seed in 1..1000usize) {
        let weight = |index: usize| if index.is_multiple_of(depth) { 127.0 } else { ((index * index + seed) % 255) as f32 - 127.0 };
        let weights: Vec<f32> = (0..columns * depth).map(weight).collect();
        let values: Vec<f32> = (0..count * depth).map(|index| ((index * seed) as f32).sin()).collect();
        for (isa, (precision, step)) in Isa::available().flat_map(|isa| [(isa, (Precision::Coarse, 0.5)), (isa, (Precision::Fine, 0.005))]) {
            let (packed, rows) = (Packed::from_columns(isa, &weights, depth), Rows::new(&values, depth, precision));
            let product = packed.multiply(&rows);
            prop_assert_eq!(&product, &packed.multiply_spread(&rows));
            for (row, found) in values.chunks(depth).zip(product.chunks(packed.columns())) {
                for (column, found) in weights.chunks(depth).zip(found) {
                    let exact: f32 = row.iter().zip(column).map(|(a, b)| a * b).sum();
                    prop_assert!((exact - found).abs() <= step * depth as f32, "{isa:?}: {found} is not {exact}");
                }
            }
        }
    }
}

#[test]
fn the_largest_values_overflow_no_kernel() {
    const DEPTH: usize = 5120;
    for isa in Isa::available() {
        for (weight, value) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0)] {
            let rows = Rows::new(&[value; DEPTH], DEPTH, Precision::Fine);
            let found = Packed::from_columns(isa, &[weight; DEPTH], DEPTH).multiply(&rows)[0];
            assert!(
                (found - weight * value * DEPTH as f32).abs() < 0.01,
                "{isa:?}: {found}"
            );
        }
    }
}
