//! A convolution along time.

use super::Activation;
use crate::kernels::{PackedMatrix, QuantizedRows};
use rayon::prelude::*;

const TAPS: usize = 3;

/// A convolution over three frames, padded with one frame of zeros at each end, and then GELU.
pub struct Convolution<'a> {
    /// Each column has the weights of the first frame's channels, then the second's and the
    /// third's.
    pub weights: &'a PackedMatrix,
    pub stride: usize,
}

impl Convolution<'_> {
    /// Each row of `frames` has `channels` values. Threads take `block` rows of the output each.
    pub fn apply(&self, frames: &[f32], channels: usize, block: usize) -> Vec<f32> {
        let edge = vec![0.0; channels];
        let padded = [&edge, frames, &edge].concat();
        // Neighbouring rows already lie in memory as one input.
        let inputs = padded.windows(TAPS * channels);
        let inputs: Vec<&[f32]> = inputs.step_by(self.stride * channels).collect();
        // Neighbouring frames are nearly alike, and it is their differences that count.
        let convolve = |inputs: &[&[f32]]| {
            let mut rows = QuantizedRows::with_remainders(inputs.len(), TAPS * channels);
            for input in inputs {
                rows.push(input, 1.0);
            }
            let mut outputs = self.weights.multiply(&rows);
            Activation::Gelu.apply(&mut outputs);
            outputs
        };
        let blocks: Vec<Vec<f32>> = inputs.par_chunks(block).map(convolve).collect();
        blocks.concat()
    }
}
