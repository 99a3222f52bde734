//! One step of Whisper's decoder, for all the sequences of a batch.

use super::attention::{HEAD, Head, QUERY_SCALE};
use super::matrix::{Packed, Precision, Rows};
use super::vector::{LayerNorm, add, dot, exponentiate, widest};
use super::weights::Network;
use crate::backend::Token;
use rayon::prelude::*;
use std::sync::Arc;

/// What the decoder may look at of one window.
pub struct Memory {
    pub layers: Vec<Vec<Head>>,
    /// The steps that hold sound.
    pub filled: usize,
}

/// What one token left behind. Beams with a common beginning share these.
pub struct Position {
    /// For each layer, a key and then a value.
    cache: Vec<f32>,
    /// For each alignment head, its weights over the filled steps.
    pub attention: Vec<Vec<f32>>,
}

#[derive(Clone)]
pub struct Sequence {
    pub window: usize,
    /// The token that the next step reads.
    pub next: Token,
    pub past: Vec<Arc<Position>>,
}

impl Sequence {
    pub fn new(window: usize, next: Token) -> Self {
        Self {
            window,
            next,
            past: Vec::new(),
        }
    }
}

impl Network {
    /// Reads each sequence's next token, and returns their states. Sequences of a window are neighbours.
    pub(super) fn step(&self, memories: &[Memory], sequences: &mut [Sequence]) -> Vec<f32> {
        let width = self.width;
        let embed = |sequence: &Sequence| {
            let position = &self.decoder_positions[sequence.past.len() * width..][..width];
            self.embeddings
                .column(sequence.next)
                .zip(position)
                .map(|(token, position)| token + position)
        };
        let mut states: Vec<f32> = sequences.iter().flat_map(embed).collect();
        let new = |_| Position {
            cache: Vec::with_capacity(self.decoder.len() * 2 * width),
            attention: Vec::new(),
        };
        let mut positions: Vec<Position> = sequences.iter().map(new).collect();
        // A step is bound by reading the weights, so the finer rows cost little.
        let product = |weights: &Packed, rows: &[f32]| {
            weights.multiply_spread(&Rows::new(rows, width, Precision::Fine))
        };
        let project = |norm: &LayerNorm, weights: &Packed, states: &[f32]| {
            product(weights, &norm.apply(states))
        };
        for (depth, (layer, across)) in self.decoder.iter().enumerate() {
            let mixed = project(&layer.own.norm, &layer.own.input, &states);
            let mut attended = vec![0.0; states.len()];
            let rows = attended
                .par_chunks_mut(width)
                .zip(mixed.par_chunks(3 * width))
                .zip(positions.par_iter_mut().zip(&*sequences));
            rows.for_each(|((out, mixed), (position, sequence))| {
                position.cache.extend_from_slice(&mixed[width..]);
                let caches = sequence
                    .past
                    .iter()
                    .map(|past| &**past)
                    .chain([&*position])
                    .map(|past| &past.cache[depth * 2 * width..][..2 * width]);
                attend_to_past(&mixed[..width], &caches.collect::<Vec<_>>(), out);
            });
            add(&mut states, &product(&layer.own.output, &attended));

            let queries = project(&across.block.norm, &across.block.input, &states);
            let attended =
                self.attend_to_sound(depth, &queries, (memories, sequences), &mut positions);
            add(&mut states, &product(&across.block.output, &attended));
            layer.feed_forward(&mut states, Precision::Fine, Packed::multiply_spread);
        }
        for (sequence, position) in sequences.iter_mut().zip(positions) {
            sequence.past.push(Arc::new(position));
        }
        states
    }

    /// For each state, a row as long as `embeddings` has columns.
    pub(super) fn logits(&self, states: &[f32]) -> Vec<f32> {
        self.embeddings.multiply_spread(&Rows::new(
            &self.decoder_norm.apply(states),
            self.width,
            Precision::Fine,
        ))
    }

    fn attend_to_sound(
        &self,
        depth: usize,
        queries: &[f32],
        (memories, sequences): (&[Memory], &[Sequence]),
        positions: &mut [Position],
    ) -> Vec<f32> {
        let mut tasks = Vec::new();
        let mut first = 0;
        for beams in sequences.chunk_by(|one, next| one.window == next.window) {
            tasks.extend(
                (0..self.width / HEAD)
                    .map(|head| (&memories[beams[0].window], head, first..first + beams.len())),
            );
            first += beams.len();
        }
        let results = tasks.par_iter().map(|(memory, head, rows)| {
            let own = rows
                .clone()
                .map(|row| &queries[row * self.width + head * HEAD..][..HEAD]);
            let (results, weights) = memory.layers[depth][*head].attend(own, Precision::Fine);
            (
                results,
                self.alignment_heads
                    .contains(&(depth, *head))
                    .then_some(weights),
            )
        });
        let mut out = vec![0.0; queries.len()];
        for ((memory, head, rows), (results, weights)) in
            tasks.iter().zip(results.collect::<Vec<_>>())
        {
            for (place, row) in rows.clone().enumerate() {
                out[row * self.width + head * HEAD..][..HEAD]
                    .copy_from_slice(&results[place * HEAD..][..HEAD]);
                let filled = weights.as_ref().map(|weights| {
                    weights[place * weights.len() / rows.len()..][..memory.filled].to_vec()
                });
                positions[row].attention.extend(filled);
            }
        }
        out
    }
}

/// Each cache holds a key and then a value, each as wide as `query`.
fn attend_to_past(query: &[f32], caches: &[&[f32]], out: &mut [f32]) {
    let (queries, outs) = (query.as_chunks::<HEAD>().0, out.as_chunks_mut::<HEAD>().0);
    let mut weights = vec![0.0; queries.len() * caches.len()];
    widest(
        #[inline(always)]
        || {
            for (step, cache) in caches.iter().enumerate() {
                for (head, (query, key)) in
                    queries.iter().zip(cache.as_chunks::<HEAD>().0).enumerate()
                {
                    weights[head * caches.len() + step] = dot(query, key) * QUERY_SCALE;
                }
            }
            let shares: Vec<f32> = weights
                .chunks_mut(caches.len())
                .map(|weights| 1.0 / exponentiate(weights).1)
                .collect();
            for (step, cache) in caches.iter().enumerate() {
                for (head, (out, value)) in outs
                    .iter_mut()
                    .zip(cache[query.len()..].as_chunks::<HEAD>().0)
                    .enumerate()
                {
                    let weight = weights[head * caches.len() + step] * shares[head];
                    for lane in 0..HEAD {
                        out[lane] = value[lane].mul_add(weight, out[lane]);
                    }
                }
            }
        },
    );
}
