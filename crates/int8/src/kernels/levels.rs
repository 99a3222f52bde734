//! How finely both sides of a product are quantised.
//!
//! AVX2 is twice as fast if it adds products in 16 bits. A sum there takes two values of each quad
//! in one panel of depth. By Cauchy and Schwarz it fits if those 32 values have a norm of at most
//! 181 on both sides. Every CPU gets the same levels, and so the same results.

use super::PANEL;
use super::vector::greater;

/// Rounding can add 2.83 to it.
const MAX_NORM: f32 = 178.0;
/// One instruction adds two products, and saturates. So two neighbours share int8's range.
const MAX_PAIR: f32 = 126.9;
/// A row of zeros gets this scale.
const MIN_SCALE: f32 = 1e-20;
const LANES: usize = 8;

/// The value of one level in a rotated row or column.
#[inline(always)]
pub fn scale_of(values: &[f32]) -> f32 {
    let (mut most_energy, mut most_in_pair) = ([0.0; LANES], [0.0; LANES]);
    for panel in values.as_chunks::<PANEL>().0 {
        let mut energy = [0.0; LANES];
        for vector in panel.as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                energy[lane] = vector[lane].mul_add(vector[lane], energy[lane]);
                let pair = vector[lane].abs() + vector[lane ^ 1].abs();
                most_in_pair[lane] = greater(most_in_pair[lane], pair);
            }
        }
        for lane in 0..LANES {
            let both_quads =
                (energy[lane] + energy[lane ^ 1]) + (energy[lane ^ 4] + energy[lane ^ 5]);
            most_energy[lane] = greater(most_energy[lane], both_quads);
        }
    }
    let mut scale = MIN_SCALE;
    for lane in 0..LANES {
        scale = greater(scale, most_energy[lane].sqrt() / MAX_NORM);
        scale = greater(scale, most_in_pair[lane] / MAX_PAIR);
    }
    scale
}
