//! Reads SRT, WebVTT and YouTube's json3, and chooses among a video's tracks.

mod cue_text;
mod json3;
mod rolling;
mod tracks;

pub use tracks::{Kind, Location, Track, choose, languages};

use crate::{Result, fail, transcript::Segment};

pub const MAX_BYTES: u64 = 32 << 20;

/// The words of a caption file, each once, in order. The content tells the format.
pub fn parse(bytes: &[u8]) -> Result<Vec<Segment>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        fail!(
            InvalidCaptions,
            "The captions are not UTF-8 text. Save the file as UTF-8."
        );
    }
    let mut segments = match text.trim_start().chars().next() {
        None => fail!(InvalidCaptions, "The captions are empty."),
        Some('{') => json3::parse(&text)?,
        Some(_) => rolling::unroll(cue_text::parse(&text)?),
    };
    segments.retain(|segment| !segment.text.is_empty());
    if segments.is_empty() {
        fail!(
            InvalidCaptions,
            "The captions hold no timed text. SRT, WebVTT and json3 are understood."
        );
    }
    segments.sort_by_key(|segment| segment.start);
    Ok(segments)
}
