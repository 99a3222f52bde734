//! One layer of the encoder. Each thread takes a block of steps as far as it can go without the
//! others: up to the attention, up to the convolution, and to the end.

use crate::kernels::vector::{self, with_widest_vectors};
use crate::kernels::{Isa, PANEL, PackedMatrix, QuantizedRows};
use crate::layers::{Activation, FeedForward, KvHead, LayerNorm, Workload, sigmoid};
use crate::weight_reader::WeightReader;
use rayon::prelude::*;
use video_mcp_core::{Error, Result};
use video_mcp_parakeet::engine::MAX_STEPS;

const WIDTH: usize = 1024;
const HEAD_WIDTH: usize = 128;
const HEADS: usize = WIDTH / HEAD_WIDTH;
/// Each block reads all the weights, so blocks are large.
const MAX_BLOCK_STEPS: usize = 192;
const QUERY_GROUP: usize = 24;
const BATCH_NORM_EPSILON: f32 = 1e-5;

pub struct ConformerLayer {
    first_feed_forward: FeedForward,
    attention: RelativeAttention,
    convolution: GatedConvolution,
    second_feed_forward: FeedForward,
    norm: LayerNorm,
}

/// A score is a query's product with the key, plus its product with the distance to that key.
struct RelativeAttention {
    isa: Isa,
    norm: LayerNorm,
    qkv: PackedMatrix,
    /// What is added to a query for the one product, and for the other.
    content_bias: Vec<f32>,
    distance_bias: Vec<f32>,
    /// For each head, a column for each distance, from the furthest back to the furthest ahead.
    distances: Vec<PackedMatrix>,
    output: PackedMatrix,
}

struct GatedConvolution {
    norm: LayerNorm,
    /// Gives each value, and then the gates.
    expand: PackedMatrix,
    /// A row for each tap. The batch norm is folded into them, and into the bias.
    taps: Vec<f32>,
    bias: Vec<f32>,
    output: PackedMatrix,
}

impl ConformerLayer {
    /// Reads the layers in parallel, on the current thread pool.
    pub fn read_all(weights: &WeightReader) -> Result<Vec<Self>> {
        let scopes = (0..).map(|index| format!("encoder/layers/{index}"));
        let scopes: Vec<String> = scopes
            .take_while(|scope| weights.has(&format!("{scope}/norm_out/bias")))
            .collect();
        let distances = distance_encodings();
        scopes
            .par_iter()
            .map(|scope| Self::read(weights, scope, &distances))
            .collect()
    }

    fn read(weights: &WeightReader, layer: &str, distances: &QuantizedRows) -> Result<Self> {
        let feed_forward = |name: &str| {
            let linear = |number| weights.linear(&format!("{layer}/{name}/linear{number}"));
            Result::<_>::Ok(FeedForward {
                norm: norm(weights, &format!("{layer}/norm_{name}"))?,
                expand: linear(1)?,
                activation: Activation::Silu,
                // Each of the two counts by half.
                contract: linear(2)?.times(0.5),
            })
        };
        Ok(Self {
            first_feed_forward: feed_forward("feed_forward1")?,
            attention: RelativeAttention::read(weights, layer, distances)?,
            convolution: GatedConvolution::read(weights, layer)?,
            second_feed_forward: feed_forward("feed_forward2")?,
            norm: norm(weights, &format!("{layer}/norm_out"))?,
        })
    }

