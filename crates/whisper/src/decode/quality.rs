//! Signs that a window was decoded wrongly.

use super::words::AlignedWord;
use crate::engine::{Generated, MAX_TEXT_TOKENS};
use std::collections::HashSet;
use std::ops::Range;
use video_mcp_core::text;
use video_mcp_core::transcript::Task;
use video_mcp_speech::audio::frames_in;
use video_mcp_speech::{MIN_SUNG_WORDS, Window};

/// A text this near the decoder's limit is taken to have been cut off by it.
const CUT_OFF_TOKENS: usize = MAX_TEXT_TOKENS - 4;
/// Text that compresses better than this repeats itself.
const MAX_COMPRESSION_RATIO: f32 = 2.4;
/// A window is silent if the model says so, and also scores its own text badly.
const NO_SPEECH_PROBABILITY: f32 = 0.6;
const NO_SPEECH_LOG_PROBABILITY: f32 = -1.0;
const UNSURE_LOG_PROBABILITY: f32 = -0.7;
/// The detector takes the first note of some music for this much speech.
const MAX_BLIP_FRAMES: usize = frames_in(640);
const STRAINED_LOG_PROBABILITY: f32 = -0.44;
const CLEAR_LOG_PROBABILITY: f32 = -0.4;
const CLEAR_NO_SPEECH_PROBABILITY: f32 = 0.15;
/// No one word takes more speech than this.
const MAX_WORD_FRAMES: usize = frames_in(2000);
const MAX_REPEATED_WORD_FRAMES: usize = frames_in(1100);
/// For each token of a number or an address, which is one word only in writing.
const SPELT_TOKEN_FRAMES: usize = frames_in(550);
/// The most speech that may come before the first word, or after the last.
const MAX_EDGE_FRAMES: usize = frames_in(1000);
/// Nobody says a word faster than this.
const MIN_WORD_FRAMES: usize = frames_in(96);
const MAX_ECHO_WORDS: usize = 24;
/// A translation has its own order and length, so only this much speech without words is a loss.
const MAX_UNTRANSLATED_FRAMES: usize = frames_in(8000);
/// Over music alone Whisper loops, or scores its words badly.
const SUNG_NO_SPEECH_PROBABILITY: f32 = 0.65;
const SUNG_LOG_PROBABILITY: f32 = -1.0;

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
pub fn judge(window: &Window, generated: &Generated, words: &[AlignedWord], task: Task) -> Quality {
    if is_invented(window, generated) {
        Quality::NoSpeech
    } else if loops(generated, words) {
        Quality::Loops
    } else if let Some(gap) = skipped_speech(window, words, task) {
        Quality::Skips(gap)
    } else if generated.mean_log_probability < UNSURE_LOG_PROBABILITY {
        Quality::Unsure
    } else {
        Quality::Good
    }
}

fn is_invented(window: &Window, generated: &Generated) -> bool {
    let is_blip = window.speech_frames() < MAX_BLIP_FRAMES;
    let least_score = if is_blip {
        UNSURE_LOG_PROBABILITY
    } else {
        NO_SPEECH_LOG_PROBABILITY
    };
    generated.no_speech_probability > NO_SPEECH_PROBABILITY
        && generated.mean_log_probability < least_score
}

fn loops(generated: &Generated, words: &[AlignedWord]) -> bool {
    let mut scores = words.iter().flat_map(|aligned| &aligned.word.decoding);
    generated.tokens.len() >= CUT_OFF_TOKENS
        || scores.any(|scores| scores.compression_ratio > MAX_COMPRESSION_RATIO)
}

pub fn may_be_sung(generated: &Generated) -> bool {
    generated.no_speech_probability < SUNG_NO_SPEECH_PROBABILITY
}

/// Whether to believe words from sound in which the detector found no speech. A chorus may repeat
/// itself, but it comes to an end.
pub fn is_sung(generated: &Generated, words: &[AlignedWord]) -> bool {
    let spelt = words
        .iter()
        .map(|aligned| text::letters(&aligned.word.text));
    let different: HashSet<String> = spelt
        .filter(|word| word.contains(char::is_alphabetic))
        .collect();
    different.len() >= MIN_SUNG_WORDS
        && generated.tokens.len() < CUT_OFF_TOKENS
        && may_be_sung(generated)
        && generated.mean_log_probability > SUNG_LOG_PROBABILITY
}

/// Whether the model has no doubt of the words that it did write.
pub fn is_clear(generated: &Generated) -> bool {
    generated.mean_log_probability > CLEAR_LOG_PROBABILITY
        && generated.no_speech_probability < CLEAR_NO_SPEECH_PROBABILITY
}

/// Whether the model struggled more than it does with clear speech in the right language.
pub fn is_strained(generated: &Generated) -> bool {
    generated.mean_log_probability < STRAINED_LOG_PROBABILITY
}

/// Alignment must place every frame, so skipped speech shows as overlong words, or as a head or a
/// tail that has no words. Returns the worst such stretch.
fn skipped_speech(window: &Window, words: &[AlignedWord], task: Task) -> Option<Range<usize>> {
    let head = 0..words.first().map_or(0, |word| word.frames.start);
    let tail = words.last().map_or(0, |word| word.frames.end)..window.frame_count();
    // Whisper likes to leave out a repeat, and that can be a short line.
    let most_for_word = if repeats_a_phrase(words) {
        MAX_REPEATED_WORD_FRAMES
    } else {
        MAX_WORD_FRAMES
    };
    let spans = words.iter().map(|word| {
        (
            word.frames.clone(),
            most_for_word.max(frames_to_spell(word)),
        )
    });
    let spans = [(head, MAX_EDGE_FRAMES)]
        .into_iter()
        .chain(spans)
        .chain([(tail, MAX_EDGE_FRAMES)]);
    let with_excess = |(frames, allowed): (Range<usize>, usize)| {
        let allowed = if task == Task::Translate {
            MAX_UNTRANSLATED_FRAMES
        } else {
            allowed
        };
        (
            window
                .speech_in(frames.clone())
                .count()
                .saturating_sub(allowed),
            frames,
        )
    };
    let spans: Vec<(usize, Range<usize>)> = spans.map(with_excess).collect();
    // Neighbouring words can share what was skipped.
    let runs = spans
        .chunk_by(|one, next| one.0 > 0 && next.0 > 0)
        .filter(|run| run[0].0 > 0);
    let worst = runs.max_by_key(|run| run.iter().map(|(excess, _)| excess).sum::<usize>())?;
    Some(worst[0].1.start..worst[worst.len() - 1].1.end)
}

/// Zero for an ordinary word.
fn frames_to_spell(aligned: &AlignedWord) -> usize {
    let core = aligned
        .word
        .text
        .trim_matches(|c: char| !c.is_alphanumeric());
    let is_spelt = core.contains(|c: char| c.is_ascii_digit() || matches!(c, '.' | '@' | '/'));
    usize::from(is_spelt) * aligned.log_probabilities.len() * SPELT_TOKEN_FRAMES
}

/// Whether some words come again straight away.
pub fn repeats_a_phrase(words: &[AlignedWord]) -> bool {
    let spelt: Vec<String> = words
        .iter()
        .map(|aligned| text::letters(&aligned.word.text))
        .collect();
    (2..=MAX_ECHO_WORDS).any(|length| {
        spelt
            .windows(2 * length)
            .any(|both| both[..length] == both[length..])
    })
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
        let letters = text::letters(&aligned.word.text);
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
