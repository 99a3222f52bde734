//! One recording's windows: the first try at each, the language vote, and the retries.

use super::language::{self, LanguageVote};
use super::quality::{self, Quality};
use super::words::{self, AlignedWord};
use super::{Prompting, split, strays};
use crate::batch::{Attempt, BatchKey, Decoded, WhisperRunner};
use crate::mel::Mel;
use crate::model::{Token, Vocabulary};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use std::sync::Arc;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Error, Millis, Result};
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::scheduler::{JobQueue, Place, Scheduler};
use video_mcp_speech::{Priority, Session, TimedWord, Window, compute};

/// How often a window may be cut into smaller ones, and how often if it is clear speech with pauses.
const MAX_SPLIT_DEPTH: usize = 2;
const MAX_DEPTH_IN_PAUSES: usize = 8;
/// Another language must score this much better to be taken.
const RIVAL_MARGIN: f32 = 0.15;
/// Each costs a pass of the model.
const MAX_STRAYS: usize = 2;

/// Why a window goes to the model.
#[derive(Clone, Copy)]
enum DecodePass {
    First,
    /// Again, in another language or as a part of the first window.
    Retry,
    /// Again, with a wide beam.
    Careful,
}

impl DecodePass {
    fn beams(self) -> usize {
        match self {
            Self::First | Self::Retry => 1,
            Self::Careful => 5,
        }
    }