    pub fn apply(&self, states: &mut [f32]) {
        let steps = states.len() / WIDTH;
        let block_steps = steps
            .div_ceil(steps.div_ceil(MAX_BLOCK_STEPS))
            .next_multiple_of(QUERY_GROUP);
        let Self {
            attention,
            convolution,
            ..
        } = self;

        let project = |block: &mut [f32]| {
            self.first_feed_forward.add_to(block, Workload::Whole);
            linear(&attention.qkv, &attention.norm.apply(block))
        };
        let qkv: Vec<Vec<f32>> = states
            .par_chunks_mut(block_steps * WIDTH)
            .map(project)
            .collect();
        let heads = (0..HEADS)
            .into_par_iter()
            .map(|head| attention.attend(head, &qkv, steps));
        let heads: Vec<Vec<f32>> = heads.collect();

        let gate = |(index, block): (usize, &mut [f32])| {
            let mut attended = Vec::with_capacity(block.len());
            for step in (index * block_steps..).take(block.len() / WIDTH) {
                for head in &heads {
                    attended.extend_from_slice(&head[step * HEAD_WIDTH..][..HEAD_WIDTH]);
                }
            }
            vector::add(block, &linear(&attention.output, &attended));
            convolution.gated(block)
        };
        let gated: Vec<Vec<f32>> = states
            .par_chunks_mut(block_steps * WIDTH)
            .enumerate()
            .map(gate)
            .collect();
        let gated: Vec<&[f32; WIDTH]> =
            gated.iter().flat_map(|block| block.as_chunks().0).collect();

        states
            .par_chunks_mut(block_steps * WIDTH)
            .enumerate()
            .for_each(|(index, block)| {
                let convolved =
                    convolution.convolved(&gated, index * block_steps, block.len() / WIDTH);
                vector::add(block, &linear(&convolution.output, &convolved));
                self.second_feed_forward.add_to(block, Workload::Whole);
                let normalized = self.norm.apply(block);
                block.copy_from_slice(&normalized);
            });
    }
}

/// Threads that have no block of their own take some of the columns.
fn linear(weights: &PackedMatrix, rows: &[f32]) -> Vec<f32> {
    Workload::Whole.linear(weights, rows, WIDTH)
}

fn norm(weights: &WeightReader, scope: &str) -> Result<LayerNorm> {
    Ok(LayerNorm {
        gamma: weights.floats(&format!("{scope}/weight"))?,
        beta: weights.floats(&format!("{scope}/bias"))?,
    })
}

/// Sines and cosines of each distance from a query back to a key, the greatest first.
fn distance_encodings() -> QuantizedRows {
    let encode = |distance: isize| {
        (0..WIDTH).step_by(2).flat_map(move |lane| {
            let angle = distance as f64 / 10_000f64.powf(lane as f64 / WIDTH as f64);
            [angle.sin() as f32, angle.cos() as f32]
        })
    };
    let furthest = MAX_STEPS as isize - 1;
    let values: Vec<f32> = (-furthest..=furthest).rev().flat_map(encode).collect();
    QuantizedRows::new(&values, WIDTH)
}

impl RelativeAttention {
    fn read(weights: &WeightReader, layer: &str, distances: &QuantizedRows) -> Result<Self> {
        let projection = |name: &str| weights.linear(&format!("{layer}/self_attn/{name}_proj"));
        let projected = projection("relative_k")?.multiply(distances);
        let of_head = |head: usize| {
            let parts = projected
                .chunks(WIDTH)
                .map(|row| &row[head * HEAD_WIDTH..][..HEAD_WIDTH]);
            PackedMatrix::from_columns(weights.isa, &parts.collect::<Vec<_>>().concat(), HEAD_WIDTH)
        };
        let qkv = PackedMatrix::joined(vec![projection("q")?, projection("k")?, projection("v")?]);
        Ok(Self {
            isa: weights.isa,
            norm: norm(weights, &format!("{layer}/norm_self_att"))?,
            qkv: qkv.ok_or_else(|| Error::internal("it has no attention"))?,
            content_bias: weights.floats(&format!("{layer}/self_attn/bias_u"))?,
            distance_bias: weights.floats(&format!("{layer}/self_attn/bias_v"))?,
            distances: (0..HEADS).map(of_head).collect(),
            output: projection("o")?,
        })
    }

