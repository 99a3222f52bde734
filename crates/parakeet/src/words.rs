//! Groups tokens into words, and puts each on the source's clock.

use crate::engine::{Emission, STEP_MILLIS};
use std::ops::Range;
use video_mcp_core::Millis;
use video_mcp_core::transcript::Decoding;
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::{TimedWord, Window, compression_ratio};

/// Words that score worse than this are doubtful. In music, or in what was skipped, they are invented.
const POOR_LOG_PROBABILITY: f32 = -0.5;

#[derive(Clone, Debug)]
pub struct ScoredWord {
    pub word: TimedWord,
    /// One for each token with a letter. The model doubts its punctuation even in clear speech.
    pub log_probabilities: Vec<f32>,
}

/// The mean log probability of the words' tokens. It is zero if there are none.
pub fn score(words: &[ScoredWord]) -> f32 {
    let all = || words.iter().flat_map(|word| &word.log_probabilities);
    all().sum::<f32>() / all().count().max(1) as f32
}

pub fn is_poor(words: &[ScoredWord]) -> bool {
    score(words) < POOR_LOG_PROBABILITY
}

pub fn doubt_if_poor(words: &mut [ScoredWord]) {
    let is_poor = is_poor(words);
    words
        .iter_mut()
        .for_each(|scored| scored.word.doubtful = is_poor);
}

pub fn text_of(words: &[ScoredWord]) -> String {
    words
        .iter()
        .map(|scored| scored.word.text.as_str())
        .collect()
}

/// The words, with times that never overlap. The window must not be empty.
pub fn timed(window: &Window, emissions: &[Emission], pieces: &[String]) -> Vec<ScoredWord> {
    let piece = |emission: &Emission| pieces[emission.token].as_str();
    let text: String = emissions.iter().map(piece).collect();
    let scores = Decoding {
        avg_logprob: emissions.iter().map(|one| one.log_probability).sum::<f32>()
            / emissions.len() as f32,
        compression_ratio: compression_ratio(text.as_bytes()),
        ..Decoding::default()
    };
    let mut previous_end = Millis::ZERO;
    let word = |tokens: &[Emission]| {
        let text: String = tokens.iter().map(piece).collect();
        let is_sounded = |token: &&Emission| piece(token).contains(char::is_alphanumeric);
        let last = tokens.iter().rfind(is_sounded).unwrap_or(&tokens[0]);
        let frames = frames_of(window, tokens[0].step..last.step + last.duration.max(1));
        let Range { start, end } = window.time_of_word(frames, previous_end);
        previous_end = end;
        let decoding = Decoding {
            tokens: tokens.iter().map(|one| one.token).collect(),
            ..scores.clone()
        };
        ScoredWord {
            log_probabilities: tokens
                .iter()
                .filter(is_sounded)
                .map(|one| one.log_probability)
                .collect(),
            word: TimedWord {
                text: format!(" {}", text.trim()),
                start,
                end,
                doubtful: false,
                decoding: Some(decoding),
            },
        }
    };
    let words = emissions.chunk_by(|_, next| !piece(next).starts_with(' '));
    words
        .map(word)
        .filter(|scored| !scored.word.text.trim().is_empty())
        .collect()
}

fn frames_of(window: &Window, steps: Range<usize>) -> Range<usize> {
    let frame = |step: usize| frames_in((step * STEP_MILLIS) as u64);
    let start = frame(steps.start).min(window.frame_count() - 1);
    start..frame(steps.end).clamp(start + 1, window.frame_count())
}
