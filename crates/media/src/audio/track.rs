//! Reads one track. One ffmpeg is slower than a GPU, so a long track is decoded in parts, several
//! at once. The seams depend only on the range, so the samples are the same on any number of cores.

use super::decoder::{Decoder, Track};
use super::part::Part;
use super::seam::{self, Fit, MAX_LAG_SAMPLES};
use super::{BLOCK_MILLIS, BLOCK_SAMPLES, SAMPLES_PER_MILLI};
use crate::Input;
use crate::probe::Probe;
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use video_mcp_core::{Millis, Result, TimeRange, cores};

const MAX_DECODERS: usize = 8;
/// A part starts this long before its seam, so that its codec has settled by then.
const LEAD_BLOCKS: usize = 2;
/// How many blocks each later part may decode for each block that is read. With more than one, a
/// part that started late catches up.
const READ_AHEAD_PACE: usize = 2;

pub struct TrackReader {
    input: Input,
    probe: Probe,
    track: Track,
    range: TimeRange,
    current: Part,
    /// The blocks at which later parts take over.
    seams: VecDeque<usize>,
    /// The parts that have been started, for the first of those seams.
    later: VecDeque<Part>,
    seams_passed: usize,
    samples_read: usize,
    opened_at: Instant,
    waited: Duration,
}

impl TrackReader {
    /// No part is longer than `longest`.
    pub fn open(
        input: &Input,
        probe: &Probe,
        track: Track,
        range: TimeRange,
        longest: Millis,
    ) -> Result<Self> {
        let seams = match probe.is_seekable {
            true => seam::plan(range.end().min(probe.duration) - range.start(), longest),
            false => VecDeque::new(),
        };
        if let (Input::Remote(remote), false) = (input, seams.is_empty()) {
            remote.expect_long_reads();
        }
        let decoder = Decoder::open(input, probe, track, range)?;
        Ok(Self {
            input: input.clone(),
            probe: probe.clone(),
            track,
            range,
            current: Part::new(decoder, track.channels, 0),
            seams,
            later: VecDeque::new(),
            seams_passed: 0,
            samples_read: 0,
            opened_at: Instant::now(),
            waited: Duration::ZERO,
        })
    }

    pub fn channels(&self) -> usize {
        self.track.channels
    }

    /// A block of interleaved samples, less at the end, and then nothing.
    pub async fn next(&mut self) -> Result<Vec<f32>> {
        let asked_at = Instant::now();
        // A model on a CPU is slower than one ffmpeg. Reading ahead of it would only take memory.
        if self.samples_read == 0 || self.waited > self.opened_at.elapsed() / 2 {
            self.read_ahead()?;
        }
        let block = self.current.take_block().await?;
        let index = self.samples_read / BLOCK_SAMPLES;
        if block.len() == BLOCK_SAMPLES * self.channels()
            && self.seams.front().is_some_and(|&seam| seam <= index)
        {
            self.try_to_join(&block).await?;
        }
        self.samples_read += block.len() / self.channels();
        self.waited += asked_at.elapsed();
        Ok(block)
    }

    pub fn position(&self) -> Millis {
        self.range.start() + Millis((self.samples_read / SAMPLES_PER_MILLI) as u64)
    }

    /// Returns whether the sound broke off.
    pub async fn finish(self) -> Result<bool> {
        self.current.finish().await
    }

    /// Lets later parts decode a little further. There are more of them as the demand lasts.
    fn read_ahead(&mut self) -> Result<()> {
        let decoders = cores().min(MAX_DECODERS).min(2 + 2 * self.seams_passed);
        self.start_parts(decoders - 1)?;
        let last_block = usize::MAX / BLOCK_SAMPLES;
        let ends = self.seams.iter().skip(1).chain([&last_block]);
        for (part, &end) in self.later.iter().zip(ends) {
            part.decode_ahead(READ_AHEAD_PACE, end);
        }
        Ok(())
    }

    /// Sees to it that the next `count` parts have started. Each can go on to the end of the range,
    /// in case the one after it does not fit.
    fn start_parts(&mut self, count: usize) -> Result<()> {
        for seam in self.seams.iter().take(count).skip(self.later.len()) {
            let first_block = seam.saturating_sub(LEAD_BLOCKS);
            let start = self.range.start() + Millis(first_block as u64 * BLOCK_MILLIS);
            let rest = TimeRange::new(Some(start), Some(self.range.end()))?;
            let decoder = Decoder::open(&self.input, &self.probe, self.track, rest)?;
            self.later
                .push_back(Part::new(decoder, self.channels(), first_block));
        }
        Ok(())
    }

    /// Goes on with the next part after `block`, if that part holds the same sound. Timestamps
    /// alone are not trusted: containers round them, and some are wrong.
    async fn try_to_join(&mut self, block: &[f32]) -> Result<()> {
        self.start_parts(1)?;
        let next = &mut self.later[0];
        let earliest = self.samples_read - MAX_LAG_SAMPLES;
        next.skip_to(earliest).await?;
        let around = next.peek(BLOCK_SAMPLES + 2 * MAX_LAG_SAMPLES).await?;
        match seam::fit(block, around, self.track.channels) {
            Fit::At(offset) => {
                next.skip_to(earliest + offset + BLOCK_SAMPLES).await?;
                std::mem::swap(&mut self.current, next);
                self.later.pop_front();
                self.seams.pop_front();
                self.seams_passed += 1;
            }
            Fit::Unknown => {}
            Fit::Nowhere => {
                tracing::debug!(
                    "the parts differ at {}, so one ffmpeg decodes the rest",
                    self.position().clock()
                );
                self.later.clear();
                self.seams.clear();
            }
        }
        Ok(())
    }
}
