//! Keeps an upload for a day, as a video like any other.

use super::timestamp;
use crate::sources::{Sources, Upload};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::Path;
use video_mcp_core::{Result, VideoId};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UploadReply {
    pub video_id: VideoId,
    pub title: String,
    pub duration_sec: f64,
    pub size_bytes: Option<u64>,
    pub expires_at: String,
}

/// A file without a title of its own gets the stem of `name`.
pub async fn keep_upload(
    sources: &Sources,
    upload: Upload,
    name: Option<&str>,
) -> Result<UploadReply> {
    let kept = sources
        .keep_upload(upload, Path::new(name.unwrap_or("upload")))
        .await?;
    Ok(UploadReply {
        video_id: kept.video.video_id.clone(),
        title: kept.video.title.clone(),
        duration_sec: kept.video.duration.seconds(),
        size_bytes: kept.video.details.size_bytes,
        expires_at: timestamp(kept.expires_at_ms),
    })
}
