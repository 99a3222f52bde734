//! One recording's windows: the first try at each, and the language vote.

use super::reading::Reading;
use super::vote::{Ballot, LanguageVote, Tally};
use super::words::AlignedWord;
use super::{Prompting, language, quality};
use crate::batch::{Attempt, BatchKey, Decoded, WhisperRunner};
use crate::mel::Mel;
use crate::model::{Token, Vocabulary};
use async_trait::async_trait;
use std::sync::Arc;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Millis, Result};
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::scheduler::{JobQueue, Place, Scheduler};
use video_mcp_speech::{Piece, Priority, Session, TimedWord, Window, compute};

/// Another language must score this much better to be taken.
pub(super) const RIVAL_MARGIN: f32 = 0.15;
const MAX_UNPADDED_FRAMES: usize = frames_in(16_000);

/// Why a window goes to the model.
#[derive(Clone, Copy)]
pub(super) enum DecodePass {
    First,
    /// Again, in another language or as a part of the first window.
    Retry,
    /// A passage of clear speech that its window's first try left out.
    Skipped,
    /// Again, with a wide beam.
    Careful,
    LanguageOnly,
}

impl DecodePass {
    fn beams(self) -> usize {
        match self {
            Self::First | Self::Retry | Self::Skipped => 1,
            Self::Careful => 5,
            Self::LanguageOnly => 0,
        }
    }

    fn place(self) -> Place {
        match self {
            Self::First => Place::Back,
            Self::Retry | Self::Skipped | Self::LanguageOnly => Place::Front,
            Self::Careful => Place::Deferred,
        }
    }
}

/// What is known of a window's language beforehand.
#[derive(Clone, Copy)]
pub struct LanguageHint<'a> {
    pub code: &'a str,
    pub is_certain: bool,
}

pub struct WhisperSession {
    queue: JobQueue<WhisperRunner>,
    pub(super) prompting: Prompting,
    /// Unused if the language was given.
    vote: LanguageVote,
}

#[async_trait]
impl Session for WhisperSession {
    async fn recognize(&self, window: Window) -> Result<Vec<TimedWord>> {
        let words = self.hear(window, None, self.vote.ballot()).await?;
        Ok(words.into_iter().map(|aligned| aligned.word).collect())
    }

    fn language(&self) -> Option<String> {
        let token = self.prompting.language.or_else(|| self.vote.leader())?;
        Some(self.vocabulary().language_code(token).to_owned())
    }

    fn models(&self) -> Option<String> {
        Some(self.prompting.files.to_string())
    }

    fn windows_in_flight(&self) -> usize {
        self.queue.requests_in_flight()
    }

    fn all_windows_sent(&self, count: usize) {
        self.vote.close(count);
        self.queue.wind_down();
    }
}

impl WhisperSession {
    /// `resumed` is the last piece of an earlier run that began at `start`.
    pub(crate) fn open(
        scheduler: &Scheduler<WhisperRunner>,
        prompting: Prompting,
        priority: Priority,
        start: Millis,
        resumed: &Piece,
    ) -> Result<Self> {
        let usual_key = BatchKey {
            prefix_tokens: prompting.prefix.len(),
            beams: DecodePass::First.beams(),
        };
        let token = |language| prompting.files.vocabulary.language_token(language);
        let earlier = resumed.language.as_deref().map(token).transpose()?;
        let heard_frames = resumed.frames_since(start);
        Ok(Self {
            queue: scheduler.open(prompting.files.clone(), usual_key, priority),
            prompting,
            vote: LanguageVote::new(earlier.map(|language| (language, heard_frames))),
        })
    }

    /// The probability of each language in a few seconds of speech. That costs a fraction of what
    /// their words would.
    pub async fn identify(&self, passage: Window) -> Result<Vec<(&str, f32)>> {
        let decoded = self
            .decode(&Arc::new(passage), None, DecodePass::LanguageOnly, true)
            .await?;
        let probabilities = decoded.language_probabilities.iter();
        let code = |token| self.vocabulary().language_code(token);
        Ok(probabilities
            .map(|one| (code(one.language), one.probability))
            .collect())
    }

