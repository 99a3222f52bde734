//! A folder for temporary files. It may also hold a stranger's files, so only names that we could
//! have made are ever removed from it.

use crate::files::{self, absent_is_none};
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use video_mcp_core::{Result, TranscriptId, random_hex};

/// The `tempfile` crate's names are this prefix and six letters or digits.
const PREFIX: &str = ".tmp";
const RANDOM_LENGTH: usize = 6;
/// The first release staged each link to a default transcript under this name.
const STAGED_LINK: &str = "link";

/// Temporary files and folders. Those that a run leaves behind are removed at the next start.
pub struct Scratch {
    root: PathBuf,
}

impl Scratch {
    pub(crate) fn open(root: &Path) -> Result<Self> {
        files::private_folder(root)?;
        for name in files::names(root)? {
            let path = root.join(&name);
            if !is_temporary(&name) && !is_staged_link(&path) {
                tracing::warn!("{} is not video-mcp's, and is left alone", path.display());
            } else if let Err(cause) = files::remove(&path) {
                tracing::warn!("a temporary file could not be removed: {cause}");
            }
        }
        Ok(Self {
            root: root.to_owned(),
        })
    }

    /// Make files here only with the `tempfile` crate's default names. No other name is cleared.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A new folder that goes when it is dropped, or at the next start.
    pub fn folder(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.root)?)
    }

    /// Replaces `path`, on the same file system, with a file of these bytes.
    pub(crate) fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        files::write_atomically(path, bytes, &self.root)
    }

    /// Replaces `link`, on the same file system, with a symbolic link to `target`.
    pub(crate) fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        let staged = self.unused_name();
        fs_err::os::unix::fs::symlink(target, &staged)?;
        fs_err::rename(&staged, link).or_else(|cause| {
            files::remove(&staged)?;
            Err(cause.into())
        })
    }

    /// Takes a folder's name away at once, so that a crash cannot leave half of it in place.
    /// Deleting the content is slow, and is left to the caller. `None` if nothing was there.
    pub(crate) fn discard(&self, path: &Path) -> Result<Option<Discarded>> {
        if absent_is_none(fs_err::symlink_metadata(path))?.is_none() {
            return Ok(None);
        }
        let moved = self.unused_name();
        // A full disk may have no room for a new name, and that is when deleting matters most.
        if fs_err::rename(path, &moved).is_err() {
            files::remove(path)?;
        }
        Ok(Some(Discarded(moved)))
    }

    fn unused_name(&self) -> PathBuf {
        loop {
            let name = format!("{PREFIX}{}", &random_hex()[..RANDOM_LENGTH]);
            let path = self.root.join(name);
            if path.symlink_metadata().is_err() {
                return path;
            }
        }
    }
}

/// A folder that has lost its name, but not yet its content.
#[must_use]
pub(crate) struct Discarded(PathBuf);

impl Discarded {
    pub fn delete(self) -> Result<()> {
        files::remove(&self.0)
    }
}

fn is_temporary(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|random| {
        random.len() == RANDOM_LENGTH && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

fn is_staged_link(path: &Path) -> bool {
    let leads_into_transcript = |target: PathBuf| {
        let folder = target.parent().and_then(Path::to_str);
        folder.is_some_and(|name| name.parse::<TranscriptId>().is_ok())
    };
    path.ends_with(STAGED_LINK) && path.read_link().is_ok_and(leads_into_transcript)
}
