//! File operations that leave either the old state or the new one.

use std::fs::DirBuilder;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempDir};
use video_mcp_core::Result;

/// The unit of `st_blocks`.
const BLOCK_BYTES: u64 = 512;

/// Makes a folder, and its parents, for the owner alone. One that exists is left as it is.
pub fn private_folder(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    Ok(made.map_err(|cause| naming(path, cause))?)
}

/// Replaces `path` with a file that only the owner can read. `staging` is a folder on the same
/// file system.
pub fn write_atomically(path: &Path, bytes: &[u8], staging: &Path) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(staging)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    Ok(write().map_err(|cause| naming(path, cause))?)
}

/// The bytes that can still be written to the disk that holds, or would hold, this path.
pub fn free_bytes(path: &Path) -> Result<u64> {
    let existing = path
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(path);
    let disk = rustix::fs::statvfs(existing).map_err(|cause| naming(existing, cause.into()))?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Gives a finished folder its name.
pub(crate) fn publish(staged: TempDir, path: &Path) -> Result<()> {
    fs_err::rename(staged.path(), path)?;
    let _ = staged.keep();
    Ok(fs_err::File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

/// Removes a file, a link or a whole folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = match absent_is_none(fs_err::symlink_metadata(path))? {
        Some(entry) if entry.is_dir() => fs_err::remove_dir_all(path),
        Some(_) => fs_err::remove_file(path),
        None => Ok(()),
    };
    absent_is_none(removed).map(drop)
}

/// A free name beside `path` for what is damaged: `NAME.damaged`, then `NAME.damaged-2` and so on.
pub(crate) fn damaged_name(path: &Path) -> PathBuf {
    let mut name = path.with_added_extension("damaged");
    let mut count = 1;
    while name.symlink_metadata().is_ok() {
        count += 1;
        name = path.with_added_extension(format!("damaged-{count}"));
    }
    name
}

pub(crate) fn absent_is_none<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => Ok(Some(outcome?)),
    }
}

/// The names in a folder, which need not exist. Names that are not UTF-8 are never ours.
pub(crate) fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = absent_is_none(fs_err::read_dir(folder))?;
    let entries = entries.into_iter().flatten().flatten();
    Ok(entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect())
}

/// What a file or folder takes on disk, which for a sparse file is less than its length.
pub(crate) fn disk_usage(path: &Path) -> u64 {
    let Ok(entry) = path.symlink_metadata() else {
        return 0;
    };
    let mut bytes = entry.blocks() * BLOCK_BYTES;
    if entry.is_dir() {
        let inside = path.read_dir().into_iter().flatten().flatten();
        bytes += inside.map(|entry| disk_usage(&entry.path())).sum::<u64>();
    }
    bytes
}

/// Whether both are files with the same bytes.
pub(crate) fn are_equal(one: &Path, other: &Path) -> bool {
    fs_err::read(one).is_ok_and(|one| fs_err::read(other).is_ok_and(|other| one == other))
}

/// Differs after a file has been written to or replaced.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    inode: u64,
    length: u64,
    changed_sec: i64,
    changed_nsec: i64,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            length: file.len(),
            changed_sec: file.ctime(),
            changed_nsec: file.ctime_nsec(),
        })
    }
}

/// Adds the path to an error from a call that `fs_err` does not wrap.
fn naming(path: &Path, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}
