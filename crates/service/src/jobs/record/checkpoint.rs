//! The checkpoints from which work goes on, as they are stored.

use super::ending::VideoOutcomeRecord;
use serde::{Deserialize, Serialize};
use video_mcp_core::{Error, Millis, VideoId};
use video_mcp_media::youtube::{Entry, Playlist};
use video_mcp_speech::Piece;
use video_mcp_store::records::SegmentRecord;

/// The words of one window.
#[derive(Serialize, Deserialize)]
pub struct PieceRecord {
    until: Millis,
    segments: Vec<SegmentRecord>,
    language: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
}

/// A playlist's first checkpoint is its listing, and each further one a video's outcome.
#[derive(Serialize, Deserialize)]
pub enum PlaylistCheckpoint {
    Listed(ListingRecord),
    Done(VideoOutcomeRecord),
}

#[derive(Serialize, Deserialize)]
pub struct ListingRecord {
    title: String,
    videos: Vec<EntryRecord>,
}

#[derive(Serialize, Deserialize)]
struct EntryRecord {
    id: VideoId,
    title: String,
    unavailable: Option<Error>,
}

impl From<&Piece> for PieceRecord {
    fn from(piece: &Piece) -> Self {
        Self {
            until: piece.until,
            segments: piece.segments.iter().map(Into::into).collect(),
            language: piece.language.clone(),
            model: piece.model.clone(),
        }
    }
}

impl From<PieceRecord> for Piece {
    fn from(record: PieceRecord) -> Self {
        Self {
            until: record.until,
            segments: record.segments.into_iter().map(Into::into).collect(),
            language: record.language,
            model: record.model,
        }
    }
}

impl From<Playlist> for ListingRecord {
    fn from(playlist: Playlist) -> Self {
        let stored = |entry: Entry| EntryRecord {
            id: entry.id,
            title: entry.title,
            unavailable: entry.unavailable,
        };
        Self {
            title: playlist.title,
            videos: playlist.videos.into_iter().map(stored).collect(),
        }
    }
}

impl From<ListingRecord> for Playlist {
    fn from(record: ListingRecord) -> Self {
        let entry = |stored: EntryRecord| Entry {
            id: stored.id,
            title: stored.title,
            unavailable: stored.unavailable,
        };
        Self {
            title: record.title,
            videos: record.videos.into_iter().map(entry).collect(),
        }
    }
}
