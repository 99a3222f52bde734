//! Opens a user's file once, safely. Everything after that reads the open handle.

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::captions::{Kind, Location, Track};
use video_mcp_core::{Error, Result, VideoId, error, fail, language};

const SAMPLE_BYTES: u64 = 64 << 10;
const SIDECAR_EXTENSIONS: [&str; 5] = ["srt", "vtt", "json3", "ass", "ssa"];
const SIDECAR_MARKS: [&str; 5] = ["auto", "cc", "default", "forced", "sdh"];
pub const MAX_SIDECARS: usize = 64;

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
        let names = path
            .parent()
            .and_then(|folder| folder.read_dir().ok())
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<PathBuf> = names.map(|entry| entry.path()).collect();
        names.retain(|sidecar| sidecar_track(&path, sidecar).is_some());
        names.sort();
        let sidecars = names
            .into_iter()
            .filter_map(|name| Some((self.open_one(&name).ok()?.1, name)));
        let sidecars = sidecars
            .map(|(file, name)| (name, file))
            .take(MAX_SIDECARS)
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
        // Non-blocking, or a FIFO would hang here. The folder's handle stops a link swapped in meanwhile.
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

pub struct LocalFile {
    pub id: VideoId,
    pub path: PathBuf,
    pub size: u64,
    pub sidecars: Vec<(Track, Arc<LocalFile>)>,
    file: Arc<File>,
    modified: (i64, i64),
}

impl LocalFile {
    /// The id follows size, modification time and sampled content: an edit changes it, a move does not.
    pub fn new(opened: Opened) -> Result<Arc<Self>> {
        Self::identify(opened).map(Arc::new)
    }

    /// One of our own files, whose id is known.
    pub fn named(id: VideoId, path: &Path) -> Result<Arc<Self>> {
        let opened = Opened {
            path: path.to_owned(),
            file: File::open(path)?,
            sidecars: Vec::new(),
        };
        Ok(Arc::new(Self {
            id,
            ..Self::identify(opened)?
        }))
    }

    fn identify(
        Opened {
            path,
            file,
            sidecars,
        }: Opened,
    ) -> Result<Self> {
        let metadata = file.metadata()?;
        let (size, modified) = (metadata.len(), (metadata.mtime(), metadata.mtime_nsec()));
        let mut fingerprint = format!("{size} {} {}\n", modified.0, modified.1).into_bytes();
        let last = size.saturating_sub(SAMPLE_BYTES);
        for offset in [0, last / 2, last] {
            fingerprint.extend(read_at(&file, offset, SAMPLE_BYTES.min(size))?);
        }
        let sidecars = sidecars.into_iter().filter_map(|(name, file)| {
            let track = sidecar_track(&path, &name)?;
            Some(
                Self::new(Opened {
                    path: name,
                    file,
                    sidecars: Vec::new(),
                })
                .map(|file| (track, file)),
            )
        });
        let sidecars = sidecars.collect::<Result<_>>()?;
        Ok(Self {
            id: VideoId::local(&fingerprint),
            path,
            size,
            sidecars,
            file: Arc::new(file),
            modified,
        })
    }

    pub(crate) fn handle(&self) -> Arc<File> {
        self.file.clone()
    }

    /// Up to `length` bytes.
    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        read_at(
            &self.file,
            offset,
            length.min(self.size.saturating_sub(offset)),
        )
    }

    pub fn verify_unchanged(&self) -> Result<()> {
        let now = self.file.metadata()?;
        if now.len() != self.size || (now.mtime(), now.mtime_nsec()) != self.modified {
            fail!(
                SourceChanged,
                "The file changed while it was being read. Ask again once it is finished."
            );
        }
        Ok(())
    }
}

fn read_at(file: &File, offset: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

/// `talk.srt`, `talk.en.vtt` and `Talk.mp4.pt-BR.sdh.SRT` belong to `talk.mp4`. `talk.part2.srt` does not.
fn sidecar_track(video: &Path, sidecar: &Path) -> Option<Track> {
    let lower = |part: Option<&std::ffi::OsStr>| Some(part?.to_str()?.to_lowercase());
    let name = sidecar.file_name()?.to_str()?;
    if !SIDECAR_EXTENSIONS.contains(&lower(sidecar.extension())?.as_str()) || sidecar == video {
        return None;
    }
    let (video_stem, video_extension) = (lower(video.file_stem())?, lower(video.extension()));
    let parts: Vec<&str> = sidecar.file_stem()?.to_str()?.split('.').collect();
    let (stem, marks) = parts.split_at_checked(video_stem.split('.').count())?;
    if stem.join(".").to_lowercase() != video_stem {
        return None;
    }
    let mut track = Track {
        language: None,
        kind: Kind::Manual,
        translated: false,
        location: Location::Sidecar(name.to_owned()),
    };
    for mark in marks {
        let lower = mark.to_lowercase();
        if lower == "auto" || lower.ends_with("-orig") {
            track.kind = Kind::Auto;
        }
        if !SIDECAR_MARKS.contains(&lower.as_str()) && Some(&lower) != video_extension.as_ref() {
            track.language = Some(
                language::is_tag(mark).then(|| language::tidy(mark.trim_end_matches("-orig")))?,
            );
        }
    }
    Some(track)
}
