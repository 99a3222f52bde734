//! Whisper's decoder, which steps all the sequences of a batch together.

use super::align::affinity;
use super::encoder::EncodedWindow;
use super::likeliest::likeliest;
use super::network::Network;
use crate::kernels::vector;
use crate::layers::{Attended, HEAD_WIDTH, Workload, attend_to_cache};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_whisper::model::AttentionHeadId;
use video_mcp_whisper::network::{Affinity, Decoder, NextToken, Sequence};

/// A sequence's tokens so far. Beams with a common beginning share its entries.
pub type KvCache = Vec<Arc<CachedToken>>;

/// What the decoder keeps of a token that it has read.
pub struct CachedToken {
    /// For each layer, the self-attention's key and then its value.
    keys_and_values: Vec<f32>,
    /// For each alignment head, its cross-attention weights over the window's filled steps.
    alignment_weights: Vec<Vec<f32>>,
}

/// One head's cross-attention for the beams of one window.
struct CrossAttentionTask<'a> {
    window: &'a EncodedWindow,
    id: AttentionHeadId,
    /// The beams' places among the sequences.
    rows: Range<usize>,
}

pub struct Int8Decoder<'a> {
    pub network: &'a Network,
    pub windows: &'a [EncodedWindow],
    /// Those of the latest step.
    pub states: Vec<f32>,
}

impl Decoder for Int8Decoder<'_> {
    type Past = KvCache;

    fn step(&mut self, sequences: &mut [Sequence<KvCache>]) -> Result<()> {
        self.states = self.network.step(self.windows, sequences);
        Ok(())
    }

    fn logits(&self) -> Result<Vec<f32>> {
        let network = self.network;
        let normalized = network.decoder_norm.apply(&self.states);
        Ok(Workload::Whole.linear(&network.embeddings, &normalized, network.width))
    }

    fn likeliest(&self, count: usize, is_first_token: bool) -> Result<Vec<Vec<NextToken>>> {
        let penalties = self.network.penalties(is_first_token);
        let choose = |logits: &mut [f32]| {
            vector::add(logits, penalties);
            likeliest(&mut logits[..penalties.len()], count)
        };
        let mut logits = self.logits()?;
        let rows = logits.par_chunks_mut(self.network.embeddings.columns());
        Ok(rows.map(choose).collect())
    }

    fn affinities(&self, texts: &[&Sequence<KvCache>], first: usize) -> Result<Vec<Affinity>> {
        let of_text = |text: &&Sequence<KvCache>| {
            let tokens = text.past[first..].iter();
            let weights: Vec<_> = tokens.map(|token| &token.alignment_weights[..]).collect();
            affinity(&weights)
        };
        Ok(texts.par_iter().map(of_text).collect())
    }
}

impl Network {
    /// Returns the sequences' states.
    fn step(&self, windows: &[EncodedWindow], sequences: &mut [Sequence<KvCache>]) -> Vec<f32> {
        let linear = |weights, rows: &[f32]| Workload::Whole.linear(weights, rows, self.width);
        let embed = |sequence: &Sequence<KvCache>| {
            let position = &self.decoder_positions[sequence.past.len() * self.width..];
            let token = self.embeddings.column(sequence.next_token);
            token
                .into_iter()
                .zip(&position[..self.width])
                .map(|(a, b)| a + b)
        };
        let mut states: Vec<f32> = sequences.iter().flat_map(embed).collect();
        let blank = |_| CachedToken {
            keys_and_values: Vec::with_capacity(self.decoder.len() * 2 * self.width),
            alignment_weights: Vec::new(),
        };
        let mut new_tokens: Vec<CachedToken> = sequences.iter().map(blank).collect();

        for (index, layer) in self.decoder.iter().enumerate() {
            let attention = &layer.self_attention;
            let qkv = linear(&attention.qkv, &attention.norm.apply(&states));
            let attended = self.self_attend(index, &qkv, sequences, &mut new_tokens);
            vector::add(&mut states, &linear(&attention.output, &attended));

            let attention = &layer.cross_attention;
            let queries = linear(&attention.query, &attention.norm.apply(&states));
            let tasks = self.cross_attention_tasks(index, windows, sequences);
            let attended = self.cross_attend(&tasks, &queries, &mut new_tokens);
            vector::add(&mut states, &linear(&attention.output, &attended));

            layer.feed_forward.add_to(&mut states, Workload::Whole);
        }
        for (sequence, token) in sequences.iter_mut().zip(new_tokens) {
            sequence.past.push(Arc::new(token));
        }
        states
    }

    /// Also adds this layer's key and value to each new token.
    fn self_attend(
        &self,
        layer: usize,
        qkv: &[f32],
        sequences: &[Sequence<KvCache>],
        new_tokens: &mut [CachedToken],
    ) -> Vec<f32> {
        let width = self.width;
        let mut out = vec![0.0; sequences.len() * width];
        let rows = (out.par_chunks_mut(width), new_tokens, sequences).into_par_iter();
        rows.enumerate()
            .for_each(|(row, (out, new_token, sequence))| {
                let (query, key_and_value) = qkv[row * 3 * width..][..3 * width].split_at(width);
                new_token.keys_and_values.extend_from_slice(key_and_value);
                let tokens = sequence.past.iter().map(Arc::as_ref).chain([&*new_token]);
                let cache: Vec<&[f32]> = tokens
                    .map(|token| &token.keys_and_values[layer * 2 * width..][..2 * width])
                    .collect();
                attend_to_cache(query, &cache, out);
            });
        out
    }

    /// A window's beams attend together, so that its keys and values are read once for all of them.
    fn cross_attention_tasks<'a>(
        &self,
        layer: usize,
        windows: &'a [EncodedWindow],
        sequences: &[Sequence<KvCache>],
    ) -> Vec<CrossAttentionTask<'a>> {
        let mut tasks = Vec::new();
        let mut first = 0;
        for beams in sequences.chunk_by(|one, next| one.window == next.window) {
            tasks.extend((0..self.head_count()).map(|head| CrossAttentionTask {
                window: &windows[beams[0].window],
                id: AttentionHeadId { layer, head },
                rows: first..first + beams.len(),
            }));
            first += beams.len();
        }
        tasks
    }

    /// Also adds the alignment heads' weights to each new token.
    fn cross_attend(
        &self,
        tasks: &[CrossAttentionTask],
        queries: &[f32],
        new_tokens: &mut [CachedToken],
    ) -> Vec<f32> {
        let part_of = |row: usize, head: usize| {
            let start = row * self.width + head * HEAD_WIDTH;
            start..start + HEAD_WIDTH
        };
        let attend = |task: &CrossAttentionTask| {
            let AttentionHeadId { layer, head } = task.id;
            let queries = task.rows.clone().map(|row| &queries[part_of(row, head)]);
            task.window.cross_kv[layer][head].attend(queries)
        };
        let results: Vec<Attended> = tasks.par_iter().map(attend).collect();

        let mut out = vec![0.0; queries.len()];
        for (task, attended) in tasks.iter().zip(results) {
            let is_alignment_head = self.alignment_heads.contains(&task.id);
            for (beam, row) in task.rows.clone().enumerate() {
                out[part_of(row, task.id.head)].copy_from_slice(attended.output(beam));
                if is_alignment_head {
                    let weights = &attended.weights(beam)[..task.window.filled_steps];
                    new_tokens[row].alignment_weights.push(weights.to_vec());
                }
            }
        }
        out
    }
}
