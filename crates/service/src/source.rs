//! From a caller's `url`, `path` or `video_id` to a video, and from a video to its media.

use crate::{Caller, Service};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::sync::OnceCell;
use video_mcp_core::captions::Location;
use video_mcp_core::video::{Details, Video};
use video_mcp_core::{
    Code, Error, Millis, Result, TimeRange, VideoId, error, fail, text, youtube_url,
};
use video_mcp_media::local::{Access, LocalFile};
use video_mcp_media::probe::{Probe, probe};
use video_mcp_media::youtube::Want;
use video_mcp_media::{Input, blocking};
use video_mcp_store::now_ms;
use video_mcp_store::shelf::Held;

/// Declares a tool's arguments with the three ways to name a video first. `#[serde(flatten)]` cannot
/// do it, since it lets unknown fields through.
macro_rules! with_source {
    ($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        #[derive(Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub struct $name {
            /// YouTube link or id. Give exactly one of url, path and video_id.
            pub url: Option<String>,
            /// A video or audio file on the server.
            pub path: Option<String>,
            /// From an earlier result.
            pub video_id: Option<video_mcp_core::VideoId>,
            $($fields)*
        }

        impl $name {
            fn named(&self) -> video_mcp_core::Result<$crate::source::Named> {
                $crate::source::Named::one_of(&self.url, &self.path, &self.video_id)
            }
        }
    };
}
pub(crate) use with_source;

#[derive(Clone, Debug)]
pub enum Named {
    Youtube(VideoId),
    Path(PathBuf),
    Stored(VideoId),
}

impl Named {
    pub fn one_of(
        url: &Option<String>,
        path: &Option<String>,
        video_id: &Option<VideoId>,
    ) -> Result<Self> {
        match (url, path, video_id) {
            (Some(url), None, None) => youtube_url::video_id(url).map(Self::Youtube),
            (None, Some(path), None) if path.len() > 4096 => {
                fail!(InvalidArgument, "path is too long to name a file.")
            }
            (None, Some(path), None) if path.contains("://") => {
                fail!(
                    InvalidArgument,
                    "path takes a plain file name such as /media/talk.mp4. A YouTube link goes in url."
                )
            }
            (None, Some(path), None) => Ok(Self::Path(path.into())),
            (None, None, Some(id)) => Ok(Self::Stored(id.clone())),
            _ => fail!(
                InvalidArgument,
                "Give exactly one of url, path and video_id."
            ),
        }
    }
}

/// A video, and the means to read it. Only the video is journalled.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Source {
    pub video: Video,
    #[serde(skip)]
    file: Arc<OnceCell<(Arc<LocalFile>, Option<Held>)>>,
    #[serde(skip)]
    probe: Arc<OnceCell<Probe>>,
}

pub struct Media {
    pub input: Input,
    pub probe: Probe,
}

pub fn upload_name(id: &VideoId) -> String {
    format!("upload-{id}")
}

impl Source {
    fn of(video: Video) -> Self {
        Self {
            video,
            file: Arc::default(),
            probe: Arc::default(),
        }
    }

    /// A file that has never been seen.
    pub async fn examine(file: Arc<LocalFile>, name: &Path) -> Result<Self> {
        let probe = probe(&Input::File(file.clone())).await?;
        let details = Details {
            language: probe
                .audio
                .as_ref()
                .and_then(|stream| stream.language.clone()),
            chapters: probe.chapters.clone(),
            tracks: probe.tracks.clone(),
            picture: probe.video.as_ref().map(|stream| stream.picture.clone()),
            audio: probe.audio.as_ref().map(|stream| stream.audio.clone()),
            size_bytes: Some(file.size),
            fetched_at: now_ms() / 1000,
            ..Details::default()
        };
        let stem = text::excerpt(
            &text::one_line(&name.file_stem().unwrap_or_default().to_string_lossy()),
            200,
        );
        let video = Video {
            video_id: file.id.clone(),
            title: probe.title.clone().unwrap_or(stem),
            duration: probe.duration,
            details,
        };
        let source = Self::of(video).reading(file, None);
        let _ = source.probe.set(probe);
        Ok(source)
    }

    /// Notes where the file is now, and which caption files are beside it.
    fn reading(mut self, file: Arc<LocalFile>, upload: Option<Held>) -> Self {
        let details = &mut self.video.details;
        details
            .tracks
            .retain(|track| !matches!(track.location, Location::Sidecar(_)));
        details
            .tracks
            .extend(file.sidecars.iter().map(|(track, _)| track.clone()));
        details.path = file.path.to_str().map(PathBuf::from);
        let _ = self.file.set((file, upload));
        self
    }

    pub fn id(&self) -> &VideoId {
        &self.video.video_id
    }

    pub fn open_file(&self) -> Option<&Arc<LocalFile>> {
        self.file.get().map(|(file, _)| file)
    }
}

impl Service {
    /// Uses no network and no child for a video that has been seen. Stores nothing.
    pub(crate) async fn resolve(self: &Arc<Self>, named: Named, caller: &Caller) -> Result<Source> {
        let access = caller
            .access
            .clone()
            .unwrap_or_else(|| self.settings.access.clone());
        match named {
            Named::Youtube(id) => self.youtube_source(&id).await,
            Named::Path(path) => {
                let handed = caller.handed.lock().take();
                let file = blocking(move || {
                    LocalFile::new(handed.map_or_else(|| access.open(&path), Ok)?)
                })
                .await;
                let file = file.map_err(|cause| suggest_upload(cause, caller))?;
                self.check_size(file.size)?;
                match self.known_video(&file.id).await? {
                    Some(video) => Ok(Source::of(video).reading(file, None)),
                    None => Source::examine(file.clone(), &file.path).await,
                }
            }
            Named::Stored(id) => {
                let source = Source::of(
                    self.known_video(&id)
                        .await?
                        .ok_or_else(|| not_in_library(&id))?,
                );
                // What is stored can be read without the media.
                Ok(match self.reopen(&source.video, access).await {
                    Ok((file, upload)) => source.reading(file, upload),
                    Err(_) => source,
                })
            }
        }
    }

