//! One recording's windows: the first try at each, the language vote, and the retries.

use super::language::LanguageVote;
use super::quality::{self, Quality};
use super::words::{self, AlignedWord};
use super::{Prompting, split};
use crate::batch::{Attempt, BatchKey, Decoded, WhisperRunner};
use crate::mel::Mel;
use crate::model::{Token, Vocabulary};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use std::sync::Arc;
use video_mcp_core::{Error, Millis, Result};
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::scheduler::{JobQueue, Place, Scheduler};
use video_mcp_speech::{Priority, Session, TimedWord, Window, compute};

/// How often a window may be cut into smaller ones.
const MAX_SPLIT_DEPTH: usize = 2;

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

    /// Accepts a try at a window, or mends it. `depth` counts the cuts that led to this window.
    async fn settle(
        &self,
        window: Arc<Window>,
        mut decoded: Decoded,
        depth: usize,
    ) -> Result<Vec<AlignedWord>> {
        let may_split = depth < MAX_SPLIT_DEPTH && split::is_long_enough(&window);
        if self.prompting.language.is_none() {
            let probabilities = &decoded.language_probabilities;
            // Whisper puts a whole window in one language, so it would translate part of a mixed
            // one.
            if may_split && self.vote.may_be_mixed(probabilities) {
                return self.decode_parts(split::in_half(&window), depth).await;
            }
            let voted = self.vote.language_of(probabilities, window.speech_frames());
            if voted.is_some_and(|language| language != decoded.language) {
                decoded = self.attempt(&window, voted, DecodePass::Retry).await?;
            }
        }
        let words = words::aligned(&window, &decoded.generated, self.vocabulary());
        let verdict = quality::judge(&window, &decoded.generated, &words);
        if verdict != Quality::Good {
            let at = window.start().seconds();
            let frames = window.frame_count();
            tracing::debug!(?verdict, depth, at, frames, "decoding again");
        }
        match verdict {
            Quality::Good => Ok(words),
            Quality::NoSpeech => Ok(Vec::new()),
            Quality::Loops if may_split => self.decode_parts(split::in_half(&window), depth).await,
            Quality::Skips(gap) if may_split => {
                self.decode_parts(split::around(&window, gap), depth).await
            }
            Quality::Loops | Quality::Skips(_) | Quality::Unsure => {
                let careful = self.decode_carefully(&window, decoded.language).await?;
                Ok(quality::without_echoes(careful.unwrap_or(words)))
            }
        }
    }

    /// The words that a wide beam finds. `None` if they too loop or skip.
    async fn decode_carefully(
        &self,
        window: &Arc<Window>,
        language: Token,
    ) -> Result<Option<Vec<AlignedWord>>> {
        let decoded = self
            .attempt(window, Some(language), DecodePass::Careful)
            .await?;
        let words = words::aligned(window, &decoded.generated, self.vocabulary());
        let verdict = quality::judge(window, &decoded.generated, &words);
        Ok(matches!(verdict, Quality::Good | Quality::Unsure).then_some(words))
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
