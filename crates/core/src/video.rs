//! What is known of a video without reading its media.

use crate::audio_tracks::AudioTrack;
use crate::{Millis, VideoId, captions::Track, time::as_seconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct Video {
    pub video_id: VideoId,
    pub title: String,
    pub duration: Millis,
    pub details: Details,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    pub uploader: Option<String>,
    /// `YYYYMMDD`
    pub upload_date: Option<String>,
    pub view_count: Option<u64>,
    pub description: String,
    /// The spoken language, if the source says.
    pub language: Option<String>,
    pub chapters: Vec<Chapter>,
    pub tracks: Vec<Track>,
    pub picture: Option<Picture>,
    /// The main one of the audio tracks.
    pub audio: Option<Audio>,
    /// Format 1 did not record them.
    pub audio_tracks: Vec<AudioTrack>,
    pub size_bytes: Option<u64>,
    /// Where a local file was last seen.
    pub path: Option<PathBuf>,
    /// Of a local file's bytes, in hex. Format 1 did not record it.
    pub sha256: Option<String>,
    /// Unix seconds.
    pub fetched_at: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chapter {
    pub title: String,
    #[serde(with = "as_seconds")]
    #[schemars(with = "f64")]
    pub start_time: Millis,
    #[serde(with = "as_seconds")]
    #[schemars(with = "f64")]
    pub end_time: Millis,
}

/// A video stream, at the size that a player shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Picture {
    pub codec: String,
    pub width: u32,
    pub height: u32,
    pub fps: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Audio {
    pub codec: String,
    pub channels: u32,
}

impl From<&AudioTrack> for Audio {
    fn from(track: &AudioTrack) -> Self {
        Self {
            codec: track.codec.clone(),
            channels: track.channels,
        }
    }
}
