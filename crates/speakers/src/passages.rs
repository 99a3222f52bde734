//! Finds where a voice changes. When people take turns without a pause, the segmentation model
//! often takes two of them for one.

use crate::campplus::VECTOR_WIDTH;
use crate::sighting::dot;
use std::ops::Range;

/// These two count states, of 20 ms each.
const MIN_PASSAGE: usize = 20;
/// What a cut must add to the passages' lengths, in units of the mean of all the contributions.
const CUT_COST: f32 = 22.0;

/// Cuts the states' contributions into passages, each of which points one way. The sum of such a
/// passage is long, so this makes the sums' lengths greatest.
pub fn passages(contributions: &[f32]) -> Vec<Range<usize>> {
    let mut sums = vec![vec![0.0; VECTOR_WIDTH]];
    for row in contributions.chunks(VECTOR_WIDTH) {
        sums.push(
            sums[sums.len() - 1]
                .iter()
                .zip(row)
                .map(|(sum, value)| sum + value)
                .collect(),
        );
    }
    let count = sums.len() - 1;
    let squares: Vec<f32> = sums.iter().map(|sum| dot(sum, sum)).collect();
    let length = |start: usize, end: usize| {
        (squares[start] + squares[end] - 2.0 * dot(&sums[start], &sums[end]))
            .max(0.0)
            .sqrt()
    };
    let cost = CUT_COST * length(0, count) / count as f32;
    // For the states before each index: the greatest worth, and where their last passage then starts.
    let mut best = vec![(f32::MIN, 0); count + 1];
    best[0].0 = 0.0;
    for end in MIN_PASSAGE..=count {
        let worths =
            (0..=end - MIN_PASSAGE).map(|start| (best[start].0 + length(start, end) - cost, start));
        best[end] = worths
            .max_by(|one, other| one.0.total_cmp(&other.0))
            .unwrap_or_default();
    }
    let (mut passages, mut end) = (Vec::new(), count);
    while end > 0 {
        passages.push(best[end].1..end);
        end = best[end].1;
    }
    passages.reverse();
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns(lengths: &[usize]) -> Vec<f32> {
        let row = |turn: usize| (0..VECTOR_WIDTH).map(move |at| f32::from(at % 2 == turn % 2));
        let turn = |(turn, &length): (usize, &usize)| (0..length).flat_map(move |_| row(turn));
        lengths.iter().enumerate().flat_map(turn).collect()
    }

    #[test]
    fn a_cut_falls_where_the_voice_changes_and_nowhere_else() {
        assert_eq!(
            passages(&turns(&[131, 97, 203])),
            [0..131, 131..228, 228..431]
        );
        for (lengths, count) in [(&[417][..], 417), (&[7], 7), (&[200, 9], 209)] {
            assert_eq!(passages(&turns(lengths)).first(), Some(&(0..count)));
        }
    }
}
