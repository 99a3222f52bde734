//! Groups tokens into whole words, and puts each on the source's clock.

use crate::batch::Decoded;
use crate::engine::{Generated, STEP_MILLIS};
use crate::model::{Token, Vocabulary};
use std::ops::Range;
use video_mcp_core::transcript::Decoding;
use video_mcp_core::{Millis, text};
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::{TimedWord, Window, compression_ratio};

/// A word, and the part of its window that the alignment gave it.
#[derive(Clone)]
pub struct AlignedWord {
    pub word: TimedWord,
    /// The window's frames from this word's first token to the next word's.
    pub frames: Range<usize>,
    pub language: Token,
    /// One for each of its tokens.
    pub log_probabilities: Vec<f32>,
}

/// The decoded words, with times that never overlap. The window must not be empty.
pub fn aligned(window: &Window, decoded: &Decoded, vocabulary: &Vocabulary) -> Vec<AlignedWord> {
    let generated = &decoded.generated;
    let Generated { tokens, steps, .. } = generated;
    let pieces: Vec<Vec<u8>> = tokens.iter().map(|&id| vocabulary.bytes(id)).collect();
    let frame_of = |token: usize| {
        let step = steps.get(token).or(steps.last()).copied().unwrap_or(0);
        frames_in((step * STEP_MILLIS) as u64).min(window.frame_count() - 1)
    };
    let compression_ratio = compression_ratio(&pieces.concat());

    let mut words = Vec::new();
    let mut previous_end = Millis::ZERO;
    for group in group_into_words(&pieces) {
        let first_frame = frame_of(group.tokens.start);
        // Trailing punctuation soaks up the pause after a word.
        let is_sounded = |&token: &usize| !is_punctuation(&pieces[token]);
        let last_sounded = group.tokens.clone().rfind(is_sounded);
        let sounded_end = frame_of(last_sounded.map_or(group.tokens.end, |last| last + 1));
        let spoken = first_frame..sounded_end.max(first_frame + 1);
        let Range { start, end } = window.time_of_word(spoken, previous_end);
        previous_end = end;
        let decoding = Decoding {
            tokens: tokens[group.tokens.clone()].to_vec(),
            avg_logprob: generated.mean_log_probability,
            compression_ratio,
            no_speech_prob: generated.no_speech_probability,
        };
        words.push(AlignedWord {
            word: TimedWord {
                text: group.text,
                start,
                end,
                doubtful: false,
                decoding: Some(decoding),
            },
            frames: first_frame..frame_of(group.tokens.end),
            language: decoded.language,
            log_probabilities: generated.log_probabilities[group.tokens].to_vec(),
        });
    }
    words
}

pub fn doubt(words: &mut [AlignedWord], is_doubtful: bool) {
    for aligned in words {
        aligned.word.doubtful = is_doubtful;
    }
}

fn is_punctuation(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|piece| !piece.contains(char::is_alphanumeric))
}

/// The tokens that make one word.
struct TokenGroup {
    text: String,
    tokens: Range<usize>,
}

/// `pieces` holds each token's bytes. A character that is split over tokens stays whole.
fn group_into_words(pieces: &[Vec<u8>]) -> Vec<TokenGroup> {
    let mut words: Vec<TokenGroup> = Vec::new();
    let mut pending = Vec::new();
    let mut first = 0;
    for (index, piece) in pieces.iter().enumerate() {
        let end = index + 1;
        pending.extend_from_slice(piece);
        if ends_inside_character(&pending) && end < pieces.len() {
            continue;
        }
        let text: String = pending.utf8_chunks().map(|chunk| chunk.valid()).collect();
        match words.last_mut() {
            Some(word) if continues(&word.text, &text) => {
                word.text.push_str(&text);
                word.tokens.end = end;
            }
            _ => words.push(TokenGroup {
                text,
                tokens: first..end,
            }),
        }
        pending.clear();
        first = end;
    }
    words.retain(|word| !word.text.trim().is_empty());
    words
}

fn ends_inside_character(bytes: &[u8]) -> bool {
    bytes.utf8_chunks().last().is_some_and(|chunk| {
        str::from_utf8(chunk.invalid()).is_err_and(|cause| cause.error_len().is_none())
    })
}

/// Whether `piece` belongs to `word`. In a script without spaces, each piece with a letter is a
/// word.
fn continues(word: &str, piece: &str) -> bool {
    let is_unspaced = word.ends_with(text::is_unspaced) || piece.starts_with(text::is_unspaced);
    let starts_word =
        piece.starts_with(' ') || (is_unspaced && piece.starts_with(char::is_alphanumeric));
    word.trim().is_empty() || !starts_word
}
