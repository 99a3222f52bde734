//! Downloads models from Hugging Face or a hub like it, and installs them so that a model's folder is never
//! seen half written.

mod download;
mod staging;

pub use download::Pinned;
pub use staging::Staging;

use std::path::Path;

/// How far an install has got.
#[derive(Clone, Debug)]
pub enum InstallProgress {
    /// So many bytes of the current file are held.
    Downloading { bytes: u64, total: u64 },
    /// Everything has arrived, and is being rewritten for the engine.
    Converting,
}

/// Is told of each step of an install.
pub type OnProgress<'a> = &'a (dyn Fn(InstallProgress) + Sync);

/// Whether the file exists and holds one complete JSON value.
pub fn is_whole_json(path: &Path) -> bool {
    fs_err::read(path)
        .is_ok_and(|bytes| serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok())
}
