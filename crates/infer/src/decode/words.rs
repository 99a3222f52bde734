//! Groups tokens into whole words, and puts each on the source's clock.

use crate::audio::{FRAME_MILLIS, Window};
use crate::backend::Generated;
use crate::models::Vocabulary;
use std::ops::Range;
use video_mcp_core::transcript::Decoding;
use video_mcp_core::{Millis, text};

const STEP_MILLIS: usize = 20;
/// A word holds no silence of this many frames.
const PAUSE_FRAMES: usize = 8;

#[derive(Clone, Debug)]
pub struct TimedWord {
    /// With the space before it, if it has one.
    pub text: String,
    pub start: Millis,
    pub end: Millis,
    /// The window's frames from this word's first token to the next word's.
    pub frames: Range<usize>,
    pub decoding: Decoding,
}

pub fn timed(window: &Window, generated: &Generated, vocabulary: &Vocabulary) -> Vec<TimedWord> {
    let pieces: Vec<Vec<u8>> = generated
        .tokens
        .iter()
        .map(|&token| vocabulary.bytes(token))
        .collect();
    let last_frame = window.frame_count() - 1;
    let frame = |token: usize| {
        let step = generated
            .steps
            .get(token)
            .or(generated.steps.last())
            .copied()
            .unwrap_or(0);
        (step * STEP_MILLIS / FRAME_MILLIS as usize).min(last_frame)
    };
    let scores = Decoding {
        tokens: Vec::new(),
        avg_logprob: generated.mean_log_probability,
        compression_ratio: super::quality::compression_ratio(&pieces.concat()),
        no_speech_prob: generated.no_speech_probability,
    };
    let mut words: Vec<TimedWord> = Vec::new();
    for (text, tokens) in group(&pieces) {
        // Trailing punctuation soaks up the pause after a word.
        let sounded = tokens
            .clone()
            .rfind(|&token| !is_punctuation(&pieces[token]))
            .map_or(tokens.end, |last| last + 1);
        let spoken = main_burst(
            window,
            frame(tokens.start)..frame(sounded).max(frame(tokens.start) + 1),
        );
        let start = window
            .time_of(spoken.start)
            .max(words.last().map_or(Millis::ZERO, |previous| previous.end));
        let end = (window.time_of(spoken.end - 1) + Millis(FRAME_MILLIS)).max(start);
        let decoding = Decoding {
            tokens: generated.tokens[tokens.clone()].to_vec(),
            ..scores.clone()
        };
        words.push(TimedWord {
            text,
            start,
            end,
            frames: frame(tokens.start)..frame(tokens.end),
            decoding,
        });
    }
    words
}

/// The longest unbroken stretch of speech in `frames`, since alignment lends a pause, and a little of
/// what lies across it, to a neighbouring word.
fn main_burst(window: &Window, frames: Range<usize>) -> Range<usize> {
    let speech: Vec<usize> = window.speech_in(frames.clone()).collect();
    let bursts = speech.chunk_by(|one, next| next - one <= PAUSE_FRAMES);
    if let Some(burst) = bursts.max_by_key(|burst| burst.len()) {
        return burst[0]..burst[burst.len() - 1] + 1;
    }
    let before = window.speech_in(0..frames.start).next_back();
    let after = window.speech_in(frames.end..window.frame_count()).next();
    let distance = |frame: &usize| frame.abs_diff(frames.start).min(frame.abs_diff(frames.end));
    let nearest = after
        .into_iter()
        .chain(before)
        .min_by_key(distance)
        .unwrap_or(frames.start);
    nearest..nearest + 1
}

fn is_punctuation(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|piece| !piece.contains(char::is_alphanumeric))
}

/// Each word's text and tokens. A character that is split over tokens stays whole.
fn group(pieces: &[Vec<u8>]) -> Vec<(String, Range<usize>)> {
    let mut words: Vec<(String, Range<usize>)> = Vec::new();
    let (mut bytes, mut first) = (Vec::new(), 0);
    for (index, piece) in pieces.iter().enumerate() {
        bytes.extend_from_slice(piece);
        let unfinished = bytes.utf8_chunks().last().is_some_and(|chunk| {
            str::from_utf8(chunk.invalid()).is_err_and(|cause| cause.error_len().is_none())
        });
        if unfinished && index + 1 < pieces.len() {
            continue;
        }
        let piece: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
        let continues = |(word, _): &&mut (String, Range<usize>)| {
            let unspaced =
                word.ends_with(text::is_unspaced) || piece.starts_with(text::is_unspaced);
            word.trim().is_empty()
                || !(piece.starts_with(' ')
                    || (unspaced && piece.starts_with(char::is_alphanumeric)))
        };
        match words.last_mut().filter(continues) {
            Some((word, tokens)) => {
                word.push_str(&piece);
                tokens.end = index + 1;
            }
            None => words.push((piece, first..index + 1)),
        }
        (bytes, first) = (Vec::new(), index + 1);
    }
    words.retain(|(word, _)| !word.trim().is_empty());
    words
}
