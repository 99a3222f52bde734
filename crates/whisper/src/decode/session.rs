//! One recording's windows: the first try at each, the language vote, and the retries.

use super::flaws::{Flaw, Lapse, Omission, Stray};
use super::quality::{self, Quality};
use super::reading::Reading;
use super::vote::{Ballot, LanguageVote, Tally};
use super::words::{self, AlignedWord};
use super::{Prompting, language, split};
use crate::batch::{Attempt, BatchKey, Decoded, WhisperRunner};
use crate::mel::Mel;
use crate::model::{Token, Vocabulary};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use std::sync::Arc;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Millis, Result};
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::scheduler::{JobQueue, Place, Scheduler};
use video_mcp_speech::{Piece, Priority, Session, TimedWord, Window, compute};

/// How often a window may be cut into smaller ones, and how often if it is clear speech with pauses.
const MAX_SPLIT_DEPTH: usize = 2;
const MAX_DEPTH_IN_PAUSES: usize = 8;
/// Another language must score this much better to be taken.
const RIVAL_MARGIN: f32 = 0.15;
const MAX_UNPADDED_FRAMES: usize = frames_in(16_000);
/// Of one kind in a window. Each costs a pass of the model.
const MAX_FLAWS: usize = 2;

/// Why a window goes to the model.
#[derive(Clone, Copy)]
enum DecodePass {
    First,
    /// Again, in another language or as a part of the first window.
    Retry,
    /// Again, with a wide beam.
    Careful,
    LanguageOnly,
}

impl DecodePass {
    fn beams(self) -> usize {
        match self {
            Self::First | Self::Retry => 1,
            Self::Careful => 5,
            Self::LanguageOnly => 0,
        }
    }

