//! Gets the bytes of a local file's captions, in a format that the parser reads.

use crate::local::LocalFile;
use crate::probe::Probe;
use crate::{Input, blocking};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Result, captions::MAX_BYTES, fail};

pub async fn embedded(file: Arc<LocalFile>, probe: &Probe, stream_index: u32) -> Result<Vec<u8>> {
    // Copied where possible, since a conversion loses speakers, and turns drawings into words.
    let output = match probe.caption_codecs.get(&stream_index).map(String::as_str) {
        Some("ass" | "ssa") => "-c copy -f ass pipe:1",
        Some("webvtt") => "-c copy -f webvtt pipe:1",
        Some("srt" | "subrip") => "-c copy -f srt pipe:1",
        _ => "-f srt pipe:1",
    };
    let (input, mut tool) = (Input::File(file), Input::ffmpeg());
    input
        .open_in(&mut tool)
        .args(["-map", &format!("0:{stream_index}")])
        .flags(output);
    let (bytes, exit) = tool
        .patience(Duration::from_secs(600))
        .output(MAX_BYTES)
        .await?;
    input.judge(&exit)?;
    if exit.log.contains("Invalid UTF-8") {
        fail!(InvalidCaptions, "The embedded captions are not UTF-8 text.");
    }
    Ok(bytes)
}

pub async fn sidecar(file: Arc<LocalFile>) -> Result<Vec<u8>> {
    if file.size > MAX_BYTES {
        fail!(
            LimitExceeded,
            "The caption file is larger than the limit of {} MiB.",
            MAX_BYTES >> 20
        );
    }
    blocking(move || file.read(0, file.size)).await
}
