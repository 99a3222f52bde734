//! Finds when each token is spoken, from where the decoder looked while it chose the token.

use super::decoder::Position;
use super::vector::{add, reduce};
use std::sync::Arc;

/// The step at which each position's token begins.
pub fn steps(positions: &[Arc<Position>]) -> Vec<usize> {
    let Some(length) = positions[0].attention.first().map(Vec::len) else {
        return Vec::new();
    };
    let mut affinity = vec![0.0; positions.len() * length];
    for head in 0..positions[0].attention.len() {
        add(&mut affinity, &standardised(positions, head, length));
    }
    best_path(&affinity, length)
}

/// How unusual each token's weight on a step is among all the tokens. That cancels the steps at
/// which a head always looks.
fn standardised(positions: &[Arc<Position>], head: usize, length: usize) -> Vec<f32> {
    let mut weights = Vec::with_capacity(positions.len() * length);
    for row in positions.iter().map(|position| &position.attention[head]) {
        let share = 1.0 / reduce(row, f32::MIN_POSITIVE, |weight| weight, |a, b| a + b);
        weights.extend(row.iter().map(|weight| weight * share));
    }
    let (mut means, mut squares, count) =
        (vec![0.0; length], vec![0.0; length], positions.len() as f32);
    for row in weights.chunks(length) {
        for ((mean, square), weight) in means.iter_mut().zip(&mut squares).zip(row) {
            (*mean, *square) = (*mean + weight / count, *square + weight * weight / count);
        }
    }
    let scales: Vec<f32> = squares
        .iter()
        .zip(&means)
        .map(|(square, mean)| 1.0 / (square - mean * mean).max(1e-20).sqrt())
        .collect();
    for row in weights.chunks_mut(length) {
        for ((weight, mean), scale) in row.iter_mut().zip(&means).zip(&scales) {
            *weight = (*weight - mean) * scale;
        }
    }
    weights
}

/// Dynamic time warping: the path through all tokens and steps, never going back, that gathers the most.
fn best_path(affinity: &[f32], length: usize) -> Vec<usize> {
    let mut totals = affinity.to_vec();
    let before = |totals: &[f32], token: usize, step: usize| {
        let total = |token: Option<usize>, step: Option<usize>| {
            token
                .zip(step)
                .map_or(f32::MIN, |(token, step)| totals[token * length + step])
        };
        let (earlier_token, earlier_step) = (token.checked_sub(1), step.checked_sub(1));
        [
            total(earlier_token, earlier_step),
            total(earlier_token, Some(step)),
            total(Some(token), earlier_step),
        ]
    };
    let tokens = affinity.len() / length;
    for (token, step) in (0..tokens)
        .flat_map(|token| (0..length).map(move |step| (token, step)))
        .skip(1)
    {
        let [both, by_token, by_step] = before(&totals, token, step);
        totals[token * length + step] += both.max(by_token).max(by_step);
    }
    let (mut starts, mut token, mut step) = (vec![0; tokens], tokens - 1, length - 1);
    while token > 0 {
        starts[token] = step;
        let [both, by_token, by_step] = before(&totals, token, step);
        let stays = by_step > both.max(by_token);
        (token, step) = (
            token - usize::from(!stays),
            step - usize::from(step > 0 && (stays || both >= by_token)),
        );
    }
    starts
}
