//! One recording under `auto`. Parakeet does not say when it meets a language that it lacks, but it
//! scores badly or gives no words. Whisper is asked the language of such passages, and takes them over.

use crate::lead::Lead;
use async_trait::async_trait;
use futures::future::try_join_all;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_parakeet::passages::{self, Passage};
use video_mcp_parakeet::{
    ParakeetSession, ScoredWord, doubt_if_poor, is_poor, language, score, text_of,
};
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::scheduler::Place;
use video_mcp_speech::{ModelName, Piece, Session, TimedWord, Window};
use video_mcp_whisper::{LanguageHint, WhisperSession};

/// Whisper tells a language from this much of a passage.
const EXCERPT_FRAMES: usize = frames_in(7000);
/// A passage is foreign if the languages that Parakeet lacks have this much probability together.
const FOREIGN_PROBABILITY: f32 = 0.45;

/// A window's words, and the language that most of them are in.
type Heard = (Vec<TimedWord>, Option<String>);

pub struct AutoSession {
    parakeet: ParakeetSession,
    whisper: WhisperSession,
    lead: Lead,
    /// Those whose words are in the transcript.
    models: Mutex<BTreeSet<String>>,
}

#[async_trait]
impl Session for AutoSession {
    async fn recognize(&self, window: Window) -> Result<Vec<TimedWord>> {
        let mut turn = self.lead.turn();
        let (frames, is_music) = (window.speech_frames().max(1), window.is_music());
        let earlier = match self.parakeet.languages.given() {
            Some(given) => Some(given.to_owned()),
            None => turn.expected().await,
        };
        // A language that is close to one of Parakeet's may score well, so the start is asked about too.
        let expected = match earlier.as_deref() {
            None if !is_music => self.identify(&window).await?,
            known => known,
        };
        let (words, code) = self.by_best_model(window, expected).await?;
        if let Some(code) = &code {
            self.parakeet.languages.add(code, frames);
        }
        turn.finding = code.filter(|_| !is_music);
        Ok(words)
    }

    fn language(&self) -> Option<String> {
        self.parakeet.language()
    }

    fn models(&self) -> Option<String> {
        let models = Vec::from_iter(self.models.lock().iter().cloned());
        Some(models.join("+")).filter(|names| !names.is_empty())
    }

    fn windows_in_flight(&self) -> usize {
        self.parakeet
            .windows_in_flight()
            .max(self.whisper.windows_in_flight())
    }

    fn all_windows_sent(&self, count: usize) {
        self.whisper.all_windows_sent(count);
    }
}

impl AutoSession {
    pub fn new(parakeet: ParakeetSession, whisper: WhisperSession, resumed: &Piece) -> Self {
        let earlier = resumed.model.iter().flat_map(|names| names.split('+'));
        Self {
            parakeet,
            whisper,
            lead: Lead::new(resumed.language.clone()),
            models: Mutex::new(earlier.map(str::to_owned).collect()),
        }
    }

    fn credit(&self, model: &ModelName, has_words: bool) {
        self.models
            .lock()
            .extend(has_words.then(|| model.to_string()));
    }

    async fn by_whisper(&self, window: Window, hint: Option<LanguageHint<'_>>) -> Result<Heard> {
        let heard = self.whisper.recognize_alone(window, hint).await?;
        self.credit(&ModelName::small(), !heard.0.is_empty());
        Ok(heard)
    }

    async fn by_best_model(&self, window: Window, expected: Option<&str>) -> Result<Heard> {
        // Parakeet makes little of singing.
        if window.is_music() {
            return self.by_whisper(window, likely(expected)).await;
        }
        if !expected.is_some_and(is_foreign) {
            return self.by_parakeet(Arc::new(window), expected).await;
        }
        let (words, code) = self
            .whisper
            .recognize_alone(window.clone(), likely(expected))
            .await?;
        if code.as_deref().is_some_and(language::is_known) {
            return self.by_parakeet(Arc::new(window), code.as_deref()).await;
        }
        self.credit(&ModelName::small(), !words.is_empty());
        Ok((words, code))
    }

