//! What follows the first try at a window: its language is settled, and its faults are mended.

use super::flaws::{Flaw, Lapse, Omission, Stray};
use super::quality::{self, Quality};
use super::reading::Reading;
use super::session::{DecodePass, RIVAL_MARGIN, WhisperSession};
use super::vote::Tally;
use super::words::{self, AlignedWord};
use super::{language, split};
use crate::model::Token;
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all, try_join3};
use std::ops::Range;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_core::transcript::Task;
use video_mcp_speech::Window;
use video_mcp_speech::audio::frames_in;

/// How often a window may be cut into smaller ones, and how often if it is clear speech with pauses.
const MAX_SPLIT_DEPTH: usize = 2;
const MAX_DEPTH_IN_PAUSES: usize = 8;
/// Of one kind in a window. Each costs a pass of the model.
const MAX_FLAWS: usize = 2;

impl WhisperSession {
    /// Accepts a reading of a window, or mends it. `depth` counts the cuts that led to this window.
    pub(super) async fn settle(
        &self,
        window: Arc<Window>,
        mut reading: Reading,
        tally: &Tally,
        depth: usize,
    ) -> Result<Vec<AlignedWord>> {
        if self.prompting.language.is_none() {
            let probabilities = &reading.decoded.language_probabilities;
            let voted = tally.language_of(probabilities, window.speech_frames());
            let rival = voted.and_then(|voted| language::rival(probabilities, voted));
            if self.is_worth_parting(&window, &reading, tally, rival, depth) {
                let turns = split::between_turns(&window);
                let words = self
                    .read_parts(turns, DecodePass::Retry, tally, depth)
                    .await?;
                // If it is all in one language, a sound whole has more context than its parts.
                if !reading.is_whole() || words.iter().any(|word| Some(word.language) != voted) {
                    return Ok(words);
                }
            }
            reading = self
                .in_best_language(&window, reading, voted, rival)
                .await?;
        }
        self.repair(window, reading, tally, depth).await
    }

    /// The reading's words, without its faults. Its language is settled.
    async fn repair(
        &self,
        window: Arc<Window>,
        reading: Reading,
        tally: &Tally,
        depth: usize,
    ) -> Result<Vec<AlignedWord>> {
        let may_split = may_split(&window, &reading, depth);
        let in_parts = |parts| self.read_parts(parts, DecodePass::Retry, tally, depth);
        let language = reading.decoded.language;
        let is_good = reading.quality == Quality::Good;
        if !is_good {
            let (at, frames) = (window.start().seconds(), window.frame_count());
            tracing::debug!(verdict = ?reading.quality, depth, at, frames, "decoding again");
        }
        let mut words = match &reading.quality {
            Quality::Good => reading.words,
            Quality::NoSpeech => return Ok(Vec::new()),
            Quality::Loops | Quality::Skips(_) if may_split && tally.is_multilingual() => {
                return in_parts(split::between_turns(&window)).await;
            }
            Quality::Loops if may_split => return in_parts(split::in_half(&window)).await,
            Quality::Skips(gap) if may_split => {
                let is_trusted =
                    self.prompting.task == Task::Transcribe && reading.is_clear_and_plain();
                let passage = split::skipped_passage(&window, &reading.words, gap.clone());
                return match passage.filter(|_| is_trusted) {
                    Some(frames) => self.fill_in(&window, &reading, frames, tally, depth).await,
                    None => in_parts(split::around(&window, gap.clone())).await,
                };
            }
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

    /// Hears these frames by themselves, and keeps the words on either side of them.
    fn fill_in<'a>(
        &'a self,
        window: &'a Window,
        reading: &'a Reading,
        frames: Range<usize>,
        tally: &'a Tally,
        depth: usize,
    ) -> BoxFuture<'a, Result<Vec<AlignedWord>>> {
        let keep = move |side: Range<usize>| async move {
            let part = window.part(side.clone());
            if part.speech_frames() == 0 {
                return Ok(Vec::new());
            }
            let kept = reading.of_part(&part, side.start);
            self.repair(Arc::new(part), kept, tally, depth).await
        };
        let passage = vec![window.part(frames.clone())];
        let sides_and_passage = try_join3(
            keep(0..frames.start),
            self.read_parts(passage, DecodePass::Skipped, tally, depth),
            keep(frames.end..window.frame_count()),
        );
        async move {
            let parts: [_; 3] = sides_and_passage.await?.into();
            Ok(parts.into_iter().flatten().collect())
        }
        .boxed()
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
        pass: DecodePass,
        tally: &'a Tally,
        depth: usize,
    ) -> BoxFuture<'a, Result<Vec<AlignedWord>>> {
        let read = move |part: Window| async move {
            let part = Arc::new(part);
            let language = self.prompting.language;
            let reading = self.read(&part, language, pass).await?;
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