    pub(crate) async fn youtube_source(self: &Arc<Self>, id: &VideoId) -> Result<Source> {
        match self.known_video(id).await? {
            Some(video) => Ok(Source::of(video)),
            None => self.extract(id).await,
        }
    }

    pub(crate) async fn extract(self: &Arc<Self>, id: &VideoId) -> Result<Source> {
        Ok(Source::of(self.youtube.extract(id).await?.video.clone()))
    }

    /// From the library, or from a job that has yet to store it.
    pub(crate) async fn known_video(self: &Arc<Self>, id: &VideoId) -> Result<Option<Video>> {
        let wanted = id.clone();
        let stored = self
            .blocking(move |service| service.store.library.video(&wanted))
            .await?;
        Ok(stored.or_else(|| {
            self.jobs
                .works_on(id)
                .iter()
                .find_map(|work| Some(work.spec.source()?.video.clone()))
        }))
    }

    /// Adds the video to the library, unless it is there as it is.
    pub(crate) async fn remember(self: &Arc<Self>, source: &Source) -> Result<()> {
        let video = source.video.clone();
        self.blocking(
            move |service| match service.store.library.video(&video.video_id)? {
                Some(stored) if stored == video => Ok(()),
                _ => service.store.library.put_video(&video),
            },
        )
        .await
    }

    async fn reopen(
        self: &Arc<Self>,
        video: &Video,
        access: Access,
    ) -> Result<(Arc<LocalFile>, Option<Held>)> {
        let (id, path) = (video.video_id.clone(), video.details.path.clone());
        self.blocking(move |service| {
            if let Some(upload) = service.store.shelf.get(&upload_name(&id)) {
                return Ok((
                    LocalFile::named(id, &upload.folder.join("media"))?,
                    Some(upload),
                ));
            }
            let file = LocalFile::new(access.open(&path.ok_or_else(gone)?).map_err(|_| gone())?)?;
            if file.id != id {
                fail!(
                    SourceChanged,
                    "The file has changed since it was last read. Pass it as path again."
                );
            }
            Ok((file, None))
        })
        .await
    }

    /// Fails before any job is made if the video's file is not to be had.
    pub(crate) fn require_media(&self, source: &Source) -> Result<()> {
        if source.id().is_local() && source.open_file().is_none() {
            Err(gone())
        } else {
            Ok(())
        }
    }

    /// Opens the file, or the YouTube stream with `cache` for its bytes.
    pub(crate) async fn media(
        self: &Arc<Self>,
        source: &Source,
        want: Want,
        cache: &Path,
    ) -> Result<Media> {
        if !source.id().is_local() {
            let input = self
                .youtube
                .open(source.id(), want, cache, self.settings.limits.source_bytes)
                .await?;
            return Ok(Media {
                probe: probe(&input).await?,
                input,
            });
        }
        // Only a resumed job comes here without its file, and its path was allowed when it was made.
        let (file, _) = source
            .file
            .get_or_try_init(|| self.reopen(&source.video, Access::anywhere()))
            .await?;
        file.verify_unchanged()?;
        let input = Input::File(file.clone());
        Ok(Media {
            probe: source
                .probe
                .get_or_try_init(|| probe(&input))
                .await?
                .clone(),
            input,
        })
    }

    pub(crate) fn check_size(&self, bytes: u64) -> Result<()> {
        let limit = self.settings.limits.source_bytes;
        if bytes > limit {
            fail!(
                LimitExceeded,
                "The file is larger than the limit of {} MiB (VIDEO_MCP_MAX_SOURCE_GIB).",
                limit >> 20
            );
        }
        Ok(())
    }

    /// The length of the part of the video in `range`, unless that is over the limit.
    pub(crate) fn check_length(&self, video: &Video, range: TimeRange) -> Result<Millis> {
        let (length, limit) = (
            range.within(video.duration.max(Millis(1)))?.length(),
            self.settings.limits.duration,
        );
        if length > limit {
            fail!(
                TooLong,
                "That is {} of video, and the limit is {} (MAX_DURATION_SEC). Ask for a shorter range, or use get_subtitles.",
                length.clock(),
                limit.clock()
            );
        }
        Ok(length)
    }
}

pub fn not_in_library(id: &VideoId) -> Error {
    error!(
        NotFound,
        "{id} is not in the library. Name the video by url or path, or see list_transcripts."
    )
}

pub fn gone() -> Error {
    error!(
        SourceGone,
        "The video's file is gone, changed, expired or outside the allowed folders. Pass it as path, or upload it, again."
    )
}

fn suggest_upload(mut cause: Error, caller: &Caller) -> Error {
    if let (Code::PathNotAllowed | Code::NotFound, Some(url)) = (cause.code, &caller.upload_url) {
        cause.message += &format!(
            " If the file is on your machine, upload it and pass the video_id that comes back: \
             curl -X POST -T FILE '{url}?name=NAME' (with -H 'Authorization: Bearer TOKEN' if you use one)"
        );
    }
    cause
}
