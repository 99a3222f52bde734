//! Whisper's encoder. Each thread takes a block of steps through as much of a layer as it can, so
//! that the block stays in its cache.

use super::attention::{HEAD, Head};
use super::decoder::Memory;
use super::matrix::{Packed, Precision, Rows};
use super::vector::add;
use super::weights::{Layer, Network};
use crate::audio::{MEL_FRAMES, Mel};
use rayon::prelude::*;
use rten_simd::SimdUnaryOp;

pub const STEPS: usize = MEL_FRAMES / 2;
/// Queries that attend together. Their weights fit in the nearest caches.
const QUERIES: usize = 12;

impl Network {
    pub(super) fn encode(&self, mel: &Mel) -> Memory {
        let width = self.width;
        let block = STEPS
            .div_ceil(4 * rayon::current_num_threads())
            .next_multiple_of(QUERIES)
            .min(8 * QUERIES);
        let frames: Vec<f32> = (0..MEL_FRAMES)
            .flat_map(|frame| (0..mel.bins).map(move |bin| mel.values[bin * MEL_FRAMES + frame]))
            .collect();
        let frames = convolve(&self.convolutions[0], &frames, mel.bins, 1, block);
        let mut states = convolve(&self.convolutions[1], &frames, width, 2, block);
        add(&mut states, &self.encoder_positions);

        let project = |states: &[f32], norm: &super::vector::LayerNorm| {
            Rows::new(&norm.apply(states), width, Precision::Coarse)
        };
        for layer in &self.encoder {
            let mixed: Vec<Vec<f32>> = states
                .par_chunks(block * width)
                .map(|states| layer.own.input.multiply(&project(states, &layer.own.norm)))
                .collect();
            let heads = self.heads(&mixed, 3);
            states
                .par_chunks_mut(block * width)
                .zip(&mixed)
                .with_max_len(1)
                .for_each(|(states, mixed)| {
                    let attended = attend(&heads, mixed, width);
                    add(
                        states,
                        &layer
                            .own
                            .output
                            .multiply(&Rows::new(&attended, width, Precision::Coarse)),
                    );
                    layer.feed_forward(states, Precision::Coarse, Packed::multiply);
                });
        }
        let encoded: Vec<Rows> = states
            .par_chunks(block * width)
            .map(|states| project(states, &self.encoder_norm))
            .collect();
        let remembered = |(_, across): &(Layer, super::weights::Across)| {
            self.heads(
                &encoded
                    .par_iter()
                    .map(|rows| across.keys_and_values.multiply(rows))
                    .collect::<Vec<_>>(),
                2,
            )
        };
        Memory {
            layers: self.decoder.iter().map(remembered).collect(),
            filled: (mel.filled / 2).max(1),
        }
    }

    /// Each row of `blocks` has `parts` parts, of which the last two are keys and values.
    fn heads(&self, blocks: &[Vec<f32>], parts: usize) -> Vec<Head> {
        let offsets =
            |head: usize| [parts - 2, parts - 1].map(|part| part * self.width + head * HEAD);
        (0..self.width / HEAD)
            .into_par_iter()
            .map(|head| Head::new(self.isa, blocks, parts * self.width, offsets(head)))
            .collect()
    }
}

impl Layer {
    pub(super) fn feed_forward(
        &self,
        states: &mut [f32],
        precision: Precision,
        multiply: fn(&Packed, &Rows) -> Vec<f32>,
    ) {
        let super::weights::Block {
            norm,
            input,
            output,
        } = &self.dense;
        let mut hidden = multiply(
            input,
            &Rows::new(&norm.apply(states), norm.gain.len(), precision),
        );
        rten_vecmath::Gelu {}.map_mut(&mut hidden);
        add(
            states,
            &multiply(output, &Rows::new(&hidden, input.columns(), precision)),
        );
    }
}

/// Each row of `mixed` starts with its queries.
fn attend(heads: &[Head], mixed: &[f32], width: usize) -> Vec<f32> {
    let mut out = vec![0.0; mixed.len() / 3];
    for (index, head) in heads.iter().enumerate() {
        let own = index * HEAD..(index + 1) * HEAD;
        for (mixed, out) in mixed
            .chunks(QUERIES * 3 * width)
            .zip(out.chunks_mut(QUERIES * width))
        {
            let (results, _) = head.attend(
                mixed.chunks(3 * width).map(|row| &row[own.clone()]),
                Precision::Coarse,
            );
            for (out, result) in out.chunks_mut(width).zip(results.chunks(HEAD)) {
                out[own.clone()].copy_from_slice(result);
            }
        }
    }
    out
}

/// A convolution over three frames, then GELU. Three neighbouring rows already lie as one input.
fn convolve(
    weights: &Packed,
    frames: &[f32],
    channels: usize,
    stride: usize,
    block: usize,
) -> Vec<f32> {
    let edge = vec![0.0; channels];
    let padded = [&edge, frames, &edge].concat();
    let mut out = Vec::with_capacity(frames.len() / channels / stride * weights.columns());
    let inputs: Vec<&[f32]> = padded
        .windows(3 * channels)
        .step_by(stride * channels)
        .collect();
    let convolved = |inputs: &[&[f32]]| {
        let mut rows = Rows::with_room(inputs.len(), 3 * channels, Precision::Fine);
        inputs.iter().for_each(|input| rows.push(input, None, 1.0));
        let mut outputs = weights.multiply(&rows);
        rten_vecmath::Gelu {}.map_mut(&mut outputs);
        outputs
    };
    inputs
        .par_chunks(block)
        .map(convolved)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|part| out.extend(part));
    out
}
