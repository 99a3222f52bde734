//! One daemon owns a data folder and a cache folder. The kernel releases the locks however their
//! owner ends.

use crate::private_folder;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use video_mcp_core::{Code, Error, Result, error, fail};

/// The lock files have different names, so that one folder can have both roles.
struct Role {
    name: &'static str,
    setting: &'static str,
    lock_file: &'static str,
}

const DATA: Role = Role {
    name: "data",
    setting: "VIDEO_MCP_DATA_DIR",
    lock_file: "daemon.lock",
};
const CACHE: Role = Role {
    name: "cache",
    setting: "VIDEO_MCP_CACHE_DIR",
    lock_file: "cache.lock",
};

/// Ownership of a data folder, until it is dropped.
pub struct Lock {
    folder: PathBuf,
    _file: File,
}

impl Lock {
    /// Makes the folder if need be. Returns `None` if another process owns it.
    pub fn try_acquire(folder: &Path) -> Result<Option<Self>> {
        Ok(DATA.try_lock(folder)?.map(|file| Self {
            folder: folder.to_owned(),
            _file: file,
        }))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }
}

/// Ownership of a data folder and a cache folder, until it is dropped.
pub struct Locks {
    _cache: File,
    // Dropped last, so that a daemon that waits for the data folder finds the cache free too.
    _data: Lock,
}

impl Locks {
    pub(crate) fn acquire(data: Lock, cache: &Path) -> Result<Self> {
        let Some(file) = CACHE.try_lock(cache)? else {
            fail!(
                InUse,
                "Another daemon uses the cache folder {}. Stop it, or set {} (--cache-dir) to \
                 another folder.",
                cache.display(),
                CACHE.setting
            );
        };
        Ok(Self {
            _cache: file,
            _data: data,
        })
    }
}

impl Role {
    fn try_lock(&self, folder: &Path) -> Result<Option<File>> {
        let file = self
            .open(folder)
            .map_err(|cause| self.unusable(folder, cause))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(self.unusable(folder, cause.into())),
        }
    }

    fn open(&self, folder: &Path) -> Result<File> {
        private_folder(folder)?;
        let file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(folder.join(self.lock_file))?;
        Ok(file.into_file())
    }

    fn unusable(&self, folder: &Path, cause: Error) -> Error {
        if cause.code == Code::DiskFull {
            return cause;
        }
        error!(
            InvalidArgument,
            "The {} folder {} cannot be written ({cause}). Fix its owner, or set {}.",
            self.name,
            folder.display(),
            self.setting
        )
        .caused_by(cause)
    }
}
