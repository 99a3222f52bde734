//! Streams a source's sound as 16 kHz samples on the video's clock, with every channel apart.

mod decoder;
mod part;
mod seam;
mod track;

use crate::Input;
use crate::probe::Probe;
use decoder::Track;
use futures::future::try_join_all;
use track::TrackReader;
use video_mcp_core::audio_tracks::AudioTrack;
use video_mcp_core::{Code, Millis, Result, TimeRange, error, fail};

/// Here and below, samples are counted in one channel.
const SAMPLES_PER_MILLI: usize = 16;
const BLOCK_MILLIS: u64 = 2000;
const BLOCK_SAMPLES: usize = BLOCK_MILLIS as usize * SAMPLES_PER_MILLI;
/// Starting ffmpeg costs as much as a minute of AAC. This much of decoded stereo takes 77 MB.
const LONGEST_STEREO_PART: Millis = Millis(600_000);
pub const MAX_CHANNELS: usize = 64;

/// Reads one or more tracks side by side.
pub struct AudioReader {
    tracks: Vec<TrackReader>,
    /// Of all the tracks together.
    pub channels: usize,
}

impl AudioReader {
    /// `tracks` are among the probe's.
    pub fn open(
        input: &Input,
        probe: &Probe,
        tracks: &[&AudioTrack],
        range: TimeRange,
    ) -> Result<Self> {
        let channels: u64 = tracks.iter().map(|track| u64::from(track.channels)).sum();
        let longest = Millis(LONGEST_STEREO_PART.0 * 2 / channels.max(2));
        Self::in_parts(input, probe, tracks, range, longest)
    }

    /// As [`Self::open`], with parts of at most this length.
    pub fn in_parts(
        input: &Input,
        probe: &Probe,
        tracks: &[&AudioTrack],
        range: TimeRange,
        longest: Millis,
    ) -> Result<Self> {
        let find = |track: &&AudioTrack| Track {
            stream: probe.audio_streams[track.number as usize - 1],
            channels: track.channels.max(1) as usize,
        };
        let tracks: Vec<Track> = tracks.iter().map(find).collect();
        let channels = tracks.iter().map(|track| track.channels).sum();
        if channels == 0 {
            return Err(no_audio());
        }
        if channels > MAX_CHANNELS {
            fail!(
                LimitExceeded,
                "The sound has {channels} channels, and at most {MAX_CHANNELS} are heard together. \
                 Choose an audio_track."
            );
        }
        let open = |track| TrackReader::open(input, probe, track, range, longest);
        let tracks = tracks.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Self { tracks, channels })
    }

    /// Two seconds of interleaved samples, less at the end, then `None`. A failed download or a
    /// killed ffmpeg is an error here, and never an early end.
    pub async fn next(&mut self) -> Result<Option<Vec<f32>>> {
        let mut blocks = try_join_all(self.tracks.iter_mut().map(TrackReader::next)).await?;
        let block = match &mut blocks[..] {
            [only] => std::mem::take(only),
            several => self.interleave(several),
        };
        Ok(Some(block).filter(|block| !block.is_empty()))
    }

    /// A track that has ended is silent.
    fn interleave(&self, blocks: &[Vec<f32>]) -> Vec<f32> {
        let tracks = || {
            blocks
                .iter()
                .zip(&self.tracks)
                .map(|(block, track)| block.chunks(track.channels()))
        };
        let samples = tracks().map(|instants| instants.len()).max().unwrap_or(0);
        let mut all = vec![0.0; samples * self.channels];
        let mut first_channel = 0;
        for (instants, track) in tracks().zip(&self.tracks) {
            for (instant, place) in instants.zip(all.chunks_mut(self.channels)) {
                place[first_channel..][..instant.len()].copy_from_slice(instant);
            }
            first_channel += track.channels();
        }
        all
    }

    pub fn position(&self) -> Millis {
        self.tracks
            .iter()
            .map(TrackReader::position)
            .max()
            .unwrap_or_default()
    }

    /// Returns where the sound broke off, if it did.
    pub async fn finish(self) -> Result<Option<Millis>> {
        let (mut breaks, mut unreadable, count) = (Vec::new(), Vec::new(), self.tracks.len());
        for track in self.tracks {
            let position = track.position();
            match track.finish().await {
                Ok(broke_off) => breaks.extend(broke_off.then_some(position)),
                // The words of the other tracks are worth keeping, marked as partial.
                Err(cause) if cause.code == Code::InvalidMedia => {
                    breaks.push(position);
                    unreadable.push(cause);
                }
                Err(cause) => return Err(cause),
            }
        }
        match unreadable.len() == count {
            true => Err(unreadable.remove(0)),
            false => Ok(breaks.into_iter().min()),
        }
    }
}

pub fn no_audio() -> video_mcp_core::Error {
    error!(
        NoAudio,
        "The video has no audio, so there is nothing to transcribe. Try get_subtitles, or \
         prepare_video for its pictures."
    )
}
