//! Spends a number of frames on the pictures that matter most.

use super::Micros;
use serde::{Deserialize, Serialize};

/// Why a picture is worth keeping, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rank {
    /// The fullest state of a slide, or a shot.
    Scene,
    /// Something that came and went.
    Event,
    Chapter,
    /// A state that a later one adds to.
    Build,
    Grid,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub time: Micros,
    pub rank: Rank,
}

/// Scenes and events may fill the ceiling, and the rest only the target. Returns them in order of
/// time.
pub fn spend(candidates: &[Candidate], target: usize, ceiling: usize) -> Vec<Candidate> {
    let mut kept = Vec::new();
    for rank in [
        Rank::Scene,
        Rank::Event,
        Rank::Chapter,
        Rank::Build,
        Rank::Grid,
    ] {
        let mut peers: Vec<Candidate> = candidates
            .iter()
            .filter(|candidate| candidate.rank == rank)
            .copied()
            .collect();
        peers.sort_by_key(|candidate| candidate.time);
        let room = if rank <= Rank::Event {
            ceiling
        } else {
            target.min(ceiling)
        }
        .saturating_sub(kept.len());
        kept.extend(thin(&peers, room));
    }
    kept.sort_by_key(|candidate| candidate.time);
    kept
}

/// At most `most` items, evenly spread. The last always stays.
pub fn thin<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    evenly(items.len(), most)
        .map(|index| items[index].clone())
        .collect()
}

pub(super) fn evenly(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let kept = count.min(most);
    (0..kept).map(move |step| {
        if kept == 1 {
            count - 1
        } else {
            (step * (count - 1) + (kept - 1) / 2) / (kept - 1)
        }
    })
}
