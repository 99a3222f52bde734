//! Layer normalisation.

use crate::kernels::vector::{reduce, sum, with_widest_vectors};

const EPSILON: f32 = 1e-5;

/// The learnt scale and bias of each value in a row.
pub struct LayerNorm {
    pub gamma: Vec<f32>,
    pub beta: Vec<f32>,
}

impl LayerNorm {
    /// The length of the rows that it takes.
    pub fn width(&self) -> usize {
        self.gamma.len()
    }

    /// Gives each row a mean of zero and a variance of one, then scales it and adds the bias.
    pub fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let mut out = rows.to_vec();
        let width = self.width();
        with_widest_vectors(
            #[inline(always)]
            || {
                for row in out.chunks_mut(width) {
                    let mean = sum(row) / width as f32;
                    let square = |value: f32| (value - mean) * (value - mean);
                    let variance = reduce(row, 0.0, square, |a, b| a + b) / width as f32;
                    let scale = 1.0 / (variance + EPSILON).sqrt();
                    for ((value, gamma), beta) in row.iter_mut().zip(&self.gamma).zip(&self.beta) {
                        *value = ((*value - mean) * scale).mul_add(*gamma, *beta);
                    }
                }
            },
        );
        out
    }
}
