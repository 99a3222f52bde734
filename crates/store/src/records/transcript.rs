//! The stored form of a transcript and of what is known about it.

use super::convert;
use serde::{Deserialize, Serialize};
use video_mcp_core::transcript::{Meta, Origin, Segment, Speakers, Transcript, Word};
use video_mcp_core::{Millis, TimeRange, TranscriptId, VideoId};

/// A [`Meta`] as `meta.json` holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetaRecord {
    transcript_id: TranscriptId,
    video_id: VideoId,
    key: String,
    source: OriginRecord,
    model: Option<String>,
    language: Option<String>,
    translated: bool,
    range: Option<RangeRecord>,
    partial: bool,
    created_at_ms: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    made_from: Option<TranscriptId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    edited: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    speakers: Option<SpeakersRecord>,
}

/// A stored [`Speakers`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpeakersRecord {
    count: Option<usize>,
}

impl From<Speakers> for SpeakersRecord {
    fn from(Speakers { count }: Speakers) -> Self {
        Self { count }
    }
}

impl From<SpeakersRecord> for Speakers {
    fn from(SpeakersRecord { count }: SpeakersRecord) -> Self {
        Self { count }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OriginRecord {
    Whisper,
    ManualCaptions,
    AutoCaptions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RangeRecord {
    start_ms: u64,
    end_ms: u64,
}

impl From<&Meta> for MetaRecord {
    fn from(meta: &Meta) -> Self {
        Self {
            transcript_id: meta.transcript_id.clone(),
            video_id: meta.video_id.clone(),
            key: meta.key.clone(),
            source: match meta.source {
                Origin::Whisper => OriginRecord::Whisper,
                Origin::ManualCaptions => OriginRecord::ManualCaptions,
                Origin::AutoCaptions => OriginRecord::AutoCaptions,
            },
            model: meta.model.clone(),
            language: meta.language.clone(),
            translated: meta.translated,
            range: meta.range.map(|range| RangeRecord {
                start_ms: range.start().0,
                end_ms: range.end().0,
            }),
            partial: meta.partial,
            created_at_ms: meta.created_at_ms,
            made_from: meta.made_from.clone(),
            edited: meta.edited,
            speakers: meta.speakers.map(Into::into),
        }
    }
}

impl From<MetaRecord> for Meta {
    fn from(record: MetaRecord) -> Self {
        Self {
            transcript_id: record.transcript_id,
            video_id: record.video_id,
            key: record.key,
            source: match record.source {
                OriginRecord::Whisper => Origin::Whisper,
                OriginRecord::ManualCaptions => Origin::ManualCaptions,
                OriginRecord::AutoCaptions => Origin::AutoCaptions,
            },
            model: record.model,
            language: record.language,
            translated: record.translated,
            range: record.range.map(Into::into),
            partial: record.partial,
            created_at_ms: record.created_at_ms,
            made_from: record.made_from,
            edited: record.edited,
            speakers: record.speakers.map(Into::into),
        }
    }
}

impl From<RangeRecord> for TimeRange {
    /// Only an edit by hand can make a stored range empty. It then bounds nothing.
    fn from(record: RangeRecord) -> Self {
        let start = Millis(record.start_ms);
        let end = Millis(record.end_ms);
        Self::new(Some(start), Some(end)).unwrap_or(Self::ALL)
    }
}

/// A [`Transcript`] as `transcript.json` holds it. That file is also the public `json` format,
/// which `core` writes, so this type only reads.
#[derive(Deserialize)]
pub(crate) struct TranscriptRecord {
    language: Option<String>,
    segments: Vec<SegmentRecord>,
}

impl From<TranscriptRecord> for Transcript {
    fn from(record: TranscriptRecord) -> Self {
        Self::new(record.language, convert(record.segments))
    }
}

/// A stored [`Segment`], with times in seconds and without the decoder's scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentRecord {
    start: f64,
    end: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    speaker: Option<String>,
    text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    words: Vec<WordRecord>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    doubtful: bool,
}

impl From<&Segment> for SegmentRecord {
    fn from(segment: &Segment) -> Self {
        Self {
            start: segment.start.seconds(),
            end: segment.end.seconds(),
            speaker: segment.speaker.clone(),
            text: segment.text.clone(),
            words: convert(&segment.words),
            doubtful: segment.doubtful,
        }
    }
}

impl From<SegmentRecord> for Segment {
    fn from(record: SegmentRecord) -> Self {
        let start = Millis::from_seconds(record.start);
        let end = Millis::from_seconds(record.end);
        Self {
            speaker: record.speaker,
            words: convert(record.words),
            doubtful: record.doubtful,
            ..Self::new(start, end, record.text)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct WordRecord {
    start: f64,
    end: f64,
    word: String,
}

impl From<&Word> for WordRecord {
    fn from(word: &Word) -> Self {
        Self {
            start: word.start.seconds(),
            end: word.end.seconds(),
            word: word.word.clone(),
        }
    }
}

impl From<WordRecord> for Word {
    fn from(record: WordRecord) -> Self {
        Self {
            start: Millis::from_seconds(record.start),
            end: Millis::from_seconds(record.end),
            word: record.word,
        }
    }
}
