//! One ffmpeg, which decodes a range of the sound to 16 kHz samples on the video's clock.

use super::{BLOCK_SAMPLES, SAMPLES_PER_MILLI};
use crate::Input;
use crate::local::LocalFile;
use crate::probe::{AudioStream, Probe};
use crate::process::Child;
use std::time::Duration;
use video_mcp_core::{Millis, Result, TimeRange, fail};

/// A whole track may end this much before the duration that its container states.
const END_TOLERANCE: Millis = Millis(1500);

pub struct Decoder {
    child: Child,
    input: Input,
    channels: usize,
    start: Millis,
    samples_read: usize,
    /// Where the sound should end, if nothing is missing.
    expected_end: Millis,
    reads_to_end: bool,
}

impl Decoder {
    pub fn open(
        input: &Input,
        probe: &Probe,
        stream: &AudioStream,
        channels: usize,
        range: TimeRange,
    ) -> Result<Self> {
        let mut tool = Input::ffmpeg();
        // The first option keeps holes in a transport stream's clock.
        tool.flags("-dts_delta_threshold 3600 -threads 1")
            .patience(Duration::from_secs(600));
        if range.start() > Millis::ZERO {
            tool.args(["-ss", &range.start().seconds().to_string()]);
        }
        if range.end() < Millis::END {
            tool.args(["-t", &range.length().seconds().to_string()]);
        }
        input.open_in(&mut tool).args([
            "-map",
            &format!("0:{}", stream.index),
            "-ac",
            &channels.to_string(),
        ]);
        // Fills a late start and holes with silence, so that a sample's index is its time.
        tool.flags("-filter_threads 1 -af aresample=16000:async=1:first_pts=0")
            .flags("-flush_packets 0 -f f32le pipe:1");
        if let Some(video) = probe
            .video
            .as_ref()
            .filter(|_| probe.container.starts_with("mpeg"))
        {
            // Otherwise ffmpeg would start the clock of such a file at its first sound.
            tool.args(["-map", &format!("0:{}", video.index)])
                .flags("-c copy -f null -");
        }
        Ok(Self {
            child: tool.spawn()?,
            input: input.clone(),
            channels,
            start: range.start(),
            samples_read: 0,
            expected_end: range.end().min(probe.duration),
            reads_to_end: range.end() >= probe.duration,
        })
    }

    /// Two seconds of interleaved samples, less at the end, then `None`. A failed download or a
    /// killed ffmpeg is an error here, and never an early end.
    pub async fn next(&mut self) -> Result<Option<Vec<f32>>> {
        let bytes = self.child.read(BLOCK_SAMPLES * self.channels * 4).await?;
        // At every block, since ffmpeg can skip what it failed to get, and fill the hole with
        // silence.
        self.input.verify()?;
        let sample = |bytes: &[u8; 4]| {
            Some(f32::from_le_bytes(*bytes))
                .filter(|sample| sample.is_finite())
                .unwrap_or(0.0)
        };
        let samples: Vec<f32> = bytes.as_chunks::<4>().0.iter().map(sample).collect();
        self.samples_read += samples.len() / self.channels;
        Ok(Some(samples).filter(|samples| !samples.is_empty()))
    }

    /// Returns whether the sound broke off.
    pub async fn finish(self) -> Result<bool> {
        let position = self.start + Millis((self.samples_read / SAMPLES_PER_MILLI) as u64);
        let exit = self.child.finish().await?;
        if self.samples_read == 0 {
            self.input.judge(&exit)?;
            // A range may lie after the end of the sound. The whole of a track cannot.
            if self.start == Millis::ZERO && self.reads_to_end {
                fail!(
                    InvalidMedia,
                    "ffmpeg got no sound from the audio track ({}). The file may be damaged.",
                    exit.reason()
                );
            }
        }
        self.input.verify()?;
        let is_short = position + END_TOLERANCE < self.expected_end;
        let ffmpeg_saw_a_cut = exit.broke_off() && (is_short || self.reads_to_end);
        let ffmpeg_gave_up = is_short && exit.met_damage();
        let file_is_cut = match &self.input {
            Input::File(file) => self.reads_to_end && lacks_its_ending(file)?,
            Input::Remote(_) => false,
        };
        Ok(ffmpeg_saw_a_cut || ffmpeg_gave_up || file_is_cut)
    }
}

/// ffmpeg takes a cut WAV, AVI or Ogg file for a shorter whole one. Their own framing knows better.
fn lacks_its_ending(file: &LocalFile) -> Result<bool> {
    const LONGEST_OGG_PAGE: u64 = 65_307;
    /// A writer that cannot seek back leaves a size from here up.
    const UNKNOWN_SIZE: u32 = 0x7fff_0000;
    Ok(match file.read(0, 8)?[..] {
        [b'R', b'I', b'F', b'F', a, b, c, d] => {
            let size = u32::from_le_bytes([a, b, c, d]);
            size < UNKNOWN_SIZE && u64::from(size) > file.size + 1024
        }
        [b'O', b'g', b'g', b'S', ..] => {
            let tail = file.read(file.size.saturating_sub(LONGEST_OGG_PAGE), LONGEST_OGG_PAGE)?;
            let ends_stream = |header: &[u8]| header[5] & 0x04 != 0;
            !tail
                .windows(6)
                .rfind(|header| header.starts_with(b"OggS\0"))
                .is_some_and(ends_stream)
        }
        _ => false,
    })
}