    /// A window's words and their main language. It waits for no other window, and goes by the hint
    /// instead.
    pub async fn recognize_alone(
        &self,
        window: Window,
        hint: Option<LanguageHint<'_>>,
    ) -> Result<(Vec<TimedWord>, Option<String>)> {
        let likely = hint
            .map(|hint| self.vocabulary().language_token(hint.code))
            .transpose()?;
        let certain = likely.filter(|_| hint.is_some_and(|hint| hint.is_certain));
        let vote = LanguageVote::new(likely.map(|token| (token, window.speech_frames().max(1))));
        vote.close(1);
        let words = self.hear(window, certain, vote.ballot()).await?;
        let count = |one: &&AlignedWord| {
            words
                .iter()
                .filter(|other| other.language == one.language)
                .count()
        };
        let main = words.iter().max_by_key(count);
        let code = main.map(|word| self.vocabulary().language_code(word.language).to_owned());
        Ok((
            words.into_iter().map(|aligned| aligned.word).collect(),
            code,
        ))
    }

    pub(super) fn vocabulary(&self) -> &Vocabulary {
        &self.prompting.files.vocabulary
    }

    async fn hear(
        &self,
        window: Window,
        certain: Option<Token>,
        ballot: Ballot<'_>,
    ) -> Result<Vec<AlignedWord>> {
        let (window, given) = (Arc::new(window), self.prompting.language.or(certain));
        let first = self.read(&window, given, DecodePass::First).await?;
        if window.is_music() {
            return self.sung_words(&window, first, ballot).await;
        }
        let probabilities = &first.decoded.language_probabilities;
        let tally = match given {
            Some(_) => Tally::default(),
            None => ballot.cast(probabilities, window.speech_frames()).await,
        };
        self.settle(window, first, &tally, 0).await
    }

    async fn decode(
        &self,
        window: &Arc<Window>,
        language: Option<Token>,
        pass: DecodePass,
        may_be_cut_short: bool,
    ) -> Result<Decoded> {
        window.check_length()?;
        let (sound, bins) = (window.clone(), self.vocabulary().mel_bins());
        let mel = compute(move || Ok(Mel::new(sound.samples(), sound.gain(), bins))).await?;
        let attempt = Attempt {
            mel: Mel {
                may_be_cut_short,
                ..mel
            },
            language,
            task: self.prompting.task,
            prefix: self.prompting.prefix.clone(),
            beams: pass.beams(),
        };
        self.queue.submit(attempt, pass.place()).await
    }

    /// A short window is first tried without its padding, which is most of its cost. The model was
    /// never trained so, and only a flawless reading is believed.
    pub(super) async fn read(
        &self,
        window: &Arc<Window>,
        language: Option<Token>,
        pass: DecodePass,
    ) -> Result<Reading> {
        let read = async |pass, may_be_cut_short| {
            let decoded = self
                .decode(window, language, pass, may_be_cut_short)
                .await?;
            Result::<_>::Ok(Reading::new(
                window,
                decoded,
                self.vocabulary(),
                self.prompting.task,
            ))
        };
        let is_short = window.frame_count() <= MAX_UNPADDED_FRAMES && !window.is_music();
        let is_plain = self.prompting.task == Task::Transcribe
            && matches!(pass, DecodePass::First | DecodePass::Skipped);
        let reading = read(pass, is_short && is_plain).await?;
        if reading.decoded.was_cut_short && !reading.is_flawless() {
            return read(DecodePass::Retry, false).await;
        }
        Ok(reading)
    }

    /// Music is not cut up or searched with more beams, which would only make the model invent.
    async fn sung_words(
        &self,
        window: &Arc<Window>,
        mut reading: Reading,
        ballot: Ballot<'_>,
    ) -> Result<Vec<AlignedWord>> {
        let is_settled = self.prompting.language.is_some()
            || language::is_clear(&reading.decoded.language_probabilities);
        if !is_settled && quality::may_be_sung(&reading.decoded.generated) {
            let usual = ballot.earlier().await.leader();
            let usual = usual.unwrap_or(self.vocabulary().english());
            if usual != reading.decoded.language {
                let again = self.read(window, Some(usual), DecodePass::Retry).await?;
                if again.score() + RIVAL_MARGIN > reading.score() {
                    reading = again;
                }
            }
        }
        let is_sung = quality::is_sung(&reading.decoded.generated, &reading.words);
        ballot.abstain(is_sung.then_some(reading.decoded.language));
        Ok(match is_sung {
            true => quality::without_echoes(reading.words),
            false => Vec::new(),
        })
    }
}
