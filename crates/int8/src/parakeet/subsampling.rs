//! Three convolutions over time and frequency, each of which halves both, and a linear layer.

use crate::kernels::vector::with_widest_vectors;
use crate::kernels::{PackedMatrix, QuantizedRows};
use crate::layers::{Activation, Workload};
use crate::weight_reader::WeightReader;
use rayon::prelude::*;
use std::ops::Range;
use video_mcp_core::Result;
use video_mcp_parakeet::features::BINS;

const CHANNELS: usize = 256;
const SIDE: usize = 3;
/// A whole window would take 100 MB after the first convolution, so it goes in blocks.
const BLOCK_STEPS: usize = 12;

/// Each channel has its own filter, of [`SIDE`] times by as many frequencies.
struct Depthwise {
    taps: Vec<f32>,
    bias: Vec<f32>,
}

/// Some times of a stage's output. Each has `bins` frequencies, and each of those all channels.
struct Slab {
    times: Range<usize>,
    bins: usize,
    values: Vec<f32>,
}

pub struct Subsampling {
    first: Depthwise,
    /// Each is followed by a product across the channels.
    later: [(Depthwise, PackedMatrix); 2],
    output: PackedMatrix,
}

impl Subsampling {
    pub fn read(weights: &WeightReader) -> Result<Self> {
        let scope = |index: usize| format!("encoder/subsampling/layers/{index}");
        let depthwise = |index: usize| {
            Result::<_>::Ok(Depthwise {
                taps: weights.taps(&format!("{}/weight", scope(index)))?,
                bias: weights.floats(&format!("{}/bias", scope(index)))?,
            })
        };
        let pair =
            |index: usize| Result::<_>::Ok((depthwise(index)?, weights.linear(&scope(index + 1))?));
        let output = "encoder/subsampling/linear";
        Ok(Self {
            first: depthwise(0)?,
            later: [pair(2)?, pair(5)?],
            output: weights.matrix(
                &format!("{output}/weight"),
                &format!("{output}/bias"),
                BINS / 8,
            )?,
        })
    }

    /// A state for each eight rows of features.
    pub fn apply(&self, features: &[f32]) -> Vec<f32> {
        let frames = features.len() / BINS;
        let steps = frames.div_ceil(8);
        let block = |first: usize| {
            let third = first..steps.min(first + BLOCK_STEPS);
            let second = inputs_of(&third, frames.div_ceil(4));
            let input = Slab {
                times: inputs_of(&inputs_of(&second, frames.div_ceil(2)), frames),
                bins: BINS,
                values: Vec::new(),
            };
            let heard = &features[input.times.start * BINS..];
            let mut slab = self
                .first
                .apply(&input, inputs_of(&second, frames.div_ceil(2)), |at| {
                    [heard[at]; CHANNELS]
                });
            Activation::Relu.apply(&mut slab.values);
            for ((depthwise, pointwise), times) in self.later.iter().zip([second, third]) {
                let (channels, _) = slab.values.as_chunks();
                slab = depthwise.apply(&slab, times, |at| channels[at]);
                slab.values = Workload::Block.linear(pointwise, &slab.values, CHANNELS);
                Activation::Relu.apply(&mut slab.values);
            }
            let depth = slab.bins * CHANNELS;
            let rows = QuantizedRows::with_remainders(BLOCK_STEPS, depth);
            self.output.multiply(&rows.filled(&slab.values, depth))
        };
        let firsts = (0..steps).into_par_iter().step_by(BLOCK_STEPS);
        firsts.map(block).collect::<Vec<_>>().concat()
    }
}

/// The places, out of `count`, that these outputs take in.
#[inline(always)]
fn inputs_of(outputs: &Range<usize>, count: usize) -> Range<usize> {
    (2 * outputs.start).saturating_sub(1)..count.min(2 * outputs.end)
}

impl Depthwise {
    /// `channels_at` gives the input at a place in the slab. Beyond its edges all is zero.
    fn apply(
        &self,
        input: &Slab,
        times: Range<usize>,
        channels_at: impl Fn(usize) -> [f32; CHANNELS],
    ) -> Slab {
        let bins = input.bins / 2;
        let (taps, _) = self.taps.as_chunks::<CHANNELS>();
        let mut values = Vec::with_capacity(times.len() * bins * CHANNELS);
        with_widest_vectors(
            #[inline(always)]
            || {
                for time in times.clone() {
                    for bin in 0..bins {
                        let mut sums = self.bias.as_chunks::<CHANNELS>().0[0];
                        for from_time in inputs_of(&(time..time + 1), input.times.end) {
                            for from_bin in inputs_of(&(bin..bin + 1), input.bins) {
                                let tap = &taps
                                    [(from_time + 1 - 2 * time) * SIDE + from_bin + 1 - 2 * bin];
                                let from = channels_at(
                                    (from_time - input.times.start) * input.bins + from_bin,
                                );
                                for channel in 0..CHANNELS {
                                    sums[channel] =
                                        tap[channel].mul_add(from[channel], sums[channel]);
                                }
                            }
                        }
                        values.extend_from_slice(&sums);
                    }
                }
            },
        );
        Slab {
            times,
            bins,
            values,
        }
    }
}
