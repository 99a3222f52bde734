//! Runs voice detection, windowing and the mel on 16 kHz stereo floats from stdin, with no model.
//! `bench/front_end.py` times it.

use futures::{TryStreamExt, stream};
use tokio::io::AsyncReadExt;
use video_mcp_core::{Error, Millis, Result};
use video_mcp_whisper::mel::Mel;

#[tokio::main]
async fn main() -> Result<()> {
    let blocks = stream::try_unfold(tokio::io::stdin(), async |mut input| {
        let mut bytes = Vec::new();
        (&mut input).take(256_000).read_to_end(&mut bytes).await?;
        let samples: Vec<f32> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f32::from_le_bytes(bytes))
            .collect();
        Ok((!samples.is_empty()).then_some((samples, input)))
    });
    let mels = video_mcp_speech::windows(blocks, 2, Millis::ZERO).map_ok(async |window| {
        tokio::task::spawn_blocking(move || {
            Mel::new(window.samples(), window.gain(), 128).filled_frames
        })
        .await
        .map_err(Error::internal)
    });
    println!(
        "{}",
        mels.try_buffered(8).try_collect::<Vec<_>>().await?.len()
    );
    Ok(())
}
