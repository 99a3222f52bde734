//! How one window becomes words: quickly first, and with more care when that looks wrong.

mod language;
mod quality;
mod segments;
mod words;

pub use language::Ballot;
pub use segments::segments;

use crate::audio::{Window, compute};
use crate::backend::Token;
use crate::scheduler::{Reply, Request, Session};
use futures::future::{BoxFuture, try_join_all};
use quality::Verdict;
use std::sync::Arc;
use video_mcp_core::Result;
use words::TimedWord;

const CAREFUL_BEAMS: usize = 5;
/// How often a window may be cut into smaller ones.
const DEEPEST: usize = 2;
/// Parts of fewer frames give the model too little to go by.
const SHORTEST_PART: usize = 40;

pub struct Decoder {
    pub session: Session,
    /// `None` if the language is to be found.
    pub language: Option<Token>,
    pub ballot: Ballot,
}

impl Decoder {
    pub async fn decode(&self, window: Window) -> Result<Vec<TimedWord>> {
        let window = Arc::new(window);
        let first = self.attempt(&window, self.language, 1, false).await;
        if self.language.is_none() {
            // A window that failed abstains, or the others could wait for it for ever.
            let vote = first
                .as_ref()
                .map_or(&[][..], |reply| &reply.language_probabilities);
            self.ballot.cast(vote, window.speech_frames()).await;
        }
        self.settle(window, first?, 0).await
    }

    async fn attempt(
        &self,
        window: &Arc<Window>,
        language: Option<Token>,
        beams: usize,
        urgent: bool,
    ) -> Result<Reply> {
        let (window, bins) = (
            window.clone(),
            self.session.profile.model.vocabulary.mel_bins(),
        );
        let mel = compute(move || Ok(window.mel(bins))).await?;
        self.session
            .decode(Request {
                mel,
                language,
                beams,
                urgent,
            })
            .await
    }

    fn settle(
        &self,
        window: Arc<Window>,
        mut reply: Reply,
        depth: usize,
    ) -> BoxFuture<'_, Result<Vec<TimedWord>>> {
        Box::pin(async move {
            let vocabulary = &self.session.profile.model.vocabulary;
            let may_split = depth < DEEPEST && window.frame_count() >= 3 * SHORTEST_PART;
            let middle = window.frame_count() / 2;
            if self.language.is_none() {
                // Whisper puts a whole window into one language, so a mixed one would be part translated.
                if may_split && self.ballot.may_be_mixed(&reply.language_probabilities) {
                    return self.in_parts(&window, &[middle], depth).await;
                }
                let language = self
                    .ballot
                    .weigh(&reply.language_probabilities, window.speech_frames());
                if let Some(language) = language.filter(|&language| language != reply.language) {
                    reply = self.attempt(&window, Some(language), 1, true).await?;
                }
            }
            let mut words = words::timed(&window, &reply.generated, vocabulary);
            let verdict = quality::judge(&window, &reply.generated, &words);
            if verdict != Verdict::Sound {
                tracing::debug!(
                    ?verdict,
                    depth,
                    at = window.time_of(0).seconds(),
                    frames = window.frame_count(),
                    "decoding again"
                );
            }
            match verdict {
                Verdict::Sound => {}
                Verdict::NoSpeech => words.clear(),
                Verdict::Loops if may_split => {
                    return self.in_parts(&window, &[middle], depth).await;
                }
                Verdict::Skips(gap) if may_split => {
                    return self.in_parts(&window, &[gap.start, gap.end], depth).await;
                }
                Verdict::Loops | Verdict::Skips(_) | Verdict::Unsure => {
                    let careful = self
                        .attempt(&window, Some(reply.language), CAREFUL_BEAMS, true)
                        .await?;
                    let careful_words = words::timed(&window, &careful.generated, vocabulary);
                    if matches!(
                        quality::judge(&window, &careful.generated, &careful_words),
                        Verdict::Sound | Verdict::Unsure
                    ) {
                        words = careful_words;
                    }
                    quality::drop_echoes(&mut words);
                }
            }
            Ok(words)
        })
    }

    /// Cuts the window in the pauses nearest these frames, and decodes each part on its own.
    async fn in_parts(
        &self,
        window: &Window,
        near: &[usize],
        depth: usize,
    ) -> Result<Vec<TimedWord>> {
        let (length, mut edges) = (window.frame_count(), vec![0]);
        let reach = if near.len() == 1 {
            length / 4
        } else {
            SHORTEST_PART
        };
        for &ideal in near {
            let earliest =
                (edges[edges.len() - 1] + SHORTEST_PART).max(ideal.saturating_sub(reach));
            let allowed = earliest..(ideal + reach).min(length - SHORTEST_PART);
            if allowed.contains(&ideal) {
                edges.push(window.best_cut(allowed, ideal));
            }
        }
        if edges.len() == 1 {
            edges.push(window.best_cut(length / 3..length * 2 / 3, length / 2));
        }
        edges.push(length);
        let parts = edges
            .windows(2)
            .map(|edge| Arc::new(window.part(edge[0]..edge[1])));
        let parts: Vec<Arc<Window>> = parts.filter(|part| part.speech_frames() > 0).collect();
        let decoded = parts.into_iter().map(|part| async move {
            let reply = self.attempt(&part, self.language, 1, true).await?;
            self.settle(part, reply, depth + 1).await
        });
        Ok(try_join_all(decoded).await?.into_iter().flatten().collect())
    }
}
