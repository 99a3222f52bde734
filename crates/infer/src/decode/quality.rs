//! Signs that a window was decoded wrongly.

use super::words::TimedWord;
use crate::audio::Window;
use crate::backend::Generated;
use flate2::{Compression, write::ZlibEncoder};
use std::io::Write;
use std::ops::Range;

/// The decoder stops here whether or not the speech does.
const TOKEN_LIMIT: usize = 220;
const MOST_COMPRESSIBLE: f32 = 2.4;
const UNSURE_BELOW: f32 = -0.7;
/// More frames of speech than any one word takes, which is 2 s.
const LONGEST_WORD: usize = 62;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Sound,
    NoSpeech,
    /// It repeats itself, or ran out of tokens.
    Loops,
    /// These frames hold speech that no word accounts for.
    Skips(Range<usize>),
    Unsure,
}

pub fn judge(window: &Window, generated: &Generated, words: &[TimedWord]) -> Verdict {
    if generated.no_speech_probability > 0.6 && generated.mean_log_probability < -1.0 {
        Verdict::NoSpeech
    } else if generated.tokens.len() >= TOKEN_LIMIT
        || words
            .iter()
            .any(|word| word.decoding.compression_ratio > MOST_COMPRESSIBLE)
    {
        Verdict::Loops
    } else if let Some(gap) = skipped(window, words) {
        Verdict::Skips(gap)
    } else if generated.mean_log_probability < UNSURE_BELOW {
        Verdict::Unsure
    } else {
        Verdict::Sound
    }
}

pub fn compression_ratio(text: &[u8]) -> f32 {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    let compressed = encoder.write_all(text).and_then(|()| encoder.finish());
    compressed.map_or(0.0, |bytes| text.len() as f32 / bytes.len() as f32)
}

/// Alignment must place every frame, so skipped speech shows as one overlong word, or as a head or
/// tail that has no words.
fn skipped(window: &Window, words: &[TimedWord]) -> Option<Range<usize>> {
    let head = 0..words.first().map_or(0, |word| word.frames.start);
    let tail = words.last().map_or(0, |word| word.frames.end)..window.frame_count();
    let excess = |frames: Range<usize>, allowed: usize| {
        (
            window
                .speech_in(frames.clone())
                .count()
                .saturating_sub(allowed),
            frames,
        )
    };
    let inside = words
        .iter()
        .map(|word| excess(word.frames.clone(), LONGEST_WORD));
    let all = inside.chain([
        excess(head, LONGEST_WORD / 2),
        excess(tail, LONGEST_WORD / 2),
    ]);
    all.filter(|(excess, _)| *excess > 0)
        .max_by_key(|(excess, _)| *excess)
        .map(|(_, frames)| frames)
}

/// Removes repeats of a phrase that take less time than saying it would. Real repeats stay.
pub fn drop_echoes(words: &mut Vec<TimedWord>) {
    const LONGEST_PHRASE: usize = 24;
    const FASTEST_FRAMES_PER_WORD: usize = 3;
    let letters = |word: &TimedWord| {
        word.text
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let mut kept: Vec<(String, TimedWord)> = Vec::new();
    for word in words.drain(..) {
        kept.push((letters(&word), word));
        let echo = (1..=LONGEST_PHRASE.min(kept.len() / 2)).find(|&length| {
            let (said, again) = kept[kept.len() - 2 * length..].split_at(length);
            let rushed = again
                .iter()
                .filter(|(_, word)| word.frames.len() < FASTEST_FRAMES_PER_WORD)
                .count();
            rushed * 3 >= length * 2 && said.iter().zip(again).all(|(one, other)| one.0 == other.0)
        });
        kept.truncate(kept.len() - echo.unwrap_or(0));
    }
    words.extend(kept.into_iter().map(|(_, word)| word));
}
