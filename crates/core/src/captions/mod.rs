//! Reads caption files as a viewer would, and chooses among a video's tracks.

mod ass;
mod clock;
mod coverage;
mod cue;
mod json3;
mod markup;
mod repeats;
mod rolling;
mod speakers;
mod srt;
mod tracks;
mod ttml;

pub use coverage::{coverage, is_partial};
pub use speakers::with_written_speakers;
pub use tracks::{Kind, Location, Track, choose, is_partial_by_name, languages};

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
    let text = text
        .replace("\r\r\n", "\n")
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let cues = match text.trim_start() {
        "" => fail!(InvalidCaptions, "The captions are empty."),
        json if json.starts_with('{') => json3::parse(json)?,
        xml if ttml::is_ttml(xml) => rolling::unroll(ttml::parse(xml)?),
        _ if ass::is_ass(&text) => rolling::unroll(ass::parse(&text)?),
        _ => rolling::unroll(srt::parse(&text)?),
    };
    let segments = speakers::segments(repeats::merge(cues));
    if segments.is_empty() {
        fail!(
            InvalidCaptions,
            "The captions hold no timed text. SRT, WebVTT, ASS, SBV, TTML and json3 are understood."
        );
    }
    Ok(segments)
}
