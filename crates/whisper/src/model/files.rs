//! What a Whisper model's folder holds beside its weights.

use super::{
    CONFIG_FILE, ModelConfig, TOKENIZER_FILE, VOCABULARY_JSON_FILE, VOCABULARY_TEXT_FILE,
    Vocabulary, install,
};
use std::path::Path;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_hub::{OnProgress, Staging, is_whole_json};
use video_mcp_models::{ModelFolder, ModelKind};
use video_mcp_speech::ModelName;

pub type Catalog = video_mcp_models::Catalog<WhisperModel>;
pub type ModelFiles = ModelFolder<WhisperModel>;

pub struct WhisperModel {
    pub config: ModelConfig,
    pub vocabulary: Arc<Vocabulary>,
}

impl ModelKind for WhisperModel {
    const SPEC: &str = "WhisperSpec";
    const FILES: &[&str] = &[
        CONFIG_FILE,
        TOKENIZER_FILE,
        VOCABULARY_JSON_FILE,
        VOCABULARY_TEXT_FILE,
    ];

    fn read(folder: &Path) -> Result<Self> {
        Ok(Self {
            config: ModelConfig::read(folder)?,
            vocabulary: Arc::new(Vocabulary::read(folder)?),
        })
    }

    /// Only hotwords need the tokenizer.
    fn has_the_rest(folder: &Path) -> bool {
        is_whole_json(&folder.join(TOKENIZER_FILE))
    }

    fn repository(name: &ModelName) -> String {
        if name.as_str().starts_with("distil-") {
            format!("distil-whisper/{name}")
        } else {
            format!("openai/whisper-{name}")
        }
    }

    async fn install(staging: Staging, on_progress: OnProgress<'_>) -> Result<()> {
        install::download_and_convert(staging, on_progress).await
    }
}
