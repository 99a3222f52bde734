//! Scaled dot-product attention: in int8 over a whole window, and in floats over a KV cache.

use crate::kernels::vector::{dot, exponentiate, with_widest_vectors};
use crate::kernels::{Isa, PANEL, PackedMatrix, QuantizedRows};

/// The width of a Whisper head, which is one panel of the kernels.
pub const HEAD_WIDTH: usize = PANEL;
/// One over the square root of that.
const QUERY_SCALE: f32 = 0.125;
/// The score of a step that is only padding.
const MASKED: f32 = -1e9;

/// One head's keys and values for a whole window, in int8.
pub struct KvHead {
    keys: PackedMatrix,
    values: PackedMatrix,
}

/// What some queries found in one head.
pub struct Attended {
    /// For each query in turn.
    pub outputs: Vec<f32>,
    weights: Vec<f32>,
    padded_steps: usize,
}

impl Attended {
    /// The weighted sum of the values, for the query at this index.
    pub fn output(&self, query: usize) -> &[f32] {
        &self.outputs[query * HEAD_WIDTH..][..HEAD_WIDTH]
    }

    /// That query's weight on each step, and then on the padding. They do not yet sum to one.
    pub fn weights(&self, query: usize) -> &[f32] {
        &self.weights[query * self.padded_steps..][..self.padded_steps]
    }
}

impl KvHead {
    /// Takes the head out of a projection's output. `blocks` hold a row of `row_width` values for
    /// each step, and the head's key and value start at these offsets in a row.
    pub fn new<const WIDTH: usize>(
        isa: Isa,
        blocks: &[Vec<f32>],
        row_width: usize,
        key_offset: usize,
        value_offset: usize,
    ) -> Self {
        // Without their means, both use int8's range better. The keys' mean changes no weight, and
        // the values' mean comes back as a bias.
        let keys = Centred::<WIDTH>::new(blocks, row_width, key_offset);
        let values = Centred::<WIDTH>::new(blocks, row_width, value_offset);
        let mut head = Self {
            keys: PackedMatrix::from_columns(isa, keys.rows.as_flattened(), WIDTH),
            values: PackedMatrix::from_rows(isa, &values.rows),
        };
        head.keys.bias_mut()[keys.rows.len()..].fill(MASKED);
        head.values.bias_mut().copy_from_slice(&values.mean);
        head
    }

    /// Attends with queries of [`HEAD_WIDTH`] values.
    pub fn attend<'a>(&self, queries: impl ExactSizeIterator<Item = &'a [f32]>) -> Attended {
        let count = queries.len();
        let mut rows = QuantizedRows::with_capacity(count, HEAD_WIDTH);
        for query in queries {
            rows.push(query, QUERY_SCALE);
        }
        self.weigh(self.scores(&rows))
    }

    /// For each query, a score for each step, and then for the padding up to a whole panel.
    pub fn scores(&self, queries: &QuantizedRows) -> Vec<f32> {
        self.keys.multiply(queries)
    }

    /// Takes the softmax of each query's scores, and sums the values by it.
    pub fn weigh(&self, mut weights: Vec<f32>) -> Attended {
        let padded_steps = self.keys.columns();
        let totals: Vec<f32> = weights.chunks_mut(padded_steps).map(exponentiate).collect();
        let rows = QuantizedRows::of_weights(&weights, &totals);
        Attended {
            outputs: self.values.multiply(&rows),
            weights,
            padded_steps,
        }
    }
}

/// One head's part of each row, less the mean of them all.
struct Centred<const WIDTH: usize> {
    rows: Vec<[f32; WIDTH]>,
    mean: [f32; WIDTH],
}

impl<const WIDTH: usize> Centred<WIDTH> {
    fn new(blocks: &[Vec<f32>], row_width: usize, offset: usize) -> Self {
        let steps = blocks.iter().map(Vec::len).sum::<usize>() / row_width;
        let mut rows: Vec<[f32; WIDTH]> = Vec::with_capacity(steps);
        let mut mean = [0.0; WIDTH];
        with_widest_vectors(
            #[inline(always)]
            || {
                for block in blocks {
                    for row in block.chunks(row_width) {
                        let row = row[offset..].as_chunks::<WIDTH>().0[0];
                        rows.push(row);
                        for lane in 0..WIDTH {
                            mean[lane] += row[lane] / steps as f32;
                        }
                    }
                }
                for row in &mut rows {
                    for lane in 0..WIDTH {
                        row[lane] -= mean[lane];
                    }
                }
            },
        );
        Self { rows, mean }
    }
}

