//! The best few of a row of logits.

use crate::kernels::vector::{BLOCK, exponentiate};
use video_mcp_whisper::model::Token;
use video_mcp_whisper::network::NextToken;

/// The `count` best tokens, best first. It overwrites the logits.
pub fn likeliest(logits: &mut [f32], count: usize) -> Vec<NextToken> {
    let total = exponentiate(logits);
    let weights = &*logits;
    let mut best: Vec<Token> = Vec::with_capacity(count + 1);
    let mut weight_to_beat = 0.0;
    for (index, block) in weights.chunks(BLOCK).enumerate() {
        // With no early exit this test is vectorised, and nearly every block fails it.
        let beats = |any: bool, &weight: &f32| any | (weight > weight_to_beat);
        if !block.iter().fold(false, beats) {
            continue;
        }
        for (token, &weight) in (index * BLOCK..).zip(block) {
            let rank = best.partition_point(|&better| weights[better] >= weight);
            best.insert(rank, token);
            best.truncate(count);
        }
        weight_to_beat = best.get(count - 1).map_or(0.0, |&last| weights[last]);
    }
    let choice = |token: Token| NextToken {
        token,
        log_probability: (weights[token] / total).ln(),
    };
    best.into_iter().map(choice).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{seeded, softmax};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn likeliest_agrees_with_sorting(
            logits in prop::collection::vec(-10f32..10.0, 1..400),
            count in 1..7usize,
        ) {
            let probabilities = softmax(&logits);
            let mut sorted = probabilities.clone();
            sorted.sort_by(|one, other| other.total_cmp(one));
            let choices = likeliest(&mut logits.clone(), count);
            prop_assert_eq!(choices.len(), count.min(logits.len()));
            for (choice, expected) in choices.iter().zip(sorted) {
                prop_assert!((probabilities[choice.token] / expected - 1.0).abs() < 1e-3);
                prop_assert!((choice.log_probability - expected.ln()).abs() < 1e-3);
            }
        }
    }
}
