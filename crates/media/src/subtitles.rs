//! Gets the bytes of a local file's captions, in a format that the parser reads.

use crate::local::LocalFile;
use crate::{Input, blocking};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Result, captions::MAX_BYTES, fail};

pub async fn embedded(file: Arc<LocalFile>, stream_index: u32) -> Result<Vec<u8>> {
    let (input, mut tool) = (Input::File(file), Input::ffmpeg());
    input
        .open_in(&mut tool)
        .args(["-map", &format!("0:{stream_index}")])
        .flags("-f srt pipe:1");
    let (srt, exit) = tool
        .patience(Duration::from_secs(600))
        .output(MAX_BYTES)
        .await?;
    input.judge(&exit)?;
    Ok(srt)
}

pub async fn sidecar(file: Arc<LocalFile>) -> Result<Vec<u8>> {
    if file.size > MAX_BYTES {
        fail!(
            LimitExceeded,
            "The caption file is larger than the limit of {} MiB.",
            MAX_BYTES >> 20
        );
    }
    let extension = file.path.extension().unwrap_or_default();
    if extension.eq_ignore_ascii_case("ass") || extension.eq_ignore_ascii_case("ssa") {
        return embedded(file, 0).await;
    }
    blocking(move || file.read(0, file.size)).await
}
