//! From a caller's `url`, `path` or `video_id` to a video, and the means to read it.

mod hashes;
mod known;
mod named;
mod sampled_ids;
mod source;
mod upload;

pub(crate) use named::{Named, with_source};
pub use source::Source;
pub(crate) use source::gone;
pub use upload::Upload;

use crate::disk::Disk;
use crate::media::Media;
use crate::tasks::{Tasks, blocking};
use crate::{Caller, Limits, Settings};
use hashes::Hashes;
use known::KnownVideos;
use sampled_ids::SampledIds;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::captions::Location;
use video_mcp_core::video::Video;
use video_mcp_core::{Error, Result, SourceKind, TimeRange, VideoId, error, fail};
use video_mcp_media::local::{Access, LocalFile};
use video_mcp_store::Store;
use video_mcp_store::shelf::Shelf;

pub struct Sources {
    known: Arc<KnownVideos>,
    hashes: Arc<Hashes>,
    sampled_ids: SampledIds,
    media: Arc<dyn Media>,
    shelf: Arc<Shelf>,
    disk: Arc<Disk>,
    access: Access,
    pub(crate) limits: Limits,
    /// The longest that a call waits.
    pub(crate) wait: Duration,
}

impl Sources {
    pub(crate) fn new(
        settings: &Settings,
        store: &Store,
        media: &Arc<dyn Media>,
        disk: &Arc<Disk>,
        tasks: &Tasks,
    ) -> Self {
        let known = Arc::new(KnownVideos::new(store.library.clone()));
        let hashes = Arc::new(Hashes::new(store.journal.clone(), tasks.clone()));
        Self {
            sampled_ids: SampledIds::new(store.library.clone(), known.clone(), hashes.clone()),
            known,
            hashes,
            media: media.clone(),
            shelf: store.shelf.clone(),
            disk: disk.clone(),
            access: settings.access.clone(),
            limits: settings.limits,
            wait: settings.wait,
        }
    }

    /// Finds the video. One that has been seen costs no network, no child and no reading.
    ///
    /// `to_decode` is the part that the caller will decode, if any. A new file in which that is
    /// too long is refused before it is read.
    pub(crate) async fn resolve(
        &self,
        named: Named,
        to_decode: Option<TimeRange>,
        caller: &Caller,
    ) -> Result<Source> {
        let access = caller.access.clone().unwrap_or_else(|| self.access.clone());
        let resolve = async {
            match named {
                Named::Youtube(id) => self.youtube(&id).await,
                Named::Path(path) => {
                    let opened = caller.opened_file.lock().take();
                    let open =
                        move || LocalFile::new(opened.map_or_else(|| access.open(&path), Ok)?);
                    self.identify(blocking(open).await?, to_decode).await
                }
                Named::Stored(id) => {
                    let source = Source::unopened(self.video(&id).await?);
                    // What is stored can be read without the media.
                    self.fill_in(self.open(&source, access).await.unwrap_or(source))
                        .await
                }
            }
        };
        caller.within(self.wait, resolve).await
    }

    /// From the library, or from a job that has yet to store it.
    pub(crate) async fn video(&self, id: &VideoId) -> Result<Video> {
        self.known.get(id).await?.ok_or_else(|| not_in_library(id))
    }

    /// Asks YouTube only about a video that is not known.
    pub(crate) async fn youtube(&self, id: &VideoId) -> Result<Source> {
        match self.known.get(id).await? {
            Some(video) => self.fill_in(self.known.lend(Source::unopened(video))).await,
            None => self.fetch(id).await,
        }
    }

    /// Asks YouTube.
    pub(crate) async fn fetch(&self, id: &VideoId) -> Result<Source> {
        Ok(self
            .known
            .lend(Source::unopened(self.media.video(id).await?)))
    }

    /// Tells an outage, which is worth waiting for, from one request that keeps failing.
    pub(crate) async fn ensure_reachable(&self, id: &VideoId) -> Result<()> {
        match id.kind() {
            SourceKind::File => Ok(()),
            SourceKind::Youtube => {
                self.media.forget(id);
                self.media.video(id).await.map(drop)
            }
        }
    }

    /// Adds the video to the library, unless it is there as it is.
    pub(crate) async fn remember(&self, source: &Source) -> Result<()> {
        self.known.store(source.video.clone()).await
    }

    /// Drops YouTube's recent answer on a video, and which files had its `sha256`.
    pub(crate) async fn forget(&self, id: &VideoId, sha256: Option<String>) -> Result<()> {
        self.media.forget(id);
        match sha256 {
            Some(hash) => self.hashes.forget(hash).await,
            None => Ok(()),
        }
    }

    /// Readies the source of a resumed job, whose file is opened only when the job runs.
    pub(crate) fn adopt(&self, source: &mut Source) {
        source.upload = self.held_upload(source.id());
        self.sampled_ids.note(&source.video);
        self.known.lend(source.clone());
    }

    /// A job's source, ready to read. Its path was allowed when the job was made.
    pub(crate) async fn reopen(&self, source: &Source) -> Result<Source> {
        match source.ensure_readable() {
            Ok(()) => Ok(source.clone()),
            Err(_) => self.open(source, Access::anywhere()).await,
        }
    }

    /// Fails if the file's bytes are no longer the video's. For just before a result is stored.
    pub(crate) async fn confirm_unchanged(&self, source: &Source) -> Result<()> {
        match source.file.as_ref().filter(|_| source.upload.is_none()) {
            Some(file) => self.verified_hash(&source.video, file).await.map(drop),
            None => Ok(()),
        }
    }

