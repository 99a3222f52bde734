//! The language vote. It finds a recording's language from all its windows, and lets a window that
//! is clearly in another language keep its own.
//!
//! A window is judged by the votes up to its own, or up to the quorum. So its words do not depend on
//! which of the later windows happen to be done.

use super::language::{is_sure, likeliest};
use crate::engine::LanguageProbability;
use crate::model::Token;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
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
const SECOND_LANGUAGE_SHARE: f32 = 0.12;
/// The prior of a language that the rest of the recording does not use.
const SWITCH_PRIOR: f32 = 0.02;
const BRIEF_SWITCH_PRIOR: f32 = 0.001;

/// The sum of some windows' votes.
#[derive(Clone, Default)]
pub struct Tally {
    /// For each language, the frames of speech that voted, each weighted by its probability.
    weights: BTreeMap<Token, f32>,
    /// Music has a small say, but does not count towards the quorum.
    votes: usize,
}

impl Tally {
    fn of(probabilities: &[LanguageProbability], speech_frames: usize, votes: usize) -> Self {
        let weight =
            |own: &LanguageProbability| (own.language, own.probability * speech_frames as f32);
        let weights = probabilities.iter().map(weight).collect();
        Self { weights, votes }
    }

    fn certain(language: Option<Token>, speech_frames: usize, votes: usize) -> Self {
        let weights = language.map(|language| (language, speech_frames as f32));
        let weights = weights.into_iter().collect();
        Self { weights, votes }
    }

    fn plus(mut self, other: &Self) -> Self {
        for (&language, weight) in &other.weights {
            *self.weights.entry(language).or_default() += weight;
        }
        self.votes += other.votes;
        self
    }

    pub fn leader(&self) -> Option<Token> {
        let weights = self.weights.iter();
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
        let posterior =
            |own: &LanguageProbability| own.probability * (self.share(own.language) + switch_prior);
        probabilities
            .iter()
            .max_by(|one, other| posterior(one).total_cmp(&posterior(other)))
            .map(|best| best.language)
    }

    /// Whether the recording has a fair share of a second language.
    pub fn is_multilingual(&self) -> bool {
        let is_used = |language: &&Token| self.share(**language) > SECOND_LANGUAGE_SHARE;
        self.weights.keys().filter(is_used).count() > 1
    }

    /// Whether a window leans away from the recording's language without being sure.
    pub fn may_be_mixed(&self, probabilities: &[LanguageProbability]) -> bool {
        !is_sure(probabilities) && likeliest(probabilities) != self.leader()
    }

    fn share(&self, language: Token) -> f32 {
        let total = self.weights.values().sum::<f32>().max(f32::MIN_POSITIVE);
        self.weights.get(&language).unwrap_or(&0.0) / total
    }
}

struct Count {
    /// At each index, the sum of that many windows from the start.
    totals: Vec<Tally>,
    /// The votes that came before an earlier window's.
    early: BTreeMap<usize, Tally>,
    /// How many windows there are, once that is known.
    voters: Option<usize>,
}

impl Count {
    /// The first sum of at least this many windows that is a quorum.
    fn quorum_from(&self, windows: usize) -> Option<&Tally> {
        let awaited = self.voters.unwrap_or(usize::MAX).min(MOST_AWAITED);
        let mut totals = self.totals.iter().enumerate().skip(windows);
        let quorum = totals.find(|(windows, total)| total.votes >= QUORUM || *windows >= awaited);
        quorum.map(|(_, total)| total)
    }
}

pub struct LanguageVote {
    count: watch::Sender<Count>,
    ballots: AtomicUsize,
}

impl LanguageVote {
    /// `earlier` is the language that an earlier run of the job found, and in how many frames. That
    /// is a quorum by itself.
    pub fn new(earlier: Option<(Token, usize)>) -> Self {
        let carried = |(language, frames)| Tally::certain(Some(language), frames, QUORUM);
        let count = Count {
            totals: vec![earlier.map(carried).unwrap_or_default()],
            early: BTreeMap::new(),
            voters: None,
        };
        Self {
            count: watch::Sender::new(count),
            ballots: AtomicUsize::new(0),
        }
    }

    /// The next window's ballot.
    pub fn ballot(&self) -> Ballot<'_> {
        Ballot {
            vote: self,
            index: self.ballots.fetch_add(1, Ordering::Relaxed),
            choice: Tally::of(&[], 0, 1),
        }
    }

    /// Says how many windows there are in all, so that a short recording reaches its quorum.
    pub fn close(&self, voters: usize) {
        self.count.send_modify(|count| count.voters = Some(voters));
    }

    /// The recording's language so far.
    pub fn leader(&self) -> Option<Token> {
        self.count.borrow().totals.last()?.leader()
    }

    async fn wait_for(&self, find: impl Fn(&Count) -> Option<&Tally>) -> Tally {
        let mut changes = self.count.subscribe();
        let count = changes.wait_for(|count| find(count).is_some()).await;
        let found = count.ok().and_then(|count| find(&count).cloned());
        found.expect("`self` holds the sender")
    }
}

/// One window's say. It is counted when it is dropped, so nothing waits for a window that failed.
pub struct Ballot<'a> {
    vote: &'a LanguageVote,
    index: usize,
    choice: Tally,
}

