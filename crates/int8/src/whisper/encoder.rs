//! Whisper's encoder. Each thread takes a block of steps through as much of a layer as it can, so
//! that the block stays in its cache.

use super::network::Network;
use crate::kernels::{QuantizedRows, vector};
use crate::layers::{Convolution, HEAD_WIDTH, KvHead, Workload};
use crate::weight_reader::WeightReader;
use rayon::prelude::*;
use video_mcp_whisper::engine::{MEL_FRAMES_PER_STEP, STEPS};
use video_mcp_whisper::mel::{MEL_FRAMES, Mel};
use video_mcp_whisper::network::{DecoderLayer, EncoderLayer};

/// The model looks for the silence after the sound.
const KEPT_PADDING_STEPS: usize = 100;
/// Queries that attend together. Their weights fit in the nearest caches.
const QUERY_GROUP: usize = 12;
const MAX_BLOCK_STEPS: usize = 8 * QUERY_GROUP;
/// Several blocks for each thread even out the threads' work.
const BLOCKS_PER_THREAD: usize = 4;

/// All that the decoder needs of one window.
pub struct EncodedWindow {
    /// For each decoder layer and each of its heads, the keys and values of the cross-attention.
    pub cross_kv: Vec<Vec<KvHead>>,
    pub filled_steps: usize,
}

impl Network {
    pub fn encode(&self, mel: &Mel) -> EncodedWindow {
        let steps = match mel.may_be_cut_short {
            true => (mel.filled_frames / MEL_FRAMES_PER_STEP + KEPT_PADDING_STEPS).min(STEPS),
            false => STEPS,
        };
        let block_steps = steps
            .div_ceil(BLOCKS_PER_THREAD * rayon::current_num_threads())
            .next_multiple_of(QUERY_GROUP)
            .min(MAX_BLOCK_STEPS);
        let block_values = block_steps * self.width;

        let frames: Vec<f32> = (0..steps * MEL_FRAMES_PER_STEP)
            .flat_map(|frame| (0..mel.bins).map(move |bin| mel.values[bin * MEL_FRAMES + frame]))
            .collect();
        let convolution = |index: usize, stride| Convolution {
            weights: &self.convolutions[index],
            stride,
        };
        let (first, second) = (convolution(0, 1), convolution(1, MEL_FRAMES_PER_STEP));
        let frames = first.apply(&frames, mel.bins, block_steps);
        let mut states = second.apply(&frames, self.width, block_steps);
        vector::add(&mut states, &self.encoder_positions);
        for layer in &self.encoder {
            self.run_encoder_layer(layer, &mut states, block_values);
        }

        let quantize = |block: &[f32]| {
            let normalized = self.encoder_norm.apply(block);
            QuantizedRows::new(&normalized, self.width)
        };
        let encoded: Vec<QuantizedRows> = states.par_chunks(block_values).map(quantize).collect();
        let cross_kv = |layer: &DecoderLayer<WeightReader>| {
            let project = |block| layer.cross_attention.kv.multiply(block);
            let kv: Vec<Vec<f32>> = encoded.par_iter().map(project).collect();
            self.kv_heads(&kv, 0)
        };
        EncodedWindow {
            cross_kv: self.decoder.iter().map(cross_kv).collect(),
            filled_steps: mel.filled_steps(),
        }
    }

    fn run_encoder_layer(
        &self,
        layer: &EncoderLayer<WeightReader>,
        states: &mut [f32],
        block_values: usize,
    ) {
        let width = self.width;
        let attention = &layer.self_attention;
        let project =
            |block| Workload::Block.linear(&attention.qkv, &attention.norm.apply(block), width);
        let qkv: Vec<Vec<f32>> = states.par_chunks(block_values).map(project).collect();
        let heads = self.kv_heads(&qkv, width);
        let blocks = states.par_chunks_mut(block_values).zip(&qkv);
        blocks.with_max_len(1).for_each(|(block, qkv)| {
            let attended = self_attend(&heads, qkv, width);
            let output = Workload::Block.linear(&attention.output, &attended, width);
            vector::add(block, &output);
            layer.feed_forward.add_to(block, Workload::Block);
        });
    }

    /// Each row of `blocks` has all heads' keys from `keys_start` on, and then ends with their
    /// values.
    fn kv_heads(&self, blocks: &[Vec<f32>], keys_start: usize) -> Vec<KvHead> {
        let row_width = keys_start + 2 * self.width;
        let head = |index: usize| {
            let key_offset = keys_start + index * HEAD_WIDTH;
            let value_offset = key_offset + self.width;
            KvHead::new::<HEAD_WIDTH>(self.isa, blocks, row_width, key_offset, value_offset)
        };
        (0..self.head_count()).into_par_iter().map(head).collect()
    }
}

/// Attends with the queries that begin each row of `qkv`.
fn self_attend(heads: &[KvHead], qkv: &[f32], width: usize) -> Vec<f32> {
    let row_width = 3 * width;
    let mut out = vec![0.0; qkv.len() / 3];
    for (index, head) in heads.iter().enumerate() {
        let offset = index * HEAD_WIDTH;
        let groups = qkv.chunks(QUERY_GROUP * row_width);
        for (rows, out) in groups.zip(out.chunks_mut(QUERY_GROUP * width)) {
            let queries = rows.chunks(row_width);
            let queries = queries.map(|row| &row[offset..][..HEAD_WIDTH]);
            let attended = head.attend(queries);
            for (query, out) in out.chunks_mut(width).enumerate() {
                out[offset..][..HEAD_WIDTH].copy_from_slice(attended.output(query));
            }
        }
    }
    out
}
