//! How a job ended, as it is stored.

use crate::jobs::{Ending, Ingested, Outcome, Prepared, Transcribed, VideoOutcome, VideoStatus};
use serde::{Deserialize, Serialize};
use video_mcp_core::transcript::Origin;
use video_mcp_core::{Error, Result, VideoId};
use video_mcp_store::records::MetaRecord;

#[derive(Serialize, Deserialize)]
pub struct EndingRecord {
    result: Result<OutcomeRecord>,
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OutcomeRecord {
    Transcribed {
        meta: MetaRecord,
        cached: bool,
    },
    Prepared {
        partial: bool,
        cached: bool,
    },
    Ingested {
        title: String,
        videos: Vec<VideoOutcomeRecord>,
    },
    Clipped,
}

#[derive(Serialize, Deserialize)]
pub struct VideoOutcomeRecord {
    video_id: VideoId,
    title: String,
    status: VideoStatus,
    source: Option<Origin>,
    error: Option<Error>,
}

impl From<Ending> for EndingRecord {
    fn from(ending: Ending) -> Self {
        let stored = |outcome| match outcome {
            Outcome::Clipped => OutcomeRecord::Clipped,
            Outcome::Transcribed(Transcribed { meta, cached }) => OutcomeRecord::Transcribed {
                meta: (&meta).into(),
                cached,
            },
            Outcome::Prepared(Prepared { partial, cached }) => {
                OutcomeRecord::Prepared { partial, cached }
            }
            Outcome::Ingested(Ingested { title, videos }) => OutcomeRecord::Ingested {
                title,
                videos: videos.into_iter().map(Into::into).collect(),
            },
        };
        Self {
            result: ending.result.map(stored),
            warnings: ending.warnings,
        }
    }
}

impl From<EndingRecord> for Ending {
    fn from(record: EndingRecord) -> Self {
        let outcome = |stored| match stored {
            OutcomeRecord::Clipped => Outcome::Clipped,
            OutcomeRecord::Transcribed { meta, cached } => Outcome::Transcribed(Transcribed {
                meta: meta.into(),
                cached,
            }),
            OutcomeRecord::Prepared { partial, cached } => {
                Outcome::Prepared(Prepared { partial, cached })
            }
            OutcomeRecord::Ingested { title, videos } => Outcome::Ingested(Ingested {
                title,
                videos: videos.into_iter().map(Into::into).collect(),
            }),
        };
        Self {
            result: record.result.map(outcome),
            warnings: record.warnings,
        }
    }
}

impl From<VideoOutcome> for VideoOutcomeRecord {
    fn from(video: VideoOutcome) -> Self {
        Self {
            video_id: video.video_id,
            title: video.title,
            status: video.status,
            source: video.source,
            error: video.error,
        }
    }
}

impl From<VideoOutcomeRecord> for VideoOutcome {
    fn from(record: VideoOutcomeRecord) -> Self {
        Self {
            video_id: record.video_id,
            title: record.title,
            status: record.status,
            source: record.source,
            error: record.error,
        }
    }
}
