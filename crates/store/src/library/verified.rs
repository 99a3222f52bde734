//! Remembers which transcript files have been found sound, so that reading a page of a long
//! transcript does not parse and render all of it again.

use super::file_name;
use crate::files::Stamp;
use hashlink::LruCache;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use video_mcp_core::transcript::Format;

const FILES_REMEMBERED: usize = 2048;

/// A file and the `transcript.json` beside it, as they were at one moment.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Version {
    path: PathBuf,
    file: Option<Stamp>,
    json: Option<Stamp>,
}

impl Version {
    /// Take it before reading the file, so that a change during the read is not missed.
    pub fn of(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            file: Stamp::of(path),
            json: Stamp::of(&path.with_file_name(file_name(Format::Json))),
        }
    }
}

/// A set of the most recently used versions.
pub struct Versions(Mutex<LruCache<Version, ()>>);

impl Default for Versions {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(FILES_REMEMBERED)))
    }
}

impl Versions {
    pub fn contains(&self, version: &Version) -> bool {
        self.0.lock().get(version).is_some()
    }

    /// A version that is no longer the current one is ignored.
    pub fn insert(&self, version: Version) {
        if version.file.is_some() && version == Version::of(&version.path) {
            self.0.lock().insert(version, ());
        }
    }
}