    async fn by_parakeet(&self, window: Arc<Window>, expected: Option<&str>) -> Result<Heard> {
        let mut words = self.parakeet.read(&window, Place::Back).await?;
        self.parakeet.fill_gaps(&window, &mut words).await?;
        let can_tell = expected.is_none_or(language::is_detectable);
        let written = language::of_text(&text_of(&words)).filter(|_| can_tell);
        let written = written
            .filter(|guess| guess.is_reliable)
            .map(|guess| guess.code);
        let given = self.parakeet.languages.given();
        if given.is_some() && written.is_some() && written != given {
            // Only Whisper can be held to a language.
            return self.by_whisper(Arc::unwrap_or_clone(window), None).await;
        }
        let usual = written.or(expected);

        let weak = passages::weak(&window, &words);
        let take_over = |passage| self.take_over(&window, &words, passage, usual);
        let taken = try_join_all(weak.iter().map(take_over)).await?;
        let mut code = usual.map(str::to_owned);
        let mut own_words = words.len();
        for (passage, heard) in weak.into_iter().zip(taken).rev() {
            let Some((better, their_code)) = heard.filter(|(better, _)| !better.is_empty()) else {
                doubt_if_poor(&mut words[passage.words]);
                continue;
            };
            if 2 * window.speech_in(passage.frames).count() > window.speech_frames() {
                code = their_code;
            }
            own_words -= passage.words.len();
            let unscored = |word| ScoredWord {
                word,
                log_probabilities: Vec::new(),
            };
            words.splice(passage.words, better.into_iter().map(unscored));
        }
        self.credit(&ModelName::parakeet(), own_words > 0);
        let code = code.filter(|_| !words.is_empty());
        Ok((words.into_iter().map(|scored| scored.word).collect(), code))
    }

    /// Better words for a weak passage, if that is in another language than the `usual`, or has speech
    /// that Parakeet has skipped twice.
    async fn take_over(
        &self,
        window: &Window,
        words: &[ScoredWord],
        passage: &Passage,
        usual: Option<&str>,
    ) -> Result<Option<Heard>> {
        let part = window.part(passage.frames.clone());
        let own = &words[passage.words.clone()];
        let has_gaps = !passages::skipped(&part, own).is_empty();
        let code = match self.parakeet.languages.given() {
            Some(_) => None,
            None => self.identify(&part).await?,
        };
        if code != usual
            && code.is_some_and(language::is_known)
            && let Some(alone) = self.better_alone(&part, own).await?
        {
            return Ok(Some((alone, code.map(str::to_owned))));
        }
        let is_nonsense = code.is_some() && code != usual && is_poor(own);
        if !(has_gaps || is_nonsense || code.is_some_and(is_foreign)) {
            return Ok(None);
        }
        // All of a short passage has been judged, and Whisper would rather spell it as English.
        let is_certain = code.is_some_and(is_foreign) && part.frame_count() <= EXCERPT_FRAMES;
        let hint = code.or(usual).map(|code| LanguageHint { code, is_certain });
        self.by_whisper(part, hint).await.map(Some)
    }

    /// Parakeet carries the language of its window into a short passage in another. These are its
    /// words for the passage by itself, if they beat those that it has.
    async fn better_alone(
        &self,
        part: &Window,
        own: &[ScoredWord],
    ) -> Result<Option<Vec<TimedWord>>> {
        let alone = self
            .parakeet
            .read(&Arc::new(part.clone()), Place::Front)
            .await?;
        let is_whole = !alone.is_empty() && passages::skipped(part, &alone).is_empty();
        let is_better = is_whole && score(&alone) > score(own) && !is_poor(&alone);
        self.credit(&ModelName::parakeet(), is_better);
        Ok(is_better.then(|| alone.into_iter().map(|scored| scored.word).collect()))
    }

    /// The language in the middle of a passage.
    async fn identify(&self, passage: &Window) -> Result<Option<&str>> {
        let length = passage.frame_count();
        let start = length.saturating_sub(EXCERPT_FRAMES) / 2;
        let excerpt = passage.part(start..length.min(start + EXCERPT_FRAMES));
        let mut all = self.whisper.identify(excerpt).await?;
        let foreign = all.iter().filter(|(code, _)| is_foreign(code));
        let foreign: f32 = foreign.map(|(_, probability)| probability).sum();
        all.retain(|(code, _)| is_foreign(code) == (foreign >= FOREIGN_PROBABILITY));
        let best = all
            .into_iter()
            .max_by(|one, other| one.1.total_cmp(&other.1));
        tracing::debug!(
            ?best,
            foreign,
            at = passage.start().seconds(),
            "a passage's language"
        );
        Ok(best.map(|(code, _)| code))
    }
}

fn likely(code: Option<&str>) -> Option<LanguageHint<'_>> {
    code.map(|code| LanguageHint {
        code,
        is_certain: false,
    })
}

/// Parakeet beats `small` in every language that it knows.
fn is_foreign(code: &str) -> bool {
    !language::is_known(code)
}
