//! A transformer's feed-forward block.

use super::{LayerNorm, Workload, gelu};
use crate::kernels::{PackedMatrix, vector};

/// A layer norm, then two linear layers with GELU between them.
pub struct FeedForward {
    pub norm: LayerNorm,
    pub expand: PackedMatrix,
    pub contract: PackedMatrix,
}

impl FeedForward {
    /// Adds the block's output to `states`, as a residual.
    pub fn add_to(&self, states: &mut [f32], workload: Workload) {
        let mut hidden = workload.linear(&self.expand, &self.norm.apply(states), self.norm.width());
        gelu(&mut hidden);
        let output = workload.linear(&self.contract, &hidden, self.expand.columns());
        vector::add(states, &output);
    }
}
