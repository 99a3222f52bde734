//! Runs what comes before the model on one file, and prints the seconds that it took.
//! `bench/front_end.py` starts it, with a stage and the file.

use anyhow::{Result, bail};
use futures::{TryStreamExt, stream};
use std::time::Instant;
use video_mcp_core::{Millis, TimeRange, cores};
use video_mcp_media::audio::AudioReader;
use video_mcp_media::local::LocalFile;
use video_mcp_media::{Input, probe::probe};
use video_mcp_speech::compute;
use video_mcp_whisper::mel::Mel;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, stage, path] = &arguments[..] else {
        bail!("give `one-ffmpeg`, `decoding` or `all`, and a file");
    };
    let input = Input::File(LocalFile::own(path.as_ref())?);
    let probe = probe(&input).await?;
    let tracks = [&probe.audio_tracks[0]];
    let started = Instant::now();
    let reader = match stage.as_str() {
        "one-ffmpeg" => {
            AudioReader::in_parts(&input, &probe, &tracks, TimeRange::ALL, Millis::END)?
        }
        _ => AudioReader::open(&input, &probe, &tracks, TimeRange::ALL)?,
    };
    let channels = reader.channels;
    let blocks = stream::try_unfold(reader, async |mut reader| {
        Ok(reader.next().await?.map(|block| (block, reader)))
    });
    if stage == "all" {
        video_mcp_speech::windows(blocks, channels, Millis::ZERO)
            .map_ok(|window| compute(move || Ok(Mel::new(window.samples(), window.gain(), 128))))
            .try_buffered(cores())
            .try_for_each(async |_| Ok(()))
            .await?;
    } else {
        blocks.try_for_each(async |_| Ok(())).await?;
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
