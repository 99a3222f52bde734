//! The language vote. It finds a recording's language from all its windows, and lets a window that
//! is clearly in another language keep its own.

use crate::engine::LanguageProbability;
use crate::model::Token;
use std::collections::BTreeMap;
use tokio::sync::watch;
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::scheduler::MIN_IN_FLIGHT;

/// No doubtful window is judged before this many have voted, or all that there are.
const QUORUM: usize = 3;
const _: () = assert!(QUORUM <= MIN_IN_FLIGHT, "the voters must all be under way");
/// A doubtful window waits no longer than for this many, if the others are all music.
const MOST_AWAITED: usize = 12;
/// A window with less speech than this says little of its language.
const BRIEF_FRAMES: usize = frames_in(1920);
/// A window that gives one language more than this is sure of it.
const SURE_PROBABILITY: f32 = 0.99;
const SECOND_LANGUAGE_SHARE: f32 = 0.12;
const CLEAR_PROBABILITY: f32 = 0.8;
const RIVAL_PROBABILITY: f32 = 0.04;
/// The prior of a language that the rest of the recording does not use.
const SWITCH_PRIOR: f32 = 0.02;
const BRIEF_SWITCH_PRIOR: f32 = 0.001;

#[derive(Default)]
struct VoteTally {
    /// For each language, the frames of speech that voted, each weighted by its probability.
    weights: BTreeMap<Token, f32>,
    votes: usize,
    abstentions: usize,
    /// How many windows there are, once that is known.
    voters: Option<usize>,
}

impl VoteTally {
    fn has_quorum(&self) -> bool {
        let awaited = self.voters.unwrap_or(usize::MAX).min(MOST_AWAITED);
        self.votes >= QUORUM || self.votes + self.abstentions >= awaited
    }
}

#[derive(Default)]
pub struct LanguageVote {
    tally: watch::Sender<VoteTally>,
}

impl LanguageVote {
    /// Adds a window's vote. Then waits for a quorum, unless no quorum could overrule the window.
    pub async fn cast(&self, probabilities: &[LanguageProbability], speech_frames: usize) {
        self.add(probabilities, speech_frames, 1);
        if speech_frames < BRIEF_FRAMES || !is_sure(probabilities) {
            // This cannot fail, since `self` holds the sender.
            let _ = self.tally.subscribe().wait_for(VoteTally::has_quorum).await;
        }
    }

    /// Counts a window of music. What is sung in it has a small say, and it waits for nothing.
    pub fn abstain(&self, sung: Option<Token>) {
        let certain = sung.map(|language| LanguageProbability {
            language,
            probability: 1.0,
        });
        self.add(certain.as_slice(), BRIEF_FRAMES, 0);
        self.tally.send_modify(|tally| tally.abstentions += 1);
    }

    /// Counts what an earlier run of the same job found. That is a quorum by itself.
    pub fn carry_over(&self, language: Token, speech_frames: usize) {
        let certain = LanguageProbability {
            language,
            probability: 1.0,
        };
        self.add(&[certain], speech_frames, QUORUM);
    }

    /// Says how many windows there are in all, so that a short recording reaches its quorum.
    pub fn close(&self, voters: usize) {
        self.tally.send_modify(|tally| tally.voters = Some(voters));
    }

    /// The recording's language so far.
    pub fn leader(&self) -> Option<Token> {
        let tally = self.tally.borrow();
        let weights = tally.weights.iter();
        let leader = weights.max_by(|(_, one), (_, other)| one.total_cmp(other));
        leader.map(|(&language, _)| language)
    }

    /// A window's language, with the rest of the recording as the prior.
    pub fn language_of(
        &self,
        probabilities: &[LanguageProbability],
        speech_frames: usize,
    ) -> Option<Token> {
        let switch_prior = if speech_frames < BRIEF_FRAMES {
            BRIEF_SWITCH_PRIOR
        } else {
            SWITCH_PRIOR
        };
        let tally = self.tally.borrow();
        let total = tally.weights.values().sum::<f32>().max(f32::MIN_POSITIVE);
        let posterior = |own: &LanguageProbability| {
            let share = tally.weights.get(&own.language).unwrap_or(&0.0) / total;
            own.probability * (share + switch_prior)
        };
        probabilities
            .iter()
            .max_by(|one, other| posterior(one).total_cmp(&posterior(other)))
            .map(|best| best.language)
    }

    /// Whether the recording has a fair share of a second language.
    pub fn is_multilingual(&self) -> bool {
        let tally = self.tally.borrow();
        let least = SECOND_LANGUAGE_SHARE * tally.weights.values().sum::<f32>();
        tally
            .weights
            .values()
            .filter(|&&weight| weight > least)
            .count()
            > 1
    }

    /// Whether a window leans away from the recording's language without being sure.
    pub fn may_be_mixed(&self, probabilities: &[LanguageProbability]) -> bool {
        !is_sure(probabilities) && likeliest(probabilities) != self.leader()
    }