    /// One head's output for every step.
    fn attend(&self, head: usize, qkv: &[Vec<f32>], steps: usize) -> Vec<f32> {
        let offset = head * HEAD_WIDTH;
        let kv =
            KvHead::new::<HEAD_WIDTH>(self.isa, qkv, 3 * WIDTH, WIDTH + offset, 2 * WIDTH + offset);
        let mut out = Vec::with_capacity(steps * HEAD_WIDTH);
        for rows in qkv
            .iter()
            .flat_map(|block| block.chunks(QUERY_GROUP * 3 * WIDTH))
        {
            let (first, count) = (out.len() / HEAD_WIDTH, rows.len() / (3 * WIDTH));
            let queries = |bias: &[f32]| {
                let mut queries = QuantizedRows::with_capacity(count, HEAD_WIDTH);
                for row in rows.chunks(3 * WIDTH) {
                    let query: [f32; HEAD_WIDTH] =
                        std::array::from_fn(|lane| row[offset + lane] + bias[offset + lane]);
                    queries.push(&query, (HEAD_WIDTH as f32).sqrt().recip());
                }
                queries
            };
            // The column of a query's distance to the first key. The other keys follow in order.
            let column_of = |query: usize| MAX_STEPS - 1 - query;
            let panels =
                column_of(first + count - 1) / PANEL..(column_of(first) + steps).div_ceil(PANEL);
            let by_distance =
                self.distances[head].multiply_panels(&queries(&self.distance_bias), panels.clone());
            let mut scores = kv.scores(&queries(&self.content_bias));
            let pairs = scores
                .chunks_mut(steps.next_multiple_of(PANEL))
                .zip(by_distance.chunks(panels.len() * PANEL));
            for (query, (scores, by_distance)) in (first..).zip(pairs) {
                vector::add(
                    &mut scores[..steps],
                    &by_distance[column_of(query) - panels.start * PANEL..],
                );
            }
            out.extend_from_slice(&kv.weigh(scores).outputs);
        }
        out
    }
}

impl GatedConvolution {
    fn read(weights: &WeightReader, layer: &str) -> Result<Self> {
        let batch_norm = |name: &str| weights.floats(&format!("{layer}/conv/norm/{name}"));
        let mut taps = weights.taps(&format!("{layer}/conv/depthwise_conv/weight"))?;
        let mut bias = batch_norm("bias")?;
        let (gains, means, variances) = (
            batch_norm("weight")?,
            batch_norm("running_mean")?,
            batch_norm("running_var")?,
        );
        for channel in 0..WIDTH {
            let scale = gains[channel] / (variances[channel] + BATCH_NORM_EPSILON).sqrt();
            taps[channel..]
                .iter_mut()
                .step_by(WIDTH)
                .for_each(|tap| *tap *= scale);
            bias[channel] -= means[channel] * scale;
        }
        Ok(Self {
            norm: norm(weights, &format!("{layer}/norm_conv"))?,
            expand: weights.linear(&format!("{layer}/conv/pointwise_conv1"))?,
            taps,
            bias,
            output: weights.linear(&format!("{layer}/conv/pointwise_conv2"))?,
        })
    }

    fn gated(&self, block: &[f32]) -> Vec<f32> {
        let expanded = linear(&self.expand, &self.norm.apply(block));
        let mut out = vec![0.0; block.len()];
        with_widest_vectors(
            #[inline(always)]
            || {
                for (out, row) in out.chunks_mut(WIDTH).zip(expanded.chunks(2 * WIDTH)) {
                    for ((out, value), &gate) in out.iter_mut().zip(row).zip(&row[WIDTH..]) {
                        *out = value * sigmoid(gate);
                    }
                }
            },
        );
        out
    }

    /// So many steps from `first` on. Beyond the window's edges all is zero.
    fn convolved(&self, gated: &[&[f32; WIDTH]], first: usize, count: usize) -> Vec<f32> {
        let (taps, _) = self.taps.as_chunks::<WIDTH>();
        let mut out = self.bias.repeat(count);
        with_widest_vectors(
            #[inline(always)]
            || {
                for (step, sums) in (first..).zip(out.as_chunks_mut::<WIDTH>().0) {
                    for (index, tap) in taps.iter().enumerate() {
                        if let Some(from) = gated.get((step + index).wrapping_sub(taps.len() / 2)) {
                            for channel in 0..WIDTH {
                                sums[channel] = tap[channel].mul_add(from[channel], sums[channel]);
                            }
                        }
                    }
                }
            },
        );
        Activation::Silu.apply(&mut out);
        out
    }
}
