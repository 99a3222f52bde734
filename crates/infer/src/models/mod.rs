//! Which models exist, where they are kept, and how they get there.

mod convert;
mod download;
mod install;
mod vocabulary;

pub use convert::convert;
pub(crate) use install::Staging;
pub use install::{Progress, install};
pub use vocabulary::Vocabulary;

use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use video_mcp_core::{Result, error, fail, text::excerpt};

pub const WHISPER_MODELS: [&str; 12] = [
    "tiny",
    "tiny.en",
    "base",
    "base.en",
    "small",
    "small.en",
    "medium",
    "medium.en",
    "large-v2",
    "large-v3",
    "large-v3-turbo",
    "distil-large-v3",
];
const WEIGHTS: &str = "model.bin";

/// A name from [`WHISPER_MODELS`], or the operator's own CTranslate2 folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelName(String);

impl ModelName {
    /// What a caller may ask for: never a path.
    pub fn listed(name: &str) -> Result<Self> {
        let found = WHISPER_MODELS
            .iter()
            .find(|known| known.eq_ignore_ascii_case(name.trim()));
        found.map(|&known| Self(known.to_owned())).ok_or_else(|| {
            error!(
                InvalidArgument,
                "{:?} is not a model. Choose from {}.",
                excerpt(name, 60),
                WHISPER_MODELS.join(", ")
            )
        })
    }

    /// What the operator may configure.
    pub fn listed_or_folder(name: &str) -> Result<Self> {
        Self::listed(name).or_else(|unlisted| match Path::new(name).canonicalize() {
            Ok(folder) if folder.join(WEIGHTS).is_file() => Ok(Self(folder.display().to_string())),
            _ => fail!(
                InvalidArgument,
                "{unlisted} Or give a CTranslate2 folder that holds {WEIGHTS}."
            ),
        })
    }

    pub fn folder(&self, models: &Path) -> PathBuf {
        models.join(&self.0)
    }

    pub fn is_installed(&self, models: &Path) -> bool {
        self.folder(models).join(WEIGHTS).is_file()
    }

    /// Turbo and the distilled model were not trained to translate, and answer in the spoken language.
    pub fn can_translate(&self) -> bool {
        !self.0.ends_with(".en") && !self.0.ends_with("turbo") && !self.0.contains("distil")
    }

    fn repository(&self) -> String {
        match self.0.strip_prefix("distil-") {
            Some(_) => format!("distil-whisper/{}", self.0),
            None => format!("openai/whisper-{}", self.0),
        }
    }
}

/// A folder shows as its last part.
impl std::fmt::Display for ModelName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.rsplit('/').next().unwrap_or_default())
    }
}

/// An installed model, before any device holds it.
pub struct ModelFiles {
    pub name: ModelName,
    pub folder: PathBuf,
    pub weight_bytes: u64,
    pub vocabulary: std::sync::Arc<Vocabulary>,
}

impl ModelFiles {
    pub fn open(name: &ModelName, models: &Path) -> Result<Self> {
        let folder = name.folder(models);
        let Ok(weights) = folder.join(WEIGHTS).metadata() else {
            fail!(
                ModelMissing,
                "The model {name} is not installed. The operator can run `video-mcp install-model {name}`; or leave out model."
            );
        };
        let damaged = |cause| {
            error!(
                ModelMissing,
                "The model in {} is damaged ({cause}). Remove that folder and install it again.",
                folder.display()
            )
        };
        let vocabulary = Vocabulary::load(&folder).map_err(damaged)?;
        Ok(Self {
            name: name.clone(),
            folder,
            weight_bytes: weights.len(),
            vocabulary: vocabulary.into(),
        })
    }
}
