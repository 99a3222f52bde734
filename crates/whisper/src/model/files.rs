//! One installed model, before any device holds it.

use super::weight_file::WeightIndex;
use super::{ModelConfig, Vocabulary, WEIGHTS_FILE};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::{Error, Result, error, fail};
use video_mcp_speech::ModelName;

/// A model's folder, which was whole when it was opened.
pub struct ModelFiles {
    pub name: ModelName,
    pub folder: PathBuf,
    /// The size of the weights on disk.
    pub weight_bytes: u64,
    pub config: ModelConfig,
    pub vocabulary: Arc<Vocabulary>,
}

impl ModelFiles {
    /// Reads everything but the weights' values. Fails with `ModelMissing` if a file is missing or
    /// cut short.
    pub fn open(name: &ModelName, folder: &Path) -> Result<Self> {
        let weights = folder.join(WEIGHTS_FILE);
        if !name.is_folder() && !weights.exists() {
            fail!(
                ModelMissing,
                "The model {name} is not installed. \
                 The operator can run `video-mcp install-model {name}`; or leave out model."
            );
        }
        let read = || {
            WeightIndex::read(&weights)?;
            Ok(Self {
                name: name.clone(),
                folder: folder.to_owned(),
                weight_bytes: fs_err::metadata(&weights)?.len(),
                config: ModelConfig::read(folder)?,
                vocabulary: Arc::new(Vocabulary::read(folder)?),
            })
        };
        read().map_err(|cause| damaged(name, folder, cause))
    }

    /// The error for an engine to give when it cannot read this model. It says how to mend that.
    pub fn damaged(&self, cause: Error) -> Error {
        // An install repairs only what `open` can see, so here the folder has to go first.
        let mut error = damaged(&self.name, &self.folder, cause);
        if !self.name.is_folder() {
            error.message += " If that finds nothing to do, remove the folder first.";
        }
        error
    }
}

impl std::fmt::Display for ModelFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.fmt(f)
    }
}

fn damaged(name: &ModelName, folder: &Path, cause: Error) -> Error {
    let advice = if name.is_folder() {
        "The operator can replace its files, or set WHISPER_MODEL to another model.".to_owned()
    } else {
        format!("The operator can run `video-mcp install-model {name}`.")
    };
    let folder = folder.display();
    error!(
        ModelMissing,
        "The model in {folder} is damaged ({cause}). {advice}"
    )
    .caused_by(cause)
}