    /// Whether the file's header says how long it is.
    pub(crate) async fn states_length(&self, source: &Source) -> Result<bool> {
        Ok(self.media.probe(source.file()?).await?.states_length)
    }

    /// What the caption files beside the video hold now.
    pub(crate) async fn sidecar_hashes(&self, source: &Source) -> Result<Vec<String>> {
        let sidecars = source.file.iter().flat_map(|file| &file.sidecars);
        let mut hashes = Vec::new();
        for sidecar in sidecars {
            hashes.push(self.hashes.of(&sidecar.file).await?.hex());
        }
        Ok(hashes)
    }

    async fn identify(&self, file: Arc<LocalFile>, to_decode: Option<TimeRange>) -> Result<Source> {
        self.limits.check_size(file.size)?;
        let hash = match self.hashes.known(&file).await? {
            Some(hash) => hash,
            None => {
                // Probing is quick, and reading the whole file is not.
                let duration = self.media.probe(&file).await?.duration;
                if let Some(range) = to_decode {
                    self.limits.check_length(duration, range)?;
                }
                self.hashes.of(&file).await?
            }
        };
        let known = match self.sampled_ids.find(&file, hash).await? {
            Some(video) => Some(video),
            None => self.known.get(&hash.video_id()).await?,
        };
        let video = match known {
            Some(video) => video,
            None => self.describe(&file, hash.video_id(), &file.path).await?,
        };
        self.fill_in(self.known.lend(Source::at_path(video, file, hash)))
            .await
    }

    /// Looks at the media again if the library recovered the video with only a title and a length,
    /// or if a file's record is from before audio tracks were listed and lengths were measured.
    async fn fill_in(&self, source: Source) -> Result<Source> {
        let details = &source.video.details;
        let is_outdated =
            source.file.is_some() && details.audio.is_some() && details.audio_tracks.is_empty();
        if details.fetched_at != 0 && !is_outdated {
            return Ok(source);
        }
        match (source.id().kind(), &source.file) {
            // What is stored can be read without YouTube.
            (SourceKind::Youtube, _) => Ok(self.fetch(source.id()).await.unwrap_or(source)),
            (SourceKind::File, None) => Ok(source),
            (SourceKind::File, Some(file)) => {
                let mut video = self.describe(file, source.id().clone(), &file.path).await?;
                let recovered = Video::clone(&source.video);
                video.title = recovered.title;
                video.details.path = recovered.details.path;
                video.details.sha256 = recovered.details.sha256;
                let tracks = recovered.details.tracks.into_iter();
                video
                    .details
                    .tracks
                    .extend(tracks.filter(|track| matches!(track.location, Location::Sidecar(_))));
                Ok(self.known.lend(Source {
                    video: Arc::new(video),
                    ..source
                }))
            }
        }
    }

    /// A file that has never been seen. Without a title of its own it gets the stem of `name`.
    async fn describe(&self, file: &Arc<LocalFile>, id: VideoId, name: &Path) -> Result<Video> {
        Ok(source::describe(
            self.media.probe(file).await?,
            id,
            name,
            file.size,
        ))
    }

    /// Opens the video's file where it was last seen, if `access` allows that, or else its upload.
    async fn open(&self, source: &Source, access: Access) -> Result<Source> {
        let video = source.video.as_ref();
        let mut failure = match video.video_id.kind() {
            SourceKind::Youtube => return Ok(self.known.lend(source.clone())),
            SourceKind::File => gone(),
        };
        // The file may have moved, and been seen again, while a job waited.
        let latest = self.known.get(&video.video_id).await?;
        let mut paths: Vec<PathBuf> = video.details.path.iter().cloned().collect();
        paths.extend(latest.and_then(|latest| latest.details.path));
        paths.dedup();
        for path in paths
            .into_iter()
            .filter(|path| !upload::is_upload(path, &video.video_id))
        {
            let access = access.clone();
            let Ok(file) = blocking(move || LocalFile::new(access.open(&path)?)).await else {
                continue;
            };
            match self.verified_hash(video, &file).await {
                Ok(hash) => return Ok(self.known.lend(Source::at_path(video.clone(), file, hash))),
                Err(cause) => failure = cause,
            }
        }
        match self.open_upload(video).await? {
            Some(source) => Ok(self.known.lend(source)),
            None => Err(failure),
        }
    }

    /// The file's hash, if its bytes are those of the video.
    async fn verified_hash(&self, video: &Video, file: &Arc<LocalFile>) -> Result<hashes::Hash> {
        if video
            .details
            .size_bytes
            .is_none_or(|size| size == file.size)
        {
            let hash = self.hashes.of(file).await?;
            let is_same = match &video.details.sha256 {
                Some(recorded) => *recorded == hash.hex(),
                None => {
                    hash.video_id() == video.video_id
                        || sampled_ids::of(file).await? == video.video_id
                }
            };
            if is_same {
                return Ok(hash);
            }
        }
        fail!(
            SourceChanged,
            "The file has changed since it was last read. Pass it as path again."
        )
    }
}

pub(crate) fn not_in_library(id: &VideoId) -> Error {
    error!(
        NotFound,
        "{id} is not in the library. Name the video by url or path, or see list_transcripts."
    )
}