    fn place(self) -> Place {
        match self {
            Self::First => Place::Back,
            Self::Retry => Place::Front,
            Self::Careful => Place::Deferred,
        }
    }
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
        let window = Arc::new(window);
        let given = self.prompting.language;
        let first = self.attempt(&window, given, DecodePass::First).await;
        if window.is_music() {
            let sung = async { self.sung_words(&window, first?).await }.await;
            self.vote
                .abstain(sung.iter().flatten().next().map(|word| word.language));
            return Ok(sung?.into_iter().map(|aligned| aligned.word).collect());
        }
        if given.is_none() {
            // A window that failed abstains, or the others could wait for it for ever.
            let probabilities = match &first {
                Ok(decoded) => &decoded.language_probabilities[..],
                Err(_) => &[],
            };
            self.vote.cast(probabilities, window.speech_frames()).await;
        }
        let words = self.settle(window, first?, 0).await?;
        Ok(words.into_iter().map(|aligned| aligned.word).collect())
    }

    fn language(&self) -> Option<String> {
        let token = self.prompting.language.or_else(|| self.vote.leader())?;
        Some(self.vocabulary().language_code(token).to_owned())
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
    pub fn open(
        scheduler: &Scheduler<WhisperRunner>,
        prompting: Prompting,
        priority: Priority,
    ) -> Self {
        let usual_key = BatchKey {
            prefix_tokens: prompting.prefix.len(),
            beams: DecodePass::First.beams(),
        };
        Self {
            queue: scheduler.open(prompting.files.clone(), usual_key, priority),
            prompting,
            vote: LanguageVote::default(),
        }
    }

    /// Counts the language that an earlier run found in the `length` of sound that it got through.
    pub fn resume_in(&self, language: &str, length: Millis) -> Result<()> {
        let token = self.vocabulary().language_token(language)?;
        self.vote.carry_over(token, frames_in(length.0));
        Ok(())
    }

    fn vocabulary(&self) -> &Vocabulary {
        &self.prompting.files.vocabulary
    }

    async fn attempt(
        &self,
        window: &Arc<Window>,
        language: Option<Token>,
        pass: DecodePass,
    ) -> Result<Decoded> {
        if !(1..=Window::MAX_FRAMES).contains(&window.frame_count()) {
            return Err(Error::internal("a window must hold up to 30 s of sound"));
        }
        let window = window.clone();
        let bins = self.vocabulary().mel_bins();
        let attempt = Attempt {
            mel: compute(move || Ok(Mel::new(window.samples(), window.gain(), bins))).await?,
            language,
            task: self.prompting.task,
            prefix: self.prompting.prefix.clone(),
            beams: pass.beams(),
        };
        self.queue.submit(attempt, pass.place()).await
    }

    /// Music is not cut up or searched with more beams, which would only make the model invent.
    async fn sung_words(
        &self,
        window: &Arc<Window>,
        mut decoded: Decoded,
    ) -> Result<Vec<AlignedWord>> {
        let usual = self.vote.leader().unwrap_or(self.vocabulary().english());
        let is_settled = self.prompting.language.is_some()
            || decoded.language == usual
            || language::is_clear(&decoded.language_probabilities);
        if !is_settled && quality::may_be_sung(&decoded.generated) {
            let again = self.attempt(window, Some(usual), DecodePass::Retry).await?;
            if again.generated.mean_log_probability + RIVAL_MARGIN
                > decoded.generated.mean_log_probability
            {
                decoded = again;
            }
        }
        let words = words::aligned(window, &decoded, self.vocabulary());
        Ok(match quality::is_sung(&decoded.generated, &words) {
            true => quality::without_echoes(words),
            false => Vec::new(),
        })
    }

    /// Moves words that a noise has pulled across a pause back to their sentence.
    async fn without_strays(
        &self,
        window: &Window,
        language: Token,
        mut words: Vec<AlignedWord>,
    ) -> Result<Vec<AlignedWord>> {
        let strays = strays::find(window, &words);
        let hear_other_side = async |stray: &strays::Stray| {
            let part = Arc::new(window.part(stray.other_side.clone()));
            let decoded = self
                .attempt(&part, Some(language), DecodePass::Retry)
                .await?;
            Result::<_>::Ok(words::aligned(&part, &decoded, self.vocabulary()))
        };
        let heard = try_join_all(strays.iter().take(MAX_STRAYS).map(hear_other_side)).await?;
        for (stray, heard) in strays.iter().zip(heard) {
            stray.retime(&mut words, &heard);
        }
        Ok(words)
    }

    /// Accepts a try at a window, or mends it. `depth` counts the cuts that led to this window.
    async fn settle(
        &self,
        window: Arc<Window>,
        mut decoded: Decoded,
        depth: usize,
    ) -> Result<Vec<AlignedWord>> {
        // Cutting mumbles and laughter finer would only make the model invent.
        let is_clear = quality::is_clear(&decoded.generated);
        let most_cuts = if is_clear && split::longest_pause(&window).is_some() {
            MAX_DEPTH_IN_PAUSES
        } else {
            MAX_SPLIT_DEPTH
        };
        let may_split = depth < most_cuts && split::is_long_enough(&window);
        let is_multilingual = self.vote.is_multilingual();
        if self.prompting.language.is_none() {
            let probabilities = std::mem::take(&mut decoded.language_probabilities);
            let voted = self
                .vote
                .language_of(&probabilities, window.speech_frames());
            let rival = voted.and_then(|voted| language::rival(&probabilities, voted));
            let has_rival = is_multilingual || (rival.is_some() && depth == 0);
            let is_doubtful = has_rival && quality::is_strained(&decoded.generated);
            // Whisper puts a whole window in one language, so it would translate part of a mixed
            // one. When that is the task, it needs whole sentences more.
            let may_be_mixed = self.vote.may_be_mixed(&probabilities) || is_doubtful;
            let may_part = may_split || (is_multilingual && depth < MAX_DEPTH_IN_PAUSES);
            if may_be_mixed && may_part && self.is_worth_parting(&window) {
                let words = self
                    .decode_parts(split::between_turns(&window), depth)
                    .await?;
                // If it is all in one language, a sound whole has more context than its parts.
                let whole = words::aligned(&window, &decoded, self.vocabulary());
                let verdict =
                    quality::judge(&window, &decoded.generated, &whole, self.prompting.task);
                let is_whole_sound = matches!(verdict, Quality::Good | Quality::Unsure);
                if !is_whole_sound || words.iter().any(|word| Some(word.language) != voted) {
                    return Ok(words);
                }
            }
            decoded = self
                .in_best_language(&window, decoded, voted, rival)
                .await?;
        }
        let words = words::aligned(&window, &decoded, self.vocabulary());
        let verdict = quality::judge(&window, &decoded.generated, &words, self.prompting.task);
        if verdict != Quality::Good {
            let at = window.start().seconds();
            let frames = window.frame_count();
            tracing::debug!(?verdict, depth, at, frames, "decoding again");
        }
        let words = match verdict {
            Quality::Good => words,
            Quality::NoSpeech => return Ok(Vec::new()),
            Quality::Loops | Quality::Skips(_) if may_split && is_multilingual => {
                return self
                    .decode_parts(split::between_turns(&window), depth)
                    .await;
            }
            Quality::Loops if may_split => {
                return self.decode_parts(split::in_half(&window), depth).await;
            }
            Quality::Skips(gap) if may_split => {
                return self.decode_parts(split::around(&window, gap), depth).await;
            }
            Quality::Loops | Quality::Skips(_) | Quality::Unsure => {
                let careful = self.decode_carefully(&window, decoded.language).await?;
                let (mut words, verdict) = careful.unwrap_or((words, verdict));
                for aligned in &mut words {
                    aligned.word.doubtful = verdict != Quality::Good;
                }
                quality::without_echoes(words)
            }
        };
        match self.prompting.task {
            Task::Transcribe => self.without_strays(&window, decoded.language, words).await,
            Task::Translate => Ok(words),
        }
    }

    /// A part that is too short says little of its language, and is no sentence to translate.
    fn is_worth_parting(&self, window: &Window) -> bool {
        window.frame_count()
            >= match self.prompting.task {
                Task::Transcribe => frames_in(9000),
                Task::Translate => frames_in(20_000),
            }
    }

    /// The window in the `voted` language, or in its `rival` if the model does far better in that.
    async fn in_best_language(
        &self,
        window: &Arc<Window>,
        first: Decoded,
        voted: Option<Token>,
        rival: Option<Token>,
    ) -> Result<Decoded> {
        let mut first = Some(first);
        let mut in_language = async |language| match first
            .take_if(|first| Some(first.language) == language || language.is_none())
        {
            Some(first) => Ok(first),
            None => self.attempt(window, language, DecodePass::Retry).await,
        };
        let own = in_language(voted).await?;
        if rival.is_none() || !quality::is_strained(&own.generated) {
            return Ok(own);
        }
        let other = in_language(rival).await?;
        let words = words::aligned(window, &other, self.vocabulary());
        let is_good =
            quality::judge(window, &other.generated, &words, self.prompting.task) == Quality::Good;
        let gain = other.generated.mean_log_probability - own.generated.mean_log_probability;
        Ok(if is_good && gain > RIVAL_MARGIN {
            other
        } else {
            own
        })
    }

    /// The words that a wide beam finds. `None` if they too loop or skip.
    async fn decode_carefully(
        &self,
        window: &Arc<Window>,
        language: Token,
    ) -> Result<Option<(Vec<AlignedWord>, Quality)>> {
        let decoded = self
            .attempt(window, Some(language), DecodePass::Careful)
            .await?;
        let words = words::aligned(window, &decoded, self.vocabulary());
        let verdict = quality::judge(window, &decoded.generated, &words, self.prompting.task);
        Ok(matches!(verdict, Quality::Good | Quality::Unsure).then_some((words, verdict)))
    }

    /// Decodes each part of a window on its own. The future is boxed because it recurses.
    fn decode_parts(
        &self,
        parts: Vec<Window>,
        depth: usize,
    ) -> BoxFuture<'_, Result<Vec<AlignedWord>>> {
        let decode = move |part: Window| async move {
            let part = Arc::new(part);
            let language = self.prompting.language;
            let decoded = self.attempt(&part, language, DecodePass::Retry).await?;
            self.settle(part, decoded, depth + 1).await
        };
        async move {
            let words = try_join_all(parts.into_iter().map(decode)).await?;
            Ok(words.into_iter().flatten().collect())
        }
        .boxed()
    }
}