    fn place(self) -> Place {
        match self {
            Self::First => Place::Back,
            Self::Retry | Self::LanguageOnly => Place::Front,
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
    prompting: Prompting,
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
        let heard_frames = frames_in((resumed.until - start).0);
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

    fn vocabulary(&self) -> &Vocabulary {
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
    async fn read(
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
        let is_plain = self.prompting.task == Task::Transcribe && matches!(pass, DecodePass::First);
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

    /// Accepts a reading of a window, or mends it. `depth` counts the cuts that led to this window.
    async fn settle(
        &self,
        window: Arc<Window>,
        mut reading: Reading,
        tally: &Tally,
        depth: usize,
    ) -> Result<Vec<AlignedWord>> {
        let may_split = may_split(&window, &reading, depth);
        let in_parts = |parts| self.read_parts(parts, tally, depth);
        if self.prompting.language.is_none() {
            let probabilities = &reading.decoded.language_probabilities;
            let voted = tally.language_of(probabilities, window.speech_frames());
            let rival = voted.and_then(|voted| language::rival(probabilities, voted));
            if self.is_worth_parting(&window, &reading, tally, rival, depth) {
                let words = in_parts(split::between_turns(&window)).await?;
                // If it is all in one language, a sound whole has more context than its parts.
                if !reading.is_whole() || words.iter().any(|word| Some(word.language) != voted) {
                    return Ok(words);
                }
            }
            reading = self
                .in_best_language(&window, reading, voted, rival)
                .await?;
        }
        let language = reading.decoded.language;
        let is_good = reading.quality == Quality::Good;
        if !is_good {
            let (at, frames) = (window.start().seconds(), window.frame_count());
            tracing::debug!(verdict = ?reading.quality, depth, at, frames, "decoding again");
        }
        let mut words = match reading.quality {
            Quality::Good => reading.words,
            Quality::NoSpeech => return Ok(Vec::new()),
            Quality::Loops | Quality::Skips(_) if may_split && tally.is_multilingual() => {
                return in_parts(split::between_turns(&window)).await;
            }
            Quality::Loops if may_split => return in_parts(split::in_half(&window)).await,
            Quality::Skips(gap) if may_split => return in_parts(split::around(&window, gap)).await,
            Quality::Loops | Quality::Skips(_) | Quality::Unsure => {
                self.with_wide_beam(&window, reading).await?
            }
        };
        if self.prompting.task == Task::Transcribe {
            self.mend::<Stray>(&window, Some(language), &mut words)
                .await?;
            if is_good {
                self.mend::<Omission>(&window, Some(language), &mut words)
                    .await?;
            }
            if is_good && depth == 0 && self.prompting.language.is_none() {
                self.mend::<Lapse>(&window, None, &mut words).await?;
            }
        }
        Ok(words)
    }

    /// Whisper puts a whole window in one language, so it would translate part of a mixed one.
    fn is_worth_parting(
        &self,
        window: &Window,
        reading: &Reading,
        tally: &Tally,
        rival: Option<Token>,
        depth: usize,
    ) -> bool {
        let has_rival = tally.is_multilingual() || (rival.is_some() && depth == 0);
        let may_be_mixed = tally.may_be_mixed(&reading.decoded.language_probabilities)
            || (has_rival && quality::is_strained(&reading.decoded.generated));
        let may_part = may_split(window, reading, depth)
            || (tally.is_multilingual() && depth < MAX_DEPTH_IN_PAUSES);
        // A part that is too short says little of its language, and is no sentence to translate.
        let shortest = match self.prompting.task {
            Task::Transcribe => frames_in(9000),
            Task::Translate => frames_in(20_000),
        };
        may_be_mixed && may_part && window.frame_count() >= shortest
    }

    /// The window in the `voted` language, or in its `rival` if the model does far better in that.
    async fn in_best_language(
        &self,
        window: &Arc<Window>,
        first: Reading,
        voted: Option<Token>,
        rival: Option<Token>,
    ) -> Result<Reading> {
        let mut first = Some(first);
        let mut in_language = async |language: Option<Token>| {
            let serves =
                |first: &mut Reading| language.is_none_or(|it| it == first.decoded.language);
            match first.take_if(serves) {
                Some(first) => Ok(first),
                None => self.read(window, language, DecodePass::Retry).await,
            }
        };
        let own = in_language(voted).await?;
        if rival.is_none() || !quality::is_strained(&own.decoded.generated) {
            return Ok(own);
        }
        let other = in_language(rival).await?;
        let is_better =
            other.quality == Quality::Good && other.score() - own.score() > RIVAL_MARGIN;
        Ok(if is_better { other } else { own })
    }

    /// The last resort. If a wide beam loops or skips too, the first words stand.
    async fn with_wide_beam(
        &self,
        window: &Arc<Window>,
        first: Reading,
    ) -> Result<Vec<AlignedWord>> {
        let language = Some(first.decoded.language);
        let careful = self.read(window, language, DecodePass::Careful).await?;
        let mut best = if careful.is_whole() { careful } else { first };
        words::doubt(&mut best.words, best.quality != Quality::Good);
        Ok(quality::without_echoes(best.words))
    }

    /// Hears a part of the window alone for each flaw of one kind. `None` finds that part's language.
    async fn mend<F: Flaw>(
        &self,
        window: &Window,
        language: Option<Token>,
        words: &mut Vec<AlignedWord>,
    ) -> Result<()> {
        let mut flaws = F::find(window, words);
        flaws.truncate(MAX_FLAWS);
        let parts = flaws.iter().map(|flaw| Arc::new(flaw.part(window)));
        let parts: Vec<Arc<Window>> = parts.collect();
        for part in &parts {
            let (flaw, at) = (std::any::type_name::<F>(), part.start().seconds());
            tracing::debug!(
                flaw,
                at,
                frames = part.frame_count(),
                "hearing a part alone"
            );
        }
        let read = |part| self.read(part, language, DecodePass::Retry);
        let readings = try_join_all(parts.iter().map(read)).await?;
        for (flaw, alone) in flaws.into_iter().zip(readings).rev() {
            flaw.mend(words, alone);
        }
        Ok(())
    }

    /// Reads each part of a window on its own. The future is boxed because it recurses.
    fn read_parts<'a>(
        &'a self,
        parts: Vec<Window>,
        tally: &'a Tally,
        depth: usize,
    ) -> BoxFuture<'a, Result<Vec<AlignedWord>>> {
        let read = move |part: Window| async move {
            let part = Arc::new(part);
            let language = self.prompting.language;
            let reading = self.read(&part, language, DecodePass::Retry).await?;
            self.settle(part, reading, tally, depth + 1).await
        };
        async move {
            let words = try_join_all(parts.into_iter().map(read)).await?;
            Ok(words.into_iter().flatten().collect())
        }
        .boxed()
    }
}

/// Cutting mumbles and laughter finer would only make the model invent.
fn may_split(window: &Window, reading: &Reading, depth: usize) -> bool {
    let is_clear = quality::is_clear(&reading.decoded.generated);
    let most_cuts = match is_clear && split::longest_pause(window).is_some() {
        true => MAX_DEPTH_IN_PAUSES,
        false => MAX_SPLIT_DEPTH,
    };
    depth < most_cuts && split::is_long_enough(window)
}
