//! The functions between linear layers.

use crate::kernels::vector::{exp2, greater, with_widest_vectors};
use std::f32::consts::LOG2_E;

#[derive(Clone, Copy, Debug)]
pub enum Activation {
    Gelu,
    Silu,
    Relu,
}

impl Activation {
    pub fn apply(self, values: &mut [f32]) {
        with_widest_vectors(
            #[inline(always)]
            || match self {
                Self::Gelu => {
                    for value in values {
                        *value = gelu(*value);
                    }
                }
                Self::Silu => {
                    for value in values {
                        *value *= sigmoid(*value);
                    }
                }
                Self::Relu => {
                    for value in values {
                        *value = greater(*value, 0.0);
                    }
                }
            },
        );
    }
}

#[inline(always)]
pub fn sigmoid(value: f32) -> f32 {
    1.0 / (1.0 + exp2(-greater(value * LOG2_E, -60.0)))
}

/// The normal distribution is within 3e-5 of a sigmoid of this quintic, up to where that turns.
#[inline(always)]
fn gelu(value: f32) -> f32 {
    let square = -greater(-(value * value), -49.0);
    let slope = square.mul_add(square.mul_add(-0.000_703_034, 0.074_011_29), 1.595_015_8);
    value * sigmoid(value * slope)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::greatest_difference;

    #[test]
    fn each_gives_its_known_values() {
        let inputs = [-900.0, -8.0, -2.0, -0.5, 0.0, 1.0, 3.0, 900.0];
        let gelu = [0.0, 0.0, -0.0455, -0.15427, 0.0, 0.84134, 2.99595, 900.0];
        let silu = [
            0.0, -0.00268, -0.23841, -0.18877, 0.0, 0.73106, 2.85772, 900.0,
        ];
        for (activation, expected) in [(Activation::Gelu, gelu), (Activation::Silu, silu)] {
            let mut values = inputs;
            activation.apply(&mut values);
            assert!(greatest_difference(&values, &expected) < 1e-4, "{values:?}");
        }
    }
}
