//! What any model's output is judged by.

use flate2::{Compression, write::ZlibEncoder};
use std::io::Write;
use video_mcp_core::{Error, error};

/// Over music alone, a model may invent fewer words than this.
pub const MIN_SUNG_WORDS: usize = 5;

/// How many times smaller zlib makes the text.
pub fn compression_ratio(text: &[u8]) -> f32 {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    let compressed = encoder.write_all(text).and_then(|()| encoder.finish());
    compressed.map_or(0.0, |bytes| text.len() as f32 / bytes.len() as f32)
}

/// Arithmetic that has gone wrong would otherwise pass for words, or for silence.
pub fn not_numbers() -> Error {
    error!(
        InferenceFailed,
        "The model's scores are not numbers. The operator can run `video-mcp doctor`."
    )
}
