//! One daemon owns a data folder. The kernel releases the lock however the owner ends.

use crate::private_folder;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use video_mcp_core::{Result, error};

pub struct Lock {
    pub(crate) folder: PathBuf,
    _file: File,
}

impl Lock {
    /// `None` if another process owns the folder.
    pub fn try_acquire(folder: &Path) -> Result<Option<Self>> {
        let unusable = |cause| {
            error!(
                InvalidArgument,
                "The data folder {} cannot be written ({cause}). Fix its owner, or set VIDEO_MCP_DATA_DIR.",
                folder.display()
            )
        };
        let file = private_folder(folder)
            .and_then(|()| Ok(File::create(folder.join("daemon.lock"))?))
            .map_err(unusable)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self {
                folder: folder.to_owned(),
                _file: file,
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause.into()),
        }
    }
}
