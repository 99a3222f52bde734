//! A job's request, as it is stored.

use super::PlanRecord;
use crate::jobs::{
    Clipping, Ingestion, Policy, Preparation, Presentation, Spec, Transcription, WordsWanted,
};
use crate::preparations::Extras;
use crate::sources::Source;
use serde::{Deserialize, Serialize};
use video_mcp_core::transcript::{Format, Task};
use video_mcp_core::{TimeRange, TranscriptId};
use video_mcp_speech::{ModelName, Options};
use video_mcp_store::records::{SpeakersRecord, VideoRecord};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpecRecord {
    Transcribe(Box<TranscriptionRecord>),
    Prepare(Box<PreparationRecord>),
    Playlist(IngestionRecord),
    Clip(Box<ClippingRecord>),
}

#[derive(Serialize, Deserialize)]
pub struct ClippingRecord {
    source: VideoRecord,
    range: TimeRange,
    has_picture: bool,
    name: String,
}

#[derive(Serialize, Deserialize)]
pub struct TranscriptionRecord {
    source: VideoRecord,
    options: OptionsRecord,
    transcript_id: TranscriptId,
    force: bool,
    keep: bool,
    presentation: PresentationRecord,
}

#[derive(Serialize, Deserialize)]
struct PresentationRecord {
    formats: Vec<Format>,
    max_chars: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct PreparationRecord {
    source: VideoRecord,
    plan: PlanRecord,
    words: WordsRecord,
    segment_timestamps: bool,
    extras: Extras,
    retain_source: bool,
    sidecars: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct IngestionRecord {
    url: String,
    max_videos: usize,
    words: WordsRecord,
}

#[derive(Serialize, Deserialize)]
pub struct WordsRecord {
    policy: Policy,
    options: OptionsRecord,
    keep: bool,
    background: bool,
}

#[derive(Serialize, Deserialize)]
struct OptionsRecord {
    model: String,
    task: Task,
    language: Option<String>,
    range: TimeRange,
    hotwords: Option<String>,
    word_timestamps: bool,
    /// These two are left out if there is none, since this record goes into the names of work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    audio_track: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    speakers: Option<SpeakersRecord>,
}

impl From<&Spec> for SpecRecord {
    fn from(spec: &Spec) -> Self {
        match spec {
            Spec::Transcribe(spec) => Self::Transcribe(Box::new(TranscriptionRecord {
                source: spec.source.video.as_ref().into(),
                options: (&spec.options).into(),
                transcript_id: spec.transcript_id.clone(),
                force: spec.force,
                keep: spec.keep,
                presentation: PresentationRecord {
                    formats: spec.presentation.formats.clone(),
                    max_chars: spec.presentation.max_chars,
                },
            })),
            Spec::Prepare(spec) => Self::Prepare(Box::new(PreparationRecord {
                source: spec.source.video.as_ref().into(),
                plan: (&spec.plan).into(),
                words: (&spec.words).into(),
                segment_timestamps: spec.segment_timestamps,
                extras: spec.extras,
                retain_source: spec.retain_source,
                sidecars: spec.sidecars.clone(),
            })),
            Spec::Clip(spec) => Self::Clip(Box::new(ClippingRecord {
                source: spec.source.video.as_ref().into(),
                range: spec.range,
                has_picture: spec.has_picture,
                name: spec.name.clone(),
            })),
            Spec::Playlist(spec) => Self::Playlist(spec.into()),
        }
    }
}

impl From<SpecRecord> for Spec {
    fn from(record: SpecRecord) -> Self {
        match record {
            SpecRecord::Transcribe(record) => Self::Transcribe(Box::new(Transcription {
                source: Source::unopened(record.source.into()),
                options: record.options.into(),
                transcript_id: record.transcript_id,
                force: record.force,
                keep: record.keep,
                presentation: Presentation {
                    formats: record.presentation.formats,
                    max_chars: record.presentation.max_chars,
                },
            })),
            SpecRecord::Prepare(record) => Self::Prepare(Box::new(Preparation {
                source: Source::unopened(record.source.into()),
                plan: record.plan.into(),
                words: record.words.into(),
                segment_timestamps: record.segment_timestamps,
                extras: record.extras,
                retain_source: record.retain_source,
                sidecars: record.sidecars,
            })),
            SpecRecord::Clip(record) => Self::Clip(Clipping {
                source: Source::unopened(record.source.into()),
                range: record.range,
                has_picture: record.has_picture,
                name: record.name,
            }),
            SpecRecord::Playlist(record) => Self::Playlist(Ingestion {
                url: record.url,
                max_videos: record.max_videos,
                words: record.words.into(),
            }),
        }
    }
}

impl From<&Ingestion> for IngestionRecord {
    fn from(spec: &Ingestion) -> Self {
        Self {
            url: spec.url.clone(),
            max_videos: spec.max_videos,
            words: (&spec.words).into(),
        }
    }
}

impl From<&WordsWanted> for WordsRecord {
    fn from(words: &WordsWanted) -> Self {
        Self {
            policy: words.policy,
            options: (&words.options).into(),
            keep: words.keep,
            background: words.background,
        }
    }
}

impl From<WordsRecord> for WordsWanted {
    fn from(record: WordsRecord) -> Self {
        Self {
            policy: record.policy,
            options: record.options.into(),
            keep: record.keep,
            background: record.background,
        }
    }
}

impl From<&Options> for OptionsRecord {
    fn from(options: &Options) -> Self {
        Self {
            model: options.model.as_str().to_owned(),
            task: options.task,
            language: options.language.clone(),
            range: options.range,
            hotwords: options.hotwords.clone(),
            word_timestamps: options.word_timestamps,
            audio_track: options.audio_track,
            speakers: options.speakers.map(Into::into),
        }
    }
}

impl From<OptionsRecord> for Options {
    fn from(record: OptionsRecord) -> Self {
        Self {
            model: ModelName::from_stored(record.model),
            task: record.task,
            language: record.language,
            range: record.range,
            hotwords: record.hotwords,
            word_timestamps: record.word_timestamps,
            audio_track: record.audio_track,
            speakers: record.speakers.map(Into::into),
        }
    }
}
