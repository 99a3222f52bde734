//! The parts of a window that Parakeet has skipped, or has not understood.

use crate::words::{ScoredWord, score};
use std::ops::Range;
use video_mcp_core::text;
use video_mcp_speech::Window;
use video_mcp_speech::audio::frames_in;

/// More speech than this without a word has been skipped.
const MAX_WORDLESS_FRAMES: usize = frames_in(1000);
/// Clear speech in a language that the model knows scores far above this.
const WEAK_LOG_PROBABILITY: f32 = -0.15;
/// Less speech than this says little of its language.
const MIN_WEAK_FRAMES: usize = frames_in(1200);

#[derive(Clone, Debug, PartialEq)]
pub struct Passage {
    pub frames: Range<usize>,
    /// The words that it has.
    pub words: Range<usize>,
}

/// The stretches between words that hold speech.
pub fn skipped(window: &Window, words: &[ScoredWord]) -> Vec<Passage> {
    let gap = |next: usize| {
        let previous = next.checked_sub(1).map(|at| words[at].word.end);
        let start = previous.map_or(0, |end| window.frames_before(end));
        let end = words
            .get(next)
            .map(|next| window.frames_before(next.word.start));
        Passage {
            frames: start..end.unwrap_or(window.frame_count()),
            words: next..next,
        }
    };
    let has_speech =
        |gap: &Passage| window.speech_in(gap.frames.clone()).count() > MAX_WORDLESS_FRAMES;
    (0..=words.len()).map(gap).filter(has_speech).collect()
}

/// The runs of phrases that score badly or lack words.
pub fn weak(window: &Window, words: &[ScoredWord]) -> Vec<Passage> {
    let skipped = skipped(window, words);
    let is_weak = |phrase: &Passage| {
        let overlaps = |gap: &Passage| {
            let shared =
                gap.frames.start.max(phrase.frames.start)..gap.frames.end.min(phrase.frames.end);
            window.speech_in(shared).count() > MAX_WORDLESS_FRAMES / 2
        };
        phrase.words.is_empty()
            || score(&words[phrase.words.clone()]) < WEAK_LOG_PROBABILITY
            || skipped.iter().any(overlaps)
    };
    let phrases = phrases(window, words);
    let runs = phrases.chunk_by(|one, next| is_weak(one) == is_weak(next));
    let joined = runs.filter(|run| is_weak(&run[0])).map(|run| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        Passage {
            frames: first.frames.start..last.frames.end,
            words: first.words.start..last.words.end,
        }
    });
    let is_long =
        |passage: &Passage| window.speech_in(passage.frames.clone()).count() >= MIN_WEAK_FRAMES;
    joined.filter(is_long).collect()
}

/// The whole window, cut in the middle of each pause, and at punctuation where there is none.
fn phrases(window: &Window, words: &[ScoredWord]) -> Vec<Passage> {
    let bursts = window.bursts(0..window.frame_count());
    let pauses = bursts
        .windows(2)
        .map(|pair| pair[0].end.midpoint(pair[1].start));
    let mut edges: Vec<usize> = pauses.chain([0, window.frame_count()]).collect();
    for pair in words
        .windows(2)
        .filter(|pair| pair[0].word.text.ends_with(text::is_break))
    {
        let [end, start] =
            [pair[0].word.end, pair[1].word.start].map(|time| window.frames_before(time));
        if !edges.iter().any(|edge| (end..=start).contains(edge)) {
            edges.push(end.midpoint(start));
        }
    }
    edges.sort_unstable();
    let words_before =
        |frame: usize| words.partition_point(|one| window.frames_before(one.word.start) < frame);
    let phrase = |edge: &[usize]| Passage {
        frames: edge[0]..edge[1],
        words: words_before(edge[0])..words_before(edge[1]),
    };
    edges.windows(2).map(phrase).collect()
}
