//! A user's file is opened once, safely. Everything after that reads the open handle.

mod access;
pub(crate) mod framing;
mod sidecars;
mod stamp;

pub use access::{Access, Opened};
pub use sidecars::MAX_SIDECARS;
pub use stamp::{FileTime, Stamp};

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::captions::Track;
use video_mcp_core::{Error, Result, error};

pub struct LocalFile {
    pub path: PathBuf,
    pub size: u64,
    pub sidecars: Vec<Sidecar>,
    file: Arc<File>,
    modified: FileTime,
}

/// A caption file beside a video.
pub struct Sidecar {
    pub track: Track,
    pub file: Arc<LocalFile>,
}

impl LocalFile {
    pub fn new(opened: Opened) -> Result<Arc<Self>> {
        let mut sidecars = Vec::new();
        for (path, file) in opened.sidecars {
            if let Some(track) = sidecars::track_of(&opened.path, &path) {
                sidecars.push(Sidecar {
                    track,
                    file: Self::of(path, file, Vec::new())?,
                });
            }
        }
        Self::of(opened.path, opened.file, sidecars)
    }

    /// A file that the daemon wrote itself.
    pub fn own(path: &Path) -> Result<Arc<Self>> {
        Self::of(
            path.to_owned(),
            fs_err::File::open(path)?.into(),
            Vec::new(),
        )
    }

    fn of(path: PathBuf, file: File, sidecars: Vec<Sidecar>) -> Result<Arc<Self>> {
        let Stamp { size, modified, .. } = Stamp::of(&file.metadata()?);
        Ok(Arc::new(Self {
            path,
            size,
            sidecars,
            file: Arc::new(file),
            modified,
        }))
    }

    pub(crate) fn handle(&self) -> Arc<File> {
        self.file.clone()
    }

    /// Up to `length` bytes.
    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(self.size.saturating_sub(offset)) as usize];
        self.read_into(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Fills as much of `buffer` as the file has bytes for, and returns that part.
    pub fn read_into<'a>(&self, buffer: &'a mut [u8], offset: u64) -> Result<&'a [u8]> {
        let length = self.size.saturating_sub(offset).min(buffer.len() as u64);
        let bytes = &mut buffer[..length as usize];
        match self.file.read_exact_at(bytes, offset) {
            Ok(()) => Ok(bytes),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Err(changed_while_read()),
            Err(cause) => {
                let path = self.path.display();
                Err(error!(InvalidMedia, "{path} cannot be read: {cause}.").caused_by(cause))
            }
        }
    }

    /// The file's state now. Fails if its size or time of writing is not what it was opened with.
    pub fn stamp(&self) -> Result<Stamp> {
        let stamp = Stamp::of(&self.file.metadata()?);
        if stamp.size != self.size || stamp.modified != self.modified {
            return Err(changed_while_read());
        }
        Ok(stamp)
    }

    pub fn verify_unchanged(&self) -> Result<()> {
        self.stamp().map(drop)
    }
}

pub fn changed_while_read() -> Error {
    error!(
        SourceChanged,
        "The file changed while it was being read. Ask again once it is finished."
    )
}
