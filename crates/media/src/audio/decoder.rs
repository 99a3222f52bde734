//! One ffmpeg, which decodes a range of one track to 16 kHz samples on the video's clock.

use super::{BLOCK_SAMPLES, SAMPLES_PER_MILLI};
use crate::Input;
use crate::local::framing;
use crate::probe::Probe;
use crate::process::{Child, printed_number};
use std::time::Duration;
use tokio::sync::mpsc;
use video_mcp_core::{Error, Millis, Result, TimeRange, fail};

/// A whole track may end this much before the duration that its container states.
const END_TOLERANCE: Millis = Millis(1500);
/// Logs the time of the first sample. ffmpeg's own way to fill a late start, `first_pts`, fills
/// again from zero wherever a broadcast changes its channels.
const LOG_FIRST_TIME: &str = "asetpts='PTS+if(N,0,0*print(T,24))'";
/// Fills holes with silence, so that a sample's index is its time.
const RESAMPLE: &str = "aresample=16000:async=1";

/// A track as ffmpeg knows it.
#[derive(Clone, Copy)]
pub struct Track {
    pub stream: u32,
    pub channels: usize,
}

pub struct Decoder {
    child: Child,
    input: Input,
    channels: usize,
    range: TimeRange,
    /// The time that ffmpeg calls zero.
    sought: Millis,
    /// Gives the time of ffmpeg's first sample. `None` once it has.
    first_time: Option<mpsc::UnboundedReceiver<f64>>,
    /// How many samples are yet to come before ffmpeg's first one. Negative if that is too early.
    lateness: i64,
    held: Vec<f32>,
    samples_read: usize,
    duration: Millis,
}

impl Decoder {
    pub fn open(input: &Input, probe: &Probe, track: Track, range: TimeRange) -> Result<Self> {
        let mut tool = Input::ffmpeg();
        // The first option keeps holes in a transport stream's clock.
        tool.flags("-dts_delta_threshold 3600 -threads 1")
            .patience(Duration::from_secs(600));
        let sought = if probe.clock_restarts {
            Millis::ZERO
        } else {
            range.start()
        };
        if sought > Millis::ZERO {
            tool.args(["-ss", &sought.seconds().to_string()]);
        }
        if range.end() < Millis::END {
            tool.args(["-t", &(range.end() - sought).seconds().to_string()]);
        }
        input
            .open_in(&mut tool)
            .args(["-map", &format!("0:{}", track.stream)]);
        let mut filters = vec![LOG_FIRST_TIME.to_owned(), RESAMPLE.to_owned()];
        if track.channels <= 2 {
            tool.args(["-ac", &track.channels.to_string()]);
        } else {
            // By number, since a conversion between layouts leaves some channels out.
            let each: String = (0..track.channels)
                .map(|at| format!("|c{at}=c{at}"))
                .collect();
            filters.push(format!("pan={}c{each}", track.channels));
        }
        tool.args(["-af", &filters.join(",")])
            .flags("-filter_threads 1 -flush_packets 0 -f f32le pipe:1");
        if let Some(video) = probe
            .video
            .as_ref()
            .filter(|_| probe.container.starts_with("mpeg"))
        {
            // Otherwise ffmpeg would start the clock of such a file at its first sound.
            tool.args(["-map", &format!("0:{}", video.index)])
                .flags("-c copy -f null -");
        }
        let (child, first_time) = tool.spawn_reporting(printed_number)?;
        Ok(Self {
            child,
            input: input.clone(),
            channels: track.channels,
            range,
            sought,
            first_time: Some(first_time),
            lateness: 0,
            held: Vec::new(),
            samples_read: 0,
            duration: probe.duration,
        })
    }

    /// Up to a block of interleaved samples, and `None` at the end. A failed download or a killed
    /// ffmpeg is an error here, and never an early end.
    pub async fn next(&mut self) -> Result<Option<Vec<f32>>> {
        while self.held.is_empty() {
            self.held = self.read().await?;
            if self.held.is_empty() {
                return Ok(None);
            }
            if let Some(first_time) = self.first_time.take() {
                self.lateness = self.lateness_by(first_time).await?;
            }
            let early =
                (self.lateness.min(0).unsigned_abs() as usize).min(self.held.len() / self.channels);
            self.held.drain(..early * self.channels);
            self.lateness += early as i64;
        }
        let samples = match self.lateness.clamp(0, BLOCK_SAMPLES as i64) {
            0 => std::mem::take(&mut self.held),
            silence => {
                self.lateness -= silence;
                vec![0.0; silence as usize * self.channels]
            }
        };
        self.samples_read += samples.len() / self.channels;
        Ok(Some(samples))
    }

    async fn read(&mut self) -> Result<Vec<f32>> {
        let bytes = self.child.read(BLOCK_SAMPLES * self.channels * 4).await?;
        // At every block, since ffmpeg can skip what it failed to get, and fill the hole with
        // silence.
        self.input.verify()?;
        let sample = |bytes: &[u8; 4]| {
            Some(f32::from_le_bytes(*bytes))
                .filter(|sample| sample.is_finite())
                .unwrap_or(0.0)
        };
        let whole = bytes.len() - bytes.len() % (self.channels * 4);
        Ok(bytes[..whole]
            .as_chunks::<4>()
            .0
            .iter()
            .map(sample)
            .collect())
    }

    /// ffmpeg logs the time before it writes any sound, so the line is on its way by now.
    async fn lateness_by(&self, mut first_time: mpsc::UnboundedReceiver<f64>) -> Result<i64> {
        let logged = tokio::time::timeout(Duration::from_secs(60), first_time.recv()).await;
        let Ok(Some(seconds)) = logged else {
            return Err(Error::internal("ffmpeg did not say when the sound starts"));
        };
        let seconds = seconds - (self.range.start() - self.sought).seconds();
        Ok((seconds * 1000.0 * SAMPLES_PER_MILLI as f64).round() as i64)
    }

    /// Returns whether the sound broke off.
    pub async fn finish(self) -> Result<bool> {
        let position = self.range.start() + Millis((self.samples_read / SAMPLES_PER_MILLI) as u64);
        let reads_to_end = self.range.end() >= self.duration;
        let exit = self.child.finish().await?;
        if self.samples_read == 0 {
            self.input.judge(&exit)?;
            // A range may lie after the end of the sound. The whole of a track cannot.
            if self.range.start() == Millis::ZERO && reads_to_end {
                fail!(
                    InvalidMedia,
                    "ffmpeg got no sound from the audio track ({}). The file may be damaged.",
                    exit.reason()
                );
            }
        }
        self.input.verify()?;
        let is_short = position + END_TOLERANCE < self.range.end().min(self.duration);
        let ffmpeg_saw_a_cut = exit.broke_off() && (is_short || reads_to_end);
        let ffmpeg_gave_up = is_short && exit.met_damage();
        let file_is_cut = match &self.input {
            Input::File(file) => reads_to_end && framing::lacks_its_ending(file)?,
            Input::Remote(_) => false,
        };
        Ok(ffmpeg_saw_a_cut || ffmpeg_gave_up || file_is_cut)
    }
}
