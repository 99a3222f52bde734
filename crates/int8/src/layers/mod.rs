//! The parts of a transformer, for any model. States are passed as one row of floats after another.

mod attention;
mod convolution;
mod feed_forward;
mod norm;

pub use attention::{Attended, HEAD_WIDTH, KvHead, attend_to_cache};
pub use convolution::Convolution;
pub use feed_forward::FeedForward;
pub use norm::LayerNorm;

use crate::kernels::{PackedMatrix, Precision, QuantizedRows};

/// How a linear layer is computed, which depends on how many rows there are.
#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// A block of an encoder's many rows. It is bound by arithmetic, so rows are coarse, and each
    /// block keeps to one thread.
    Block,
    /// One step of a decoder's few rows. It is bound by reading the weights, so fine rows cost
    /// little, and the threads share the weights out.
    Step,
}

impl Workload {
    /// Applies a linear layer to rows of `width` values.
    pub fn linear(self, weights: &PackedMatrix, rows: &[f32], width: usize) -> Vec<f32> {
        match self {
            Self::Block => weights.multiply(&QuantizedRows::new(rows, width, Precision::Coarse)),
            Self::Step => {
                weights.multiply_parallel(&QuantizedRows::new(rows, width, Precision::Fine))
            }
        }
    }
}

fn gelu(values: &mut [f32]) {
    use rten_simd::SimdUnaryOp;
    rten_vecmath::Gelu {}.map_mut(values);
}