/// One token's self-attention in all heads, added to `out`. `cache` has an entry for each token so
/// far, which holds a key and then a value, each as wide as `query`.
pub fn attend_to_cache(query: &[f32], cache: &[&[f32]], out: &mut [f32]) {
    let (queries, _) = query.as_chunks::<HEAD_WIDTH>();
    let (outs, _) = out.as_chunks_mut::<HEAD_WIDTH>();
    let tokens = cache.len();
    let mut weights = vec![0.0; queries.len() * tokens];
    with_widest_vectors(
        #[inline(always)]
        || {
            for (token, entry) in cache.iter().enumerate() {
                let (keys, _) = entry.as_chunks::<HEAD_WIDTH>();
                for (head, (query, key)) in queries.iter().zip(keys).enumerate() {
                    weights[head * tokens + token] = dot(query, key) * QUERY_SCALE;
                }
            }
            let inverse_totals: Vec<f32> = weights
                .chunks_mut(tokens)
                .map(|weights| 1.0 / exponentiate(weights))
                .collect();
            for (token, entry) in cache.iter().enumerate() {
                let (values, _) = entry[query.len()..].as_chunks::<HEAD_WIDTH>();
                for (head, (out, value)) in outs.iter_mut().zip(values).enumerate() {
                    let weight = weights[head * tokens + token] * inverse_totals[head];
                    for lane in 0..HEAD_WIDTH {
                        out[lane] = value[lane].mul_add(weight, out[lane]);
                    }
                }
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{every_isa, greatest_difference, noise, seeded, softmax};
    use proptest::prelude::*;

    /// Each row has two heads' keys, and then their values.
    const ROW: usize = 4 * HEAD_WIDTH;

    struct Reference {
        weights: Vec<f32>,
        output: Vec<f32>,
    }

    /// Attention as the textbook has it.
    fn reference(query: &[f32], rows: &[f32], head: usize) -> Reference {
        let score = |row: &[f32]| {
            let products = query.iter().zip(&row[head * HEAD_WIDTH..]);
            products.map(|(a, b)| a * b).sum::<f32>() / (HEAD_WIDTH as f32).sqrt()
        };
        let weights = softmax(&rows.chunks(ROW).map(score).collect::<Vec<_>>());
        let output = |lane: usize| {
            let values = rows
                .chunks(ROW)
                .map(|row| row[(2 + head) * HEAD_WIDTH + lane]);
            values.zip(&weights).map(|(a, b)| a * b).sum()
        };
        Reference {
            output: (0..HEAD_WIDTH).map(output).collect(),
            weights,
        }
    }

    /// Large enough that a few steps get most of the weight.
    fn sharp_queries(count: usize, seed: usize) -> Vec<f32> {
        let values = noise(count * HEAD_WIDTH, seed);
        values.iter().map(|value| 4.0 * value).collect()
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn int8_attention_matches_floats(
            steps in 1..200usize,
            count in 1..8usize,
            seed in 1..1000usize,
        ) {
            // An offset this large would use up int8's range, if it were not taken out.
            let rows: Vec<f32> = noise(steps * ROW, seed).iter().map(|x| x + 10.0).collect();
            let blocks: Vec<Vec<f32>> = rows.chunks(7 * ROW).map(<[f32]>::to_vec).collect();
            let queries = sharp_queries(count, seed + 1);
            let mut outputs = Vec::new();
            for isa in every_isa() {
                let head = KvHead::new::<HEAD_WIDTH>(isa, &blocks, ROW, HEAD_WIDTH, 3 * HEAD_WIDTH);
                let attended = head.attend(queries.chunks(HEAD_WIDTH));
                for (index, query) in queries.chunks(HEAD_WIDTH).enumerate() {
                    let expected = reference(query, &rows, 1);
                    let error = greatest_difference(attended.output(index), &expected.output);
                    prop_assert!(error < 0.03, "{isa:?}: {error}");

                    let weights = attended.weights(index);
                    let total: f32 = weights.iter().sum();
                    let shares: Vec<f32> = weights.iter().map(|w| w / total).collect();
                    let error = greatest_difference(&shares[..steps], &expected.weights);
                    prop_assert!(error < 0.02, "{isa:?}: {error}");
                }
                outputs.push(attended.outputs);
            }
            prop_assert!(outputs.iter().all(|output| *output == outputs[0]));
        }

        #[test]
        fn attention_to_the_cache_matches_floats(tokens in 1..80usize, seed in 1..1000usize) {
            let rows = noise(tokens * ROW, seed);
            let cache: Vec<&[f32]> = rows.chunks(ROW).collect();
            let query = sharp_queries(2, seed + 1);
            let mut out = vec![0.0; query.len()];
            attend_to_cache(&query, &cache, &mut out);
            let heads = query.chunks(HEAD_WIDTH).enumerate();
            let expected: Vec<f32> = heads
                .flat_map(|(head, query)| reference(query, &rows, head).output)
                .collect();
            prop_assert!(greatest_difference(&out, &expected) < 3e-4);
        }
    }
}
