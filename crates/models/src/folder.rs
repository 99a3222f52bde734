//! One installed model, before any device holds it.

use crate::WEIGHTS_FILE;
use crate::weight_file::WeightIndex;
use std::path::{Path, PathBuf};
use video_mcp_core::{Error, Result, error, fail};
use video_mcp_hub::{OnProgress, Staging};
use video_mcp_speech::ModelName;

/// What a family of models keeps beside its weights, and where its members come from.
pub trait ModelKind: Sized + Send + Sync + 'static {
    /// What its weight file calls the family.
    const SPEC: &str;
    /// The files that its folder may hold, besides the weights.
    const FILES: &[&str];

    fn read(folder: &Path) -> Result<Self>;

    /// Whether the files that [`Self::read`] leaves for later are there too.
    fn has_the_rest(_folder: &Path) -> bool {
        true
    }

    /// The makers' repository for a listed model.
    fn repository(name: &ModelName) -> String;

    /// Fills the staging's target with the converted model.
    fn install(
        staging: Staging,
        on_progress: OnProgress<'_>,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// A model's folder, which was whole when it was opened.
pub struct ModelFolder<Kind> {
    pub name: ModelName,
    pub folder: PathBuf,
    /// The size of the weights on disk.
    pub weight_bytes: u64,
    pub contents: Kind,
}

impl<Kind: ModelKind> ModelFolder<Kind> {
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
            WeightIndex::read(&weights, Kind::SPEC)?;
            Ok(Self {
                name: name.clone(),
                folder: folder.to_owned(),
                weight_bytes: fs_err::metadata(&weights)?.len(),
                contents: Kind::read(folder)?,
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

impl<Kind> std::ops::Deref for ModelFolder<Kind> {
    type Target = Kind;

    fn deref(&self) -> &Kind {
        &self.contents
    }
}

impl<Kind> std::fmt::Display for ModelFolder<Kind> {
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
