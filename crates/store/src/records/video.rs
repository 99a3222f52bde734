//! The stored form of a video and its caption tracks.

use super::convert;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use video_mcp_core::audio_tracks::{AudioTrack, Role};
use video_mcp_core::captions::{Kind, Location, Track};
use video_mcp_core::video::{Audio, Chapter, Details, Picture, Video};
use video_mcp_core::{Millis, VideoId};

/// A [`Video`] as `video.json` holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VideoRecord {
    video_id: VideoId,
    title: String,
    duration_sec: f64,
    uploader: Option<String>,
    upload_date: Option<String>,
    view_count: Option<u64>,
    #[serde(default)]
    description: String,
    language: Option<String>,
    #[serde(default)]
    chapters: Vec<ChapterRecord>,
    #[serde(default)]
    tracks: Vec<TrackRecord>,
    picture: Option<PictureRecord>,
    audio: Option<AudioRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    audio_tracks: Vec<AudioTrackRecord>,
    size_bytes: Option<u64>,
    path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
    #[serde(default)]
    fetched_at: i64,
}

impl From<&Video> for VideoRecord {
    fn from(video: &Video) -> Self {
        let details = &video.details;
        Self {
            video_id: video.video_id.clone(),
            title: video.title.clone(),
            duration_sec: video.duration.seconds(),
            uploader: details.uploader.clone(),
            upload_date: details.upload_date.clone(),
            view_count: details.view_count,
            description: details.description.clone(),
            language: details.language.clone(),
            chapters: convert(&details.chapters),
            tracks: convert(&details.tracks),
            picture: details.picture.as_ref().map(Into::into),
            audio: details.audio.as_ref().map(Into::into),
            audio_tracks: convert(&details.audio_tracks),
            size_bytes: details.size_bytes,
            path: details.path.clone(),
            sha256: details.sha256.clone(),
            fetched_at: details.fetched_at,
        }
    }
}

impl From<VideoRecord> for Video {
    fn from(record: VideoRecord) -> Self {
        Self {
            video_id: record.video_id,
            title: record.title,
            duration: Millis::from_seconds(record.duration_sec),
            details: Details {
                uploader: record.uploader,
                upload_date: record.upload_date,
                view_count: record.view_count,
                description: record.description,
                language: record.language,
                chapters: convert(record.chapters),
                tracks: convert(record.tracks),
                picture: record.picture.map(Into::into),
                audio: record.audio.map(Into::into),
                audio_tracks: convert(record.audio_tracks),
                size_bytes: record.size_bytes,
                path: record.path,
                sha256: record.sha256,
                fetched_at: record.fetched_at,
            },
        }
    }
}

/// Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ChapterRecord {
    title: String,
    start_time: f64,
    end_time: f64,
}

impl From<&Chapter> for ChapterRecord {
    fn from(chapter: &Chapter) -> Self {
        Self {
            title: chapter.title.clone(),
            start_time: chapter.start_time.seconds(),
            end_time: chapter.end_time.seconds(),
        }
    }
}

impl From<ChapterRecord> for Chapter {
    fn from(record: ChapterRecord) -> Self {
        Self {
            title: record.title,
            start_time: Millis::from_seconds(record.start_time),
            end_time: Millis::from_seconds(record.end_time),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct PictureRecord {
    codec: String,
    width: u32,
    height: u32,
    fps: Option<f64>,
}

impl From<&Picture> for PictureRecord {
    fn from(picture: &Picture) -> Self {
        Self {
            codec: picture.codec.clone(),
            width: picture.width,
            height: picture.height,
            fps: picture.fps,
        }
    }
}

impl From<PictureRecord> for Picture {
    fn from(record: PictureRecord) -> Self {
        Self {
            codec: record.codec,
            width: record.width,
            height: record.height,
            fps: record.fps,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct AudioRecord {
    codec: String,
    channels: u32,
}

impl From<&Audio> for AudioRecord {
    fn from(audio: &Audio) -> Self {
        Self {
            codec: audio.codec.clone(),
            channels: audio.channels,
        }
    }
}

impl From<AudioRecord> for Audio {
    fn from(record: AudioRecord) -> Self {
        Self {
            codec: record.codec,
            channels: record.channels,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct AudioTrackRecord {
    number: u32,
    codec: String,
    channels: u32,
    language: Option<String>,
    title: Option<String>,
    role: RoleRecord,
    default: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RoleRecord {
    Commentary,
    Description,
    Dub,
    Main,
    Original,
}

impl From<&AudioTrack> for AudioTrackRecord {
    fn from(track: &AudioTrack) -> Self {
        Self {
            number: track.number,
            codec: track.codec.clone(),
            channels: track.channels,
            language: track.language.clone(),
            title: track.title.clone(),
            role: match track.role {
                Role::Commentary => RoleRecord::Commentary,
                Role::Description => RoleRecord::Description,
                Role::Dub => RoleRecord::Dub,
                Role::Main => RoleRecord::Main,
                Role::Original => RoleRecord::Original,
            },
            default: track.default,
        }
    }
}

impl From<AudioTrackRecord> for AudioTrack {
    fn from(record: AudioTrackRecord) -> Self {
        Self {
            number: record.number,
            codec: record.codec,
            channels: record.channels,
            language: record.language,
            title: record.title,
            role: match record.role {
                RoleRecord::Commentary => Role::Commentary,
                RoleRecord::Description => Role::Description,
                RoleRecord::Dub => Role::Dub,
                RoleRecord::Main => Role::Main,
                RoleRecord::Original => Role::Original,
            },
            default: record.default,
        }
    }
}

/// A stored [`Track`]. The keys of stored captions are digests of its JSON, so even the order of
/// its fields must never change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackRecord {
    language: Option<String>,
    kind: KindRecord,
    translated: bool,
    location: LocationRecord,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum KindRecord {
    Manual,
    Auto,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LocationRecord {
    Youtube(String),
    Embedded(u32),
    Sidecar(String),
}

impl From<&Track> for TrackRecord {
    fn from(track: &Track) -> Self {
        Self {
            language: track.language.clone(),
            kind: match track.kind {
                Kind::Manual => KindRecord::Manual,
                Kind::Auto => KindRecord::Auto,
            },
            translated: track.translated,
            location: match &track.location {
                Location::Youtube(key) => LocationRecord::Youtube(key.clone()),
                Location::Embedded(stream) => LocationRecord::Embedded(*stream),
                Location::Sidecar(name) => LocationRecord::Sidecar(name.clone()),
            },
        }
    }
}

impl From<TrackRecord> for Track {
    fn from(record: TrackRecord) -> Self {
        Self {
            language: record.language,
            kind: match record.kind {
                KindRecord::Manual => Kind::Manual,
                KindRecord::Auto => Kind::Auto,
            },
            translated: record.translated,
            location: match record.location {
                LocationRecord::Youtube(key) => Location::Youtube(key),
                LocationRecord::Embedded(stream) => Location::Embedded(stream),
                LocationRecord::Sidecar(name) => Location::Sidecar(name),
            },
        }
    }
}
