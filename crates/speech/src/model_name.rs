//! The names by which callers and operators choose a model.

use std::path::Path;
use video_mcp_core::{Result, error, fail, text::excerpt};

const LISTED: [&str; 14] = [
    "auto",
    "parakeet",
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
/// The file by which an operator's folder is known to hold a model.
const FOLDER_MARKER: &str = "model.bin";

/// One of the listed models, or the absolute path of the operator's own model folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModelName(String);

impl ModelName {
    /// Every model that a caller may ask for.
    pub fn all_listed() -> impl Iterator<Item = Self> {
        LISTED.into_iter().map(|name| Self(name.to_owned()))
    }

    /// The default on a GPU.
    pub fn large_v3() -> Self {
        Self("large-v3".to_owned())
    }

    /// The default on a CPU: Parakeet, and `small` for what that cannot do.
    pub fn auto() -> Self {
        Self("auto".to_owned())
    }

    pub fn parakeet() -> Self {
        Self("parakeet".to_owned())
    }

    /// The Whisper model of `auto`, and the default on a CPU that cannot have Parakeet.
    pub fn small() -> Self {
        Self("small".to_owned())
    }

    /// The models that must be installed for this one to run.
    pub fn parts(&self) -> Vec<Self> {
        match *self == Self::auto() {
            true => vec![Self::small(), Self::parakeet()],
            false => vec![self.clone()],
        }
    }

    /// Parses a caller's choice, in any letter case. A path is refused.
    pub fn listed(name: &str) -> Result<Self> {
        let found = Self::all_listed().find(|known| known.0.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            error!(
                InvalidArgument,
                "{:?} is not a model. Choose from {}.",
                excerpt(name, 60),
                LISTED.join(", ")
            )
        })
    }

    /// Parses the operator's choice, which may also be a folder.
    pub fn listed_or_folder(name: &str) -> Result<Self> {
        Self::listed(name).or_else(|unlisted| match Path::new(name).canonicalize() {
            Ok(folder) if folder.join(FOLDER_MARKER).is_file() => {
                Ok(Self(folder.display().to_string()))
            }
            _ => fail!(
                InvalidArgument,
                "{unlisted} Or give a CTranslate2 folder that holds {FOLDER_MARKER}."
            ),
        })
    }

    /// Takes back what [`Self::as_str`] gave, unchecked. Never use it on a caller's text.
    pub fn from_stored(name: String) -> Self {
        Self(name)
    }

    /// The listed name, or a folder's whole path.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is the operator's own folder, which we only ever read.
    pub fn is_folder(&self) -> bool {
        self.0.contains('/')
    }
}

/// A folder shows as its last part.
impl std::fmt::Display for ModelName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.rsplit('/').next().unwrap_or_default())
    }
}