impl Ballot<'_> {
    /// The votes of the windows before this one.
    pub async fn earlier(&self) -> Tally {
        let index = self.index;
        self.vote.wait_for(|count| count.totals.get(index)).await
    }

    /// Votes, and returns the tally to judge this window by. It waits for a quorum, unless none
    /// could overrule the window.
    pub async fn cast(
        mut self,
        probabilities: &[LanguageProbability],
        speech_frames: usize,
    ) -> Tally {
        self.choice = Tally::of(probabilities, speech_frames, 1);
        let (vote, windows) = (self.vote, self.index + 1);
        drop(self);
        if speech_frames >= BRIEF_FRAMES && is_sure(probabilities) {
            vote.wait_for(|count| count.totals.get(windows)).await
        } else {
            vote.wait_for(|count| count.quorum_from(windows)).await
        }
    }

    /// For a window of music, with the language of anything that is sung in it.
    pub fn abstain(mut self, sung: Option<Token>) {
        self.choice = Tally::certain(sung, BRIEF_FRAMES, 0);
    }
}

impl Drop for Ballot<'_> {
    fn drop(&mut self) {
        self.vote.count.send_modify(|count| {
            let choice = std::mem::take(&mut self.choice);
            count.early.insert(self.index, choice);
            while let Some(next) = count.early.remove(&(count.totals.len() - 1)) {
                let total = next.plus(&count.totals[count.totals.len() - 1]);
                count.totals.push(total);
            }
        });
    }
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
        let cast = vote.ballot().cast(&probabilities, frames);
        cast.now_or_never().is_some()
    }

    fn english_recording() -> Tally {
        Tally::certain(Some(ENGLISH), 10 * LONG, QUORUM)
    }

    #[test]
    fn only_a_long_and_sure_window_need_not_wait() {
        assert!(goes_on(&LanguageVote::new(None), 0.999, LONG));
        assert!(!goes_on(&LanguageVote::new(None), 0.999, BRIEF));
        assert!(!goes_on(&LanguageVote::new(None), 0.9, LONG));
    }

    #[test]
    fn a_doubtful_window_waits_for_three_votes_and_a_failed_window_counts() {
        let vote = LanguageVote::new(None);
        let doubtful = german(0.6);
        let mut first = pin!(vote.ballot().cast(&doubtful, LONG));
        assert!(first.as_mut().now_or_never().is_none());
        assert!(goes_on(&vote, 0.001, LONG));
        assert!(first.as_mut().now_or_never().is_none());
        drop(vote.ballot());
        let tally = first.now_or_never().unwrap();
        assert_eq!(tally.language_of(&doubtful, LONG), Some(ENGLISH));
    }

    #[test]
    fn a_window_is_judged_alike_whichever_window_is_done_first() {
        let (english, german) = (german(0.0), german(1.0));
        for second_is_first in [false, true] {
            let vote = LanguageVote::new(None);
            let mut first = pin!(vote.ballot().cast(&english, LONG));
            let mut second = pin!(vote.ballot().cast(&german, LONG));
            if second_is_first {
                assert!(second.as_mut().now_or_never().is_none());
            }
            assert!(!first.as_mut().now_or_never().unwrap().is_multilingual());
            assert!(second.now_or_never().unwrap().is_multilingual());
        }
    }

    #[test]
    fn a_recording_of_one_window_is_its_own_quorum() {
        let vote = LanguageVote::new(None);
        let doubtful = german(0.6);
        let mut only = pin!(vote.ballot().cast(&doubtful, LONG));
        assert!(only.as_mut().now_or_never().is_none());
        vote.close(1);
        assert!(only.now_or_never().is_some());
        assert_eq!(vote.leader(), Some(GERMAN));
    }

    #[test]
    fn votes_weigh_by_their_length_of_speech() {
        assert_eq!(Tally::default().leader(), None);
        let brief = Tally::of(&german(1.0), BRIEF, 1);
        let two = brief.clone().plus(&brief);
        assert_eq!(two.leader(), Some(GERMAN));
        let three = two.plus(&Tally::of(&german(0.2), LONG, 1));
        assert_eq!(three.leader(), Some(ENGLISH));
    }

    #[test]
    fn an_earlier_run_is_a_quorum() {
        let vote = LanguageVote::new(Some((ENGLISH, 10 * LONG)));
        assert!(goes_on(&vote, 0.6, LONG));
        assert_eq!(vote.leader(), Some(ENGLISH));
    }

    #[test]
    fn a_window_leaves_the_recordings_language_only_when_it_is_clear() {
        let tally = english_recording();
        assert_eq!(tally.language_of(&german(0.95), LONG), Some(ENGLISH));
        assert_eq!(tally.language_of(&german(0.995), LONG), Some(GERMAN));
        assert_eq!(tally.language_of(&german(0.995), BRIEF), Some(ENGLISH));
        assert_eq!(tally.language_of(&german(0.9999), BRIEF), Some(GERMAN));
    }

    #[test]
    fn a_window_that_leans_away_without_being_sure_may_be_mixed() {
        let tally = english_recording();
        assert!(tally.may_be_mixed(&german(0.7)));
        assert!(!tally.may_be_mixed(&german(0.3)));
        assert!(!tally.may_be_mixed(&german(0.999)));
    }
}
