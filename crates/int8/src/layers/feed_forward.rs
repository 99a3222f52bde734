//! A transformer's feed-forward block.

use super::{Activation, LayerNorm, Workload};
use crate::kernels::{PackedMatrix, vector};

/// A layer norm, then two linear layers with an activation between them.
pub struct FeedForward {
    pub norm: LayerNorm,
    pub expand: PackedMatrix,
    pub activation: Activation,
    pub contract: PackedMatrix,
}

impl FeedForward {
    /// Adds the block's output to `states`, as a residual.
    pub fn add_to(&self, states: &mut [f32], workload: Workload) {
        let mut hidden = workload.linear(&self.expand, &self.norm.apply(states), self.norm.width());
        self.activation.apply(&mut hidden);
        let output = workload.linear(&self.contract, &hidden, self.expand.columns());
        vector::add(states, &output);
    }
}
