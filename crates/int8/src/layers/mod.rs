//! The parts of a transformer, for any model. States are passed as one row of floats after another.

mod activation;
mod attention;
mod convolution;
mod feed_forward;
mod norm;

pub use activation::{Activation, sigmoid};
pub use attention::{Attended, HEAD_WIDTH, KvHead, attend_to_cache};
pub use convolution::Convolution;
pub use feed_forward::FeedForward;
pub use norm::LayerNorm;

use crate::kernels::{PackedMatrix, QuantizedRows};

/// How a linear layer is shared between threads, which depends on how many rows there are.
#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// One block of many rows. Other threads have other blocks.
    Block,
    /// All the rows that there are. The threads share the weights out, so each is read once.
    Whole,
}

impl Workload {
    /// Applies a linear layer to rows of `width` values.
    pub fn linear(self, weights: &PackedMatrix, rows: &[f32], width: usize) -> Vec<f32> {
        let rows = QuantizedRows::new(rows, width);
        match self {
            Self::Block => weights.multiply(&rows),
            Self::Whole => weights.multiply_parallel(&rows),
        }
    }
}
