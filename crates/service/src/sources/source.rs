//! A video, and the open file that it is read from.

use super::hashes::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::captions::{Location, Track};
use video_mcp_core::video::{Details, Video};
use video_mcp_core::{Error, Result, SourceKind, VideoId, audio_tracks, error, text};
use video_mcp_media::local::LocalFile;
use video_mcp_media::probe::Probe;
use video_mcp_store::now_ms;
use video_mcp_store::shelf::Held;

const TITLE_CHARS: usize = 200;

#[derive(Clone)]
pub struct Source {
    pub video: Arc<Video>,
    /// `None` for YouTube, and for a file that is gone or has yet to be opened again.
    pub(super) file: Option<Arc<LocalFile>>,
    /// Keeps an upload from expiring.
    pub(super) upload: Option<Held>,
}

impl Source {
    pub(crate) fn unopened(video: Video) -> Self {
        Self {
            video: Arc::new(video),
            file: None,
            upload: None,
        }
    }

    /// Notes where the file is now, and which caption files are beside it.
    pub(super) fn at_path(mut video: Video, file: Arc<LocalFile>, hash: Hash) -> Self {
        let details = &mut video.details;
        details
            .tracks
            .retain(|track| !matches!(track.location, Location::Sidecar(_)));
        details
            .tracks
            .extend(file.sidecars.iter().map(|sidecar| sidecar.track.clone()));
        // JSON cannot hold a name that is not UTF-8.
        details.path = file.path.to_str().map(PathBuf::from);
        details.sha256 = Some(hash.hex());
        Self {
            file: Some(file),
            ..Self::unopened(video)
        }
    }

    pub fn id(&self) -> &VideoId {
        &self.video.video_id
    }

    /// The open file, or `source_gone`.
    pub(crate) fn file(&self) -> Result<&Arc<LocalFile>> {
        self.file.as_ref().ok_or_else(gone)
    }

    /// The open caption file of this track, if it is one beside the video.
    pub(crate) fn sidecar(&self, track: &Track) -> Option<&Arc<LocalFile>> {
        let mut sidecars = self.file.as_ref()?.sidecars.iter();
        sidecars
            .find(|sidecar| sidecar.track == *track)
            .map(|sidecar| &sidecar.file)
    }

    /// Fails if the video's file is not to be had.
    pub(crate) fn ensure_readable(&self) -> Result<()> {
        match self.id().kind() {
            SourceKind::Youtube => Ok(()),
            SourceKind::File => self.file().map(drop),
        }
    }
}

pub(super) fn describe(probe: Probe, video_id: VideoId, name: &Path, size_bytes: u64) -> Video {
    let stem = name.file_stem().unwrap_or_default().to_string_lossy();
    let main = audio_tracks::main_track(&probe.audio_tracks, None);
    let details = Details {
        language: main.and_then(|track| track.language.clone()),
        chapters: probe.chapters,
        tracks: probe.tracks,
        picture: probe.video.map(|stream| stream.picture),
        audio: main.map(Into::into),
        audio_tracks: probe.audio_tracks,
        size_bytes: Some(size_bytes),
        fetched_at: now_ms() / 1000,
        ..Details::default()
    };
    Video {
        video_id,
        title: probe
            .title
            .unwrap_or_else(|| text::excerpt(&text::one_line(&stem), TITLE_CHARS)),
        duration: probe.duration,
        details,
    }
}

pub fn gone() -> Error {
    error!(
        SourceGone,
        "The video's file is gone, changed, expired or outside the allowed folders. Pass it as \
         path, or upload it, again."
    )
}
