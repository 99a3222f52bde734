//! The [`Affinity`] of a text's tokens to its window's steps.

use crate::kernels::vector::{add, reduce};
use video_mcp_whisper::network::Affinity;

const MIN_VARIANCE: f32 = 1e-20;

/// `weights` has for each token, and each of its alignment heads, a weight on each step. They need
/// not sum to one.
pub fn affinity(weights: &[&[Vec<f32>]]) -> Affinity {
    let steps = weights[0].first().map_or(0, Vec::len);
    let mut values = vec![0.0; weights.len() * steps];
    for head in 0..weights[0].len() {
        let rows: Vec<&[f32]> = weights.iter().map(|token| &token[head][..]).collect();
        add(&mut values, &standardized(&rows, steps));
    }
    Affinity { values, steps }
}

/// How unusual each token's weight on a step is among all the tokens.
fn standardized(rows: &[&[f32]], steps: usize) -> Vec<f32> {
    let mut weights = Vec::with_capacity(rows.len() * steps);
    for row in rows {
        let inverse_total = 1.0 / reduce(row, f32::MIN_POSITIVE, |weight| weight, |a, b| a + b);
        weights.extend(row.iter().map(|weight| weight * inverse_total));
    }
    let tokens = rows.len() as f32;
    let mut means = vec![0.0; steps];
    let mut mean_squares = vec![0.0; steps];
    for row in weights.chunks(steps) {
        for ((mean, mean_square), weight) in means.iter_mut().zip(&mut mean_squares).zip(row) {
            *mean += weight / tokens;
            *mean_square += weight * weight / tokens;
        }
    }
    let inverse_deviations: Vec<f32> = (mean_squares.iter().zip(&means))
        .map(|(mean_square, mean)| 1.0 / (mean_square - mean * mean).max(MIN_VARIANCE).sqrt())
        .collect();
    for row in weights.chunks_mut(steps) {
        for ((weight, mean), inverse) in row.iter_mut().zip(&means).zip(&inverse_deviations) {
            *weight = (*weight - mean) * inverse;
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{noise, seeded};
    use proptest::prelude::*;
    use std::ops::Range;

    fn align(weights: &[Vec<Vec<f32>>]) -> Vec<usize> {
        affinity(&weights.iter().map(Vec::as_slice).collect::<Vec<_>>()).token_steps()
    }

    fn looking_at(span: Range<usize>, steps: usize) -> Vec<f32> {
        let weight = |step| if span.contains(&step) { 1.0 } else { 0.01 };
        (0..steps).map(weight).collect()
    }

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn each_token_begins_where_its_attention_does(
            lengths in prop::collection::vec(1..15usize, 2..20),
        ) {
            let steps = lengths.iter().sum();
            let mut starts = Vec::new();
            let mut weights = Vec::new();
            let mut start = 0;
            for length in lengths {
                starts.push(start);
                weights.push(vec![looking_at(start..start + length, steps)]);
                start += length;
            }
            prop_assert_eq!(align(&weights), starts);
        }

        #[test]
        fn times_never_go_back_or_leave_the_window(
            tokens in 1..30usize,
            steps in 1..40usize,
            seed in 1..1000usize,
        ) {
            let head = |token| noise(steps, seed + token).iter().map(|x| x.abs()).collect();
            let weights: Vec<Vec<Vec<f32>>> = (0..tokens).map(|token| vec![head(token)]).collect();
            let starts = align(&weights);
            prop_assert_eq!((starts.len(), starts[0]), (tokens, 0));
            prop_assert!(starts.is_sorted() && starts[tokens - 1] < steps);
        }
    }

    #[test]
    fn a_step_that_every_token_looks_at_does_not_pull_the_path() {
        let with_sink = |span| {
            let mut weights = looking_at(span, 30);
            weights[3] = 50.0;
            vec![weights]
        };
        assert_eq!(align(&[0..10, 10..20, 20..30].map(with_sink)), [0, 10, 20]);
    }

    #[test]
    fn two_heads_outvote_one_however_large_its_weights() {
        let heads = |agreed: Range<usize>, other: Range<usize>| {
            let loud = looking_at(other, 20).into_iter().map(|w| 1000.0 * w);
            let agreed = looking_at(agreed, 20);
            vec![loud.collect(), agreed.clone(), agreed]
        };
        assert_eq!(align(&[heads(0..12, 0..5), heads(12..20, 5..20)]), [0, 12]);
    }

    #[test]
    fn a_model_without_alignment_heads_gives_no_times() {
        assert!(align(&[Vec::new(), Vec::new()]).is_empty());
    }
}
