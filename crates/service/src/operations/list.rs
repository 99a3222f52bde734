//! `list_transcripts`

use super::paging::fitting;
use super::{Untrusted, checked_count, timestamp};
use crate::search::Search;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Not;
use std::sync::Arc;
use video_mcp_core::transcript::{Meta, Origin};
use video_mcp_core::{Result, TimeRange, TranscriptId, VideoId};
use video_mcp_store::index::Listed;

const DEFAULT_LIMIT: usize = 20;
const MOST: usize = 100;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListArgs {
    /// Default 20, up to 100.
    pub limit: Option<usize>,
    pub offset: Option<usize>,
    /// Part of a title, uploader or video_id.
    pub query: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListReply {
    pub transcripts: Vec<ListedTranscript>,
    pub total: usize,
    pub offset: usize,
    pub next_offset: Option<usize>,
    pub warnings: Vec<String>,
    pub untrusted: Untrusted,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListedTranscript {
    pub video_id: VideoId,
    pub title: String,
    pub duration_sec: f64,
    #[serde(flatten)]
    pub transcript: TranscriptSummary,
}

/// What tells one transcript of a video from another. Marks that do not apply are left out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptSummary {
    pub transcript_id: TranscriptId,
    pub source: Origin,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub translated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<TimeRange>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub partial: bool,
    pub created_at: String,
}

impl From<Meta> for TranscriptSummary {
    fn from(meta: Meta) -> Self {
        Self {
            transcript_id: meta.transcript_id,
            source: meta.source,
            model: meta.model,
            language: meta.language,
            translated: meta.translated,
            range: meta.range,
            partial: meta.partial,
            created_at: timestamp(meta.created_at_ms),
        }
    }
}

pub async fn list_transcripts(search: &Arc<Search>, args: ListArgs) -> Result<ListReply> {
    let limit = checked_count("limit", args.limit.unwrap_or(DEFAULT_LIMIT).min(MOST), MOST)?;
    let offset = args.offset.unwrap_or(0);
    let listing = search
        .list(args.query.unwrap_or_default(), limit, offset)
        .await?;
    let row = |listed: Listed| ListedTranscript {
        video_id: listed.meta.video_id.clone(),
        title: listed.title,
        duration_sec: listed.duration.seconds(),
        transcript: listed.meta.into(),
    };
    let transcripts = fitting(listing.found.transcripts.into_iter().map(row));
    let total = listing.found.total;
    Ok(ListReply {
        next_offset: Some(offset.saturating_add(transcripts.len())).filter(|&next| next < total),
        transcripts,
        total,
        offset,
        warnings: listing.warning.into_iter().collect(),
        untrusted: Untrusted::default(),
    })
}
