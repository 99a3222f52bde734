//! File operations that leave either the old state or the new one.

use serde::de::DeserializeOwned;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use tempfile::{NamedTempFile, TempDir};
use video_mcp_core::{Result, error};

pub fn private_folder(path: &Path) -> Result<()> {
    Ok(DirBuilder::new().recursive(true).mode(0o700).create(path)?)
}

pub fn empty_folder(path: &Path) -> Result<()> {
    absent_is_none(fs::remove_dir_all(path))?;
    private_folder(path)
}

/// Readable by the owner alone. `staging` is a folder on the same file system.
pub fn write_atomically(path: &Path, bytes: &[u8], staging: &Path) -> Result<()> {
    let mut file = NamedTempFile::new_in(staging)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map_err(|failed| failed.error)?;
    Ok(())
}

/// Gives a finished folder its name.
pub fn publish(staged: TempDir, path: &Path) -> Result<()> {
    fs::rename(staged.path(), path)?;
    let _ = staged.keep();
    Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

/// Takes the folder's name away first, so that a crash cannot leave half of it in place.
pub fn discard(path: &Path, staging: &Path) -> Result<bool> {
    let bin = TempDir::new_in(staging);
    let moved = bin
        .as_ref()
        .is_ok_and(|bin| fs::rename(path, bin.path().join("discarded")).is_ok());
    // A full disk has no room for the bin, and that is when deleting matters most.
    Ok(moved || absent_is_none(fs::remove_dir_all(path))?.is_some())
}

pub fn absent_is_none<T>(outcome: std::io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => Ok(Some(outcome?)),
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |cause| {
        error!(
            Internal,
            "{} is damaged ({cause}). Restore it, or remove the video with delete_video.",
            path.display()
        )
    };
    absent_is_none(fs::read(path))?
        .map(|json| serde_json::from_slice(&json).map_err(damaged))
        .transpose()
}

/// The names in a folder, which need not exist.
pub fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = absent_is_none(folder.read_dir())?
        .into_iter()
        .flatten()
        .flatten();
    Ok(entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect())
}

/// What the folder takes on disk, which for a sparse file is less than its length.
pub fn disk_usage(path: &Path) -> u64 {
    let inside = path
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| disk_usage(&entry.path()))
        .sum::<u64>();
    inside
        + path
            .symlink_metadata()
            .map_or(0, |file| file.blocks() * 512)
}

pub fn free_bytes(folder: &Path) -> Result<u64> {
    let existing = folder
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(folder);
    let disk = rustix::fs::statvfs(existing).map_err(std::io::Error::from)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}
