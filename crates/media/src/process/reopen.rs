//! A second, independent handle on a file that is already open.

use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Opens the same file again with an offset of its own, wherever the file has been moved.
pub fn reopen(file: &File) -> io::Result<File> {
    open_same(file, &current_path(file)?)
}

/// Fails unless `path` leads to `file`, since something else may have taken its place.
fn open_same(file: &File, path: &Path) -> io::Result<File> {
    // Non-blocking, or a FIFO would hang here.
    let flags = OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
    let again = File::from(rustix::fs::open(
        path,
        OFlags::RDONLY | flags,
        Mode::empty(),
    )?);
    let identity = |file: &File| file.metadata().map(|found| (found.dev(), found.ino()));
    if identity(file)? != identity(&again)? {
        return Err(io::Error::other("another file has taken its place"));
    }
    Ok(again)
}

#[cfg(target_vendor = "apple")]
fn current_path(file: &File) -> io::Result<PathBuf> {
    use std::os::unix::ffi::OsStringExt;
    let path = rustix::fs::getpath(file)?;
    Ok(std::ffi::OsString::from_vec(path.into_bytes()).into())
}

#[cfg(not(target_vendor = "apple"))]
fn current_path(file: &File) -> io::Result<PathBuf> {
    use std::os::fd::AsRawFd;
    fs_err::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::read_to_string;

    fn opened(path: &Path) -> File {
        std::fs::write(path, "first").unwrap();
        File::open(path).unwrap()
    }

    #[test]
    fn each_handle_has_its_own_offset_even_after_a_move() {
        let folder = tempfile::tempdir().unwrap();
        let file = opened(&folder.path().join("old"));
        assert_eq!(read_to_string(&file).unwrap(), "first");
        std::fs::rename(folder.path().join("old"), folder.path().join("new")).unwrap();
        for handle in [reopen(&file).unwrap(), reopen(&file).unwrap()] {
            assert_eq!(read_to_string(handle).unwrap(), "first");
        }
    }

    #[test]
    fn a_file_that_took_its_place_is_not_opened() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("talk");
        let file = opened(&path);
        std::fs::remove_file(&path).unwrap();
        assert_eq!(reopen(&file).unwrap_err().kind(), io::ErrorKind::NotFound);
        std::fs::write(&path, "second").unwrap();
        let refusal = open_same(&file, &path).unwrap_err();
        assert_eq!(refusal.to_string(), "another file has taken its place");
    }
}
