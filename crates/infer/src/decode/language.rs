//! Finds a recording's language from all its windows, and lets a clearly foreign one keep its own.

use crate::backend::Token;
use std::collections::BTreeMap;
use tokio::sync::watch;

/// No doubtful window is judged before this many have voted, or all that there are.
const QUORUM: usize = 3;
/// A window with fewer frames of speech than this says little of its language.
const BRIEF: usize = 60;

#[derive(Default)]
struct Tally {
    weights: BTreeMap<Token, f32>,
    votes: usize,
    all_windows: Option<usize>,
}

#[derive(Default)]
pub struct Ballot(watch::Sender<Tally>);

impl Ballot {
    /// Adds a window's vote, then waits for a quorum, unless no quorum could overrule the window.
    pub async fn cast(&self, probabilities: &[(Token, f32)], speech_frames: usize) {
        self.add(probabilities, speech_frames, 1);
        if speech_frames >= BRIEF && is_sure(probabilities) {
            return;
        }
        let has_quorum =
            |tally: &Tally| tally.votes >= tally.all_windows.unwrap_or(QUORUM).min(QUORUM);
        let _ = self.0.subscribe().wait_for(has_quorum).await;
    }

    /// Counts what an earlier run of the same job found.
    pub fn carry_over(&self, language: Token, speech_frames: usize) {
        self.add(&[(language, 1.0)], speech_frames, QUORUM);
    }

    fn add(&self, probabilities: &[(Token, f32)], speech_frames: usize, votes: usize) {
        self.0.send_modify(|tally| {
            for &(language, probability) in probabilities {
                *tally.weights.entry(language).or_default() += probability * speech_frames as f32;
            }
            tally.votes += votes;
        });
    }

    pub fn close(&self, all_windows: usize) {
        self.0
            .send_modify(|tally| tally.all_windows = Some(all_windows));
    }

    pub fn leader(&self) -> Option<Token> {
        likeliest(
            self.0
                .borrow()
                .weights
                .iter()
                .map(|(&language, &weight)| (language, weight)),
        )
    }

    /// The window's language, given what the rest of the recording is in.
    pub fn weigh(&self, probabilities: &[(Token, f32)], speech_frames: usize) -> Option<Token> {
        let chance_of_a_switch = if speech_frames < BRIEF { 0.001 } else { 0.02 };
        let tally = self.0.borrow();
        let total = tally.weights.values().sum::<f32>().max(f32::MIN_POSITIVE);
        let prior =
            |language| tally.weights.get(&language).unwrap_or(&0.0) / total + chance_of_a_switch;
        likeliest(
            probabilities
                .iter()
                .map(|&(language, probability)| (language, probability * prior(language))),
        )
    }

    /// Whether the window leans away from the recording's language without being sure.
    pub fn may_be_mixed(&self, probabilities: &[(Token, f32)]) -> bool {
        let own = likeliest(probabilities.iter().copied());
        !is_sure(probabilities) && own != self.leader()
    }
}

fn is_sure(probabilities: &[(Token, f32)]) -> bool {
    probabilities
        .iter()
        .any(|&(_, probability)| probability > 0.99)
}

fn likeliest(scores: impl Iterator<Item = (Token, f32)>) -> Option<Token> {
    scores
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(language, _)| language)
}