    fn add(&self, probabilities: &[LanguageProbability], speech_frames: usize, votes: usize) {
        self.tally.send_modify(|tally| {
            for vote in probabilities {
                let weight = vote.probability * speech_frames as f32;
                *tally.weights.entry(vote.language).or_default() += weight;
            }
            tally.votes += votes;
        });
    }
}

/// The language with the highest probability. `None` if there are none.
pub fn likeliest(probabilities: &[LanguageProbability]) -> Option<Token> {
    probabilities
        .iter()
        .max_by(|one, other| one.probability.total_cmp(&other.probability))
        .map(|best| best.language)
}

/// The likeliest language but `own`, if the model gives it a real chance.
pub fn rival(probabilities: &[LanguageProbability], own: Token) -> Option<Token> {
    let others = probabilities
        .iter()
        .filter(|other| other.language != own && other.probability > RIVAL_PROBABILITY);
    likeliest(&others.copied().collect::<Vec<_>>())
}

/// Whether one language is at least likely. In music Whisper names rare ones, such as Latin.
pub fn is_clear(probabilities: &[LanguageProbability]) -> bool {
    probabilities
        .iter()
        .any(|language| language.probability > CLEAR_PROBABILITY)
}

fn is_sure(probabilities: &[LanguageProbability]) -> bool {
    probabilities
        .iter()
        .any(|language| language.probability > SURE_PROBABILITY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;
    use std::pin::pin;

    const ENGLISH: Token = 1;
    const GERMAN: Token = 2;
    const LONG: usize = frames_in(25_000);
    const BRIEF: usize = frames_in(1000);

    /// A window that is German with this probability, and otherwise English.
    fn german(probability: f32) -> Vec<LanguageProbability> {
        let both = [(ENGLISH, 1.0 - probability), (GERMAN, probability)];
        both.map(|(language, probability)| LanguageProbability {
            language,
            probability,
        })
        .to_vec()
    }

    /// Casts a vote, and says whether the window could go on at once.
    fn goes_on(vote: &LanguageVote, german_probability: f32, frames: usize) -> bool {
        let probabilities = german(german_probability);
        vote.cast(&probabilities, frames).now_or_never().is_some()
    }

    fn english_recording() -> LanguageVote {
        let vote = LanguageVote::default();
        vote.carry_over(ENGLISH, 10 * LONG);
        vote
    }

    #[test]
    fn only_a_long_and_sure_window_need_not_wait() {
        assert!(goes_on(&LanguageVote::default(), 0.999, LONG));
        assert!(!goes_on(&LanguageVote::default(), 0.999, BRIEF));
        assert!(!goes_on(&LanguageVote::default(), 0.9, LONG));
    }

    #[test]
    fn a_doubtful_window_waits_for_three_votes_and_a_failed_window_counts() {
        let vote = LanguageVote::default();
        let doubtful = german(0.6);
        let mut first = pin!(vote.cast(&doubtful, LONG));
        assert!(first.as_mut().now_or_never().is_none());
        assert!(goes_on(&vote, 0.001, LONG));
        assert!(first.as_mut().now_or_never().is_none());
        assert!(vote.cast(&[], LONG).now_or_never().is_some());
        assert!(first.now_or_never().is_some());
        assert_eq!(vote.language_of(&doubtful, LONG), Some(ENGLISH));
    }

    #[test]
    fn a_recording_of_one_window_is_its_own_quorum() {
        let vote = LanguageVote::default();
        let doubtful = german(0.6);
        let mut only = pin!(vote.cast(&doubtful, LONG));
        assert!(only.as_mut().now_or_never().is_none());
        vote.close(1);
        assert!(only.now_or_never().is_some());
        assert_eq!(vote.leader(), Some(GERMAN));
    }

    #[test]
    fn votes_weigh_by_their_length_of_speech() {
        let vote = LanguageVote::default();
        assert_eq!(vote.leader(), None);
        vote.add(&german(1.0), BRIEF, 1);
        vote.add(&german(1.0), BRIEF, 1);
        assert_eq!(vote.leader(), Some(GERMAN));
        vote.add(&german(0.2), LONG, 1);
        assert_eq!(vote.leader(), Some(ENGLISH));
    }

    #[test]
    fn an_earlier_run_is_a_quorum() {
        let vote = english_recording();
        assert!(goes_on(&vote, 0.6, LONG));
        assert_eq!(vote.leader(), Some(ENGLISH));
    }

    #[test]
    fn a_window_leaves_the_recordings_language_only_when_it_is_clear() {
        let vote = english_recording();
        assert_eq!(vote.language_of(&german(0.95), LONG), Some(ENGLISH));
        assert_eq!(vote.language_of(&german(0.995), LONG), Some(GERMAN));
        assert_eq!(vote.language_of(&german(0.995), BRIEF), Some(ENGLISH));
        assert_eq!(vote.language_of(&german(0.9999), BRIEF), Some(GERMAN));
    }

    #[test]
    fn a_window_that_leans_away_without_being_sure_may_be_mixed() {
        let vote = english_recording();
        assert!(vote.may_be_mixed(&german(0.7)));
        assert!(!vote.may_be_mixed(&german(0.3)));
        assert!(!vote.may_be_mixed(&german(0.999)));
    }
}
