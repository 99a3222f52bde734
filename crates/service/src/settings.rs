//! The operator's choices, already checked.

use std::path::PathBuf;
use std::time::Duration;
use video_mcp_core::Millis;
use video_mcp_media::local::Access;
use video_mcp_speech::ModelName;

#[derive(Clone, Debug)]
pub struct Settings {
    pub data_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub models_dir: PathBuf,
    pub model: ModelName,
    pub model_hub: String,
    pub idle_unload: Option<Duration>,
    pub access: Access,
    pub ytdlp: PathBuf,
    pub cookies: PathBuf,
    pub proxy: Option<String>,
    /// The longest that a call blocks.
    pub wait: Duration,
    /// Calls about longer videos do not wait at all.
    pub sync_limit: Millis,
    pub return_chars: usize,
    pub webp: bool,
    pub ocr_languages: String,
    pub semantic_search: bool,
    pub limits: Limits,
}

#[derive(Clone, Debug, serde::Serialize)]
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

impl Settings {
    pub(crate) fn youtube(&self, scratch: PathBuf) -> video_mcp_media::youtube::Settings {
        video_mcp_media::youtube::Settings {
            command: self.ytdlp.clone(),
            cookies: self.cookies.clone(),
            proxy: self.proxy.clone(),
            cache: self.cache_dir.join("yt-dlp"),
            scratch,
        }
    }
}
