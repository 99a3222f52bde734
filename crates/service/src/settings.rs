//! The operator's choices, already checked, and the limits that they set.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;
use video_mcp_core::{Millis, Result, TimeRange, fail};
use video_mcp_media::local::Access;
use video_mcp_speech::ModelName;

#[derive(Clone, Debug)]
pub struct Settings {
    pub data_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub models_dir: PathBuf,
    /// The resident model. `None` takes the one that suits the device.
    pub model: Option<ModelName>,
    pub model_hub: String,
    pub modelscope: String,
    /// The operator's own folder with the models that find speakers. It is only ever read.
    pub speaker_models: Option<PathBuf>,
    pub access: Access,
    pub ytdlp: PathBuf,
    pub cookies: PathBuf,
    pub proxy: Option<String>,
    /// The longest that a call blocks.
    pub wait: Duration,
    /// Calls about longer videos do not wait at all.
    pub sync_limit: Millis,
    /// The default page of text.
    pub return_chars: usize,
    pub webp: bool,
    pub ocr_languages: String,
    pub semantic_search: bool,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    #[serde(rename = "duration_ms")]
    pub duration: Millis,
    pub frames: usize,
    pub pixels_a_side: u32,
    pub source_bytes: u64,
    pub jobs: usize,
    pub playlist_videos: usize,
    pub cache_bytes: u64,
    pub reserve_bytes: u64,
}

impl Limits {
    /// Refuses a file or an upload of more bytes than the limit.
    pub(crate) fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes > self.source_bytes {
            fail!(
                LimitExceeded,
                "The file is larger than the limit of {} MiB (VIDEO_MCP_MAX_SOURCE_GIB).",
                self.source_bytes >> 20
            );
        }
        Ok(())
    }

    /// The part of `range` that lies in a video of this duration, unless it is over the limit.
    pub(crate) fn check_length(&self, duration: Millis, range: TimeRange) -> Result<TimeRange> {
        let inside = range.within(duration.max(Millis(1)))?;
        if inside.length() > self.duration {
            fail!(
                TooLong,
                "That is {} of video, and the limit is {} (MAX_DURATION_SEC). Ask for a shorter \
                 range, or use get_subtitles.",
                inside.length().clock(),
                self.duration.clock()
            );
        }
        Ok(inside)
    }
}

impl Settings {
    /// The operator's choice of model, unless that is to leave the choice to us.
    pub(crate) fn fixed_model(&self) -> Option<&ModelName> {
        self.model
            .as_ref()
            .filter(|model| **model != ModelName::auto())
    }
}
