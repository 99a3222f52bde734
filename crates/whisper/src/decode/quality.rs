//! Signs that a window was decoded wrongly.

use super::words::AlignedWord;
use crate::engine::{Generated, MAX_TEXT_TOKENS};
use flate2::{Compression, write::ZlibEncoder};
use std::io::Write;
use std::ops::Range;
use video_mcp_speech::Window;
use video_mcp_speech::audio::frames_in;

/// A text this near the decoder's limit is taken to have been cut off by it.
const CUT_OFF_TOKENS: usize = MAX_TEXT_TOKENS - 4;
/// Text that compresses better than this repeats itself.
const MAX_COMPRESSION_RATIO: f32 = 2.4;
/// A window is silent if the model says so, and also scores its own text badly.
const NO_SPEECH_PROBABILITY: f32 = 0.6;
const NO_SPEECH_LOG_PROBABILITY: f32 = -1.0;
const UNSURE_LOG_PROBABILITY: f32 = -0.7;
/// No one word takes more speech than this.
const MAX_WORD_FRAMES: usize = frames_in(2000);
/// The most speech that may come before the first word, or after the last.
const MAX_EDGE_FRAMES: usize = frames_in(1000);
/// Nobody says a word faster than this.
const MIN_WORD_FRAMES: usize = frames_in(96);
const MAX_ECHO_WORDS: usize = 24;

#[derive(Debug, PartialEq)]
pub enum Quality {
    Good,
    NoSpeech,
    /// It repeats itself, or ran out of tokens.
    Loops,
    /// These frames hold speech that no word accounts for.
    Skips(Range<usize>),
    /// The model scores its own text badly.
    Unsure,
}

/// Names the worst fault of `words`, which were made from `generated`.
pub fn judge(window: &Window, generated: &Generated, words: &[AlignedWord]) -> Quality {
    let is_repetitive = words
        .iter()
        .flat_map(|aligned| &aligned.word.decoding)
        .any(|scores| scores.compression_ratio > MAX_COMPRESSION_RATIO);
    if generated.no_speech_probability > NO_SPEECH_PROBABILITY
        && generated.mean_log_probability < NO_SPEECH_LOG_PROBABILITY
    {
        Quality::NoSpeech
    } else if generated.tokens.len() >= CUT_OFF_TOKENS || is_repetitive {
        Quality::Loops
    } else if let Some(gap) = skipped_speech(window, words) {
        Quality::Skips(gap)
    } else if generated.mean_log_probability < UNSURE_LOG_PROBABILITY {
        Quality::Unsure
    } else {
        Quality::Good
    }
}

/// How many times smaller zlib makes the text.
pub fn compression_ratio(text: &[u8]) -> f32 {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    let compressed = encoder.write_all(text).and_then(|()| encoder.finish());
    compressed.map_or(0.0, |bytes| text.len() as f32 / bytes.len() as f32)
}

/// Alignment must place every frame, so skipped speech shows as one overlong word, or as a head or
/// a tail that has no words. Returns the worst such stretch.
fn skipped_speech(window: &Window, words: &[AlignedWord]) -> Option<Range<usize>> {
    let head = 0..words.first().map_or(0, |word| word.frames.start);
    let tail = words.last().map_or(0, |word| word.frames.end)..window.frame_count();
    words
        .iter()
        .map(|word| (word.frames.clone(), MAX_WORD_FRAMES))
        .chain([(head, MAX_EDGE_FRAMES), (tail, MAX_EDGE_FRAMES)])
        .filter_map(|(frames, allowed)| {
            let speech = window.speech_in(frames.clone()).count();
            (speech > allowed).then(|| (frames, speech - allowed))
        })
        .max_by_key(|(_, excess)| *excess)
        .map(|(frames, _)| frames)
}

struct KeptWord {
    /// In lower case, without spaces or punctuation.
    letters: String,
    aligned: AlignedWord,
}

/// Removes repeats of a phrase that take less time than saying it would. Real repeats stay.
pub fn without_echoes(words: Vec<AlignedWord>) -> Vec<AlignedWord> {
    let mut kept: Vec<KeptWord> = Vec::new();
    for aligned in words {
        let mut letters = aligned.word.text.to_lowercase();
        letters.retain(char::is_alphanumeric);
        kept.push(KeptWord { letters, aligned });
        let mut lengths = 1..=MAX_ECHO_WORDS.min(kept.len() / 2);
        if let Some(length) = lengths.find(|&length| ends_in_echo(&kept, length)) {
            kept.truncate(kept.len() - length);
        }
    }
    kept.into_iter().map(|word| word.aligned).collect()
}

/// Whether the last `length` words repeat those before them, with two in three of them too fast.
fn ends_in_echo(words: &[KeptWord], length: usize) -> bool {
    let (said, again) = words[words.len() - 2 * length..].split_at(length);
    let too_fast = again
        .iter()
        .filter(|word| word.aligned.frames.len() < MIN_WORD_FRAMES);
    let mut pairs = said.iter().zip(again);
    too_fast.count() * 3 >= length * 2 && pairs.all(|(one, other)| one.letters == other.letters)
}
