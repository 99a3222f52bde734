//! One recording's windows, and a second hearing of what the model skips in them.

use crate::batch::ParakeetRunner;
use crate::features::Features;
use crate::language::Shares;
use crate::model::ParakeetFiles;
use crate::passages::{self, Passage};
use crate::words::{self, ScoredWord, doubt_if_poor, is_poor, text_of};
use async_trait::async_trait;
use futures::future::try_join_all;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::scheduler::{JobQueue, Place};
use video_mcp_speech::{MIN_SUNG_WORDS, Options, Piece, Session, TimedWord, Window, compute};

/// A skipped passage is heard in parts no longer than this, since long ones are what gets skipped.
const MAX_RETRY_FRAMES: usize = frames_in(12_000);

pub struct ParakeetSession {
    queue: JobQueue<ParakeetRunner>,
    files: Arc<ParakeetFiles>,
    pub languages: Shares,
}

#[async_trait]
impl Session for ParakeetSession {
    async fn recognize(&self, window: Window) -> Result<Vec<TimedWord>> {
        let window = Arc::new(window);
        let mut words = self.read(&window, Place::Back).await?;
        if !window.is_music() {
            self.fill_gaps(&window, &mut words).await?;
        } else if words.len() < MIN_SUNG_WORDS || is_poor(&words) {
            words.clear();
        }
        for weak in passages::weak(&window, &words) {
            doubt_if_poor(&mut words[weak.words]);
        }
        self.languages
            .add_text(&text_of(&words), window.frame_count());
        Ok(words.into_iter().map(|scored| scored.word).collect())
    }

    fn language(&self) -> Option<String> {
        self.languages.leader()
    }

    fn windows_in_flight(&self) -> usize {
        self.queue.requests_in_flight()
    }
}

impl ParakeetSession {
    pub(crate) fn new(
        queue: JobQueue<ParakeetRunner>,
        files: Arc<ParakeetFiles>,
        options: &Options,
        resumed: &Piece,
    ) -> Self {
        let languages = Shares::new(options, resumed);
        Self {
            queue,
            files,
            languages,
        }
    }

    /// One pass of the model.
    pub async fn read(&self, window: &Arc<Window>, place: Place) -> Result<Vec<ScoredWord>> {
        window.check_length()?;
        let sound = window.clone();
        let features = compute(move || Ok(Features::new(sound.samples(), sound.gain()))).await?;
        let emissions = self.queue.submit(features, place).await?;
        Ok(words::timed(window, &emissions, &self.files.pieces))
    }

    /// Hears each passage of speech without words by itself.
    pub async fn fill_gaps(&self, window: &Window, words: &mut Vec<ScoredWord>) -> Result<()> {
        let read_part = async |part: Window| {
            let words = self.read(&Arc::new(part), Place::Front).await?;
            Result::<_>::Ok(Some(words).filter(|words| !is_poor(words)))
        };
        let read_gap = |gap: &Passage| {
            try_join_all(
                short_parts(window.part(gap.frames.clone()))
                    .into_iter()
                    .map(read_part),
            )
        };
        let gaps = passages::skipped(window, words);
        let heard = try_join_all(gaps.iter().map(read_gap)).await?;
        for (gap, parts) in gaps.into_iter().zip(heard).rev() {
            words.splice(gap.words, parts.into_iter().flatten().flatten());
        }
        Ok(())
    }
}

fn short_parts(window: Window) -> Vec<Window> {
    let length = window.frame_count();
    if length <= MAX_RETRY_FRAMES {
        return vec![window];
    }
    let cut = window.best_cut(length / 4..length * 3 / 4, length / 2);
    let halves = [0..cut, cut..length].map(|frames| window.part(frames));
    halves.into_iter().flat_map(short_parts).collect()
}
