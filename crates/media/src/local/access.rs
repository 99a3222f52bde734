//! Which of a user's files may be opened, and opening them safely.

use super::sidecars;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use video_mcp_core::{Error, Result, error, fail};

/// Which files may be opened.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Access {
    /// Absolute.
    pub folders: Vec<PathBuf>,
    pub hard_links: bool,
}

impl Access {
    /// For a file that its owner named: wherever it is.
    pub fn anywhere() -> Self {
        Self {
            folders: vec![PathBuf::from("/")],
            hard_links: true,
        }
    }

    /// Opens the file and the caption files beside it. A relative path starts at an allowed folder.
    pub fn open(&self, path: &Path) -> Result<Opened> {
        let (path, file) = self.open_one(path)?;
        let open = |name: PathBuf| {
            let (_, file) = self.open_one(&name).ok()?;
            Some((name, file))
        };
        let sidecars = sidecars::beside(&path)
            .into_iter()
            .filter_map(open)
            .collect();
        Ok(Opened {
            path,
            file,
            sidecars,
        })
    }

    fn open_one(&self, path: &Path) -> Result<(PathBuf, File)> {
        let shown = path.display();
        let resolved = self.folders.iter().find_map(|folder| {
            let (root, real) = (
                folder.canonicalize().ok()?,
                folder.join(path).canonicalize().ok()?,
            );
            real.starts_with(&root).then_some((root, real))
        });
        let Some((root, real)) = resolved else {
            return Err(self.refusal(path));
        };
        // Non-blocking, or a FIFO would hang here. The folder's handle stops a link swapped in
        // meanwhile.
        let mut options = OpenOptions::new();
        options
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
        let inside = Path::new(".").join(real.strip_prefix(&root).map_err(Error::internal)?);
        let file = Dir::open_ambient_dir(&root, cap_std::ambient_authority())
            .and_then(|folder| folder.open_with(inside, &options))
            .map_err(|cause| error!(PathNotAllowed, "{shown} cannot be opened: {cause}."))?
            .into_std();
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            fail!(
                InvalidMedia,
                "{shown} is not a regular file. Give the path of one video or audio file."
            );
        }
        if metadata.nlink() > 1 && !self.hard_links {
            fail!(
                PathNotAllowed,
                "{shown} has several hard links, so it may be a file from outside the allowed folders. \
                 Copy it, or have the operator set VIDEO_MCP_ALLOW_HARD_LINKS."
            );
        }
        Ok((real, file))
    }

    /// Says nothing of what exists outside the allowed folders.
    fn refusal(&self, path: &Path) -> Error {
        let shown = path.display();
        if self.folders.is_empty() {
            return error!(
                PathNotAllowed,
                "No folder is open to path: the operator must start video-mcp with --allow-dir DIR."
            );
        }
        let absent_inside = |folder: &PathBuf| {
            let (whole, Ok(root)) = (folder.join(path), folder.canonicalize()) else {
                return false;
            };
            let absent = |path: &Path| {
                path.symlink_metadata()
                    .is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
            };
            let existing = whole
                .ancestors()
                .find(|ancestor| !absent(ancestor))
                .filter(|found| *found != whole);
            !whole
                .components()
                .any(|part| part == Component::ParentDir && root != Path::new("/"))
                && existing
                    .and_then(|found| found.canonicalize().ok())
                    .is_some_and(|real| real.starts_with(root))
        };
        if self.folders.iter().any(absent_inside) {
            return error!(NotFound, "{shown} does not exist. Check the name.");
        }
        let folders: Vec<_> = self
            .folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        error!(
            PathNotAllowed,
            "{shown} is not inside an allowed folder ({}).",
            folders.join(", ")
        )
    }
}

/// Open handles, which one process can pass to another.
pub struct Opened {
    pub path: PathBuf,
    pub file: File,
    pub sidecars: Vec<(PathBuf, File)>,
}
