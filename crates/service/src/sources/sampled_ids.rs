//! Keeps the ids that format 1 gave to files, from their size, time and three samples.
//!
//! Two files can have one such id. So each is tied to one hash when its file is next met, and
//! from then on only those bytes get it.

use super::hashes::{Hash, Hashes};
use super::known::KnownVideos;
use crate::tasks::{blocking, blocking_on};
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use tokio::sync::OnceCell;
use video_mcp_core::video::Video;
use video_mcp_core::{Result, SourceKind, VideoId};
use video_mcp_media::local::{Access, LocalFile};
use video_mcp_store::Library;

const SAMPLE_BYTES: u64 = 64 << 10;

pub struct SampledIds {
    library: Arc<Library>,
    known: Arc<KnownVideos>,
    hashes: Arc<Hashes>,
    by_size: Mutex<HashMap<u64, BTreeSet<VideoId>>>,
    library_listed: OnceCell<()>,
}

impl SampledIds {
    pub fn new(library: Arc<Library>, known: Arc<KnownVideos>, hashes: Arc<Hashes>) -> Self {
        Self {
            library,
            known,
            hashes,
            by_size: Mutex::default(),
            library_listed: OnceCell::new(),
        }
    }

    /// Remembers the video if its id may be a sampled one.
    pub fn note(&self, video: &Video) {
        let bytes = video
            .details
            .sha256
            .as_ref()
            .and_then(|hash| hex::decode(hash).ok());
        let may_be_sampled = match video.video_id.kind() {
            SourceKind::File => bytes.is_none_or(|hash| VideoId::local(&hash) != video.video_id),
            SourceKind::Youtube => false,
        };
        if let Some(size) = video.details.size_bytes.filter(|_| may_be_sampled) {
            self.by_size
                .lock()
                .entry(size)
                .or_default()
                .insert(video.video_id.clone());
        }
    }

    /// The video that holds these bytes under a sampled id, if there is one.
    pub async fn find(&self, file: &Arc<LocalFile>, hash: Hash) -> Result<Option<Video>> {
        self.library_listed
            .get_or_try_init(|| self.list_library())
            .await?;
        let mut ids = self
            .by_size
            .lock()
            .get(&file.size)
            .cloned()
            .unwrap_or_default();
        // Format 1 already named uploads by their hash.
        ids.remove(&hash.video_id());
        let mut matching = Vec::new();
        for id in ids {
            let Some(mut video) = self.known.get(&id).await? else {
                continue;
            };
            if video.details.sha256.is_none() {
                self.tie_to_a_hash(&mut video, file).await?;
            }
            if video.details.sha256 == Some(hash.hex()) {
                matching.push(video);
            }
        }
        // Format 1 gave each copy an id of its own, which that copy keeps.
        let own_id = if matching.len() > 1 {
            Some(of(file).await?)
        } else {
            None
        };
        Ok(matching
            .into_iter()
            .min_by_key(|video| Some(&video.video_id) != own_id.as_ref()))
    }

    /// Takes the hash of the file where it was last seen. Only if that is gone can `candidate` be
    /// the original, moved.
    async fn tie_to_a_hash(&self, video: &mut Video, candidate: &Arc<LocalFile>) -> Result<()> {
        let path = video.details.path.clone().unwrap_or_default();
        let last_seen = blocking(move || LocalFile::new(Access::anywhere().open(&path)?)).await;
        for file in last_seen.iter().chain([candidate]) {
            if file.size == candidate.size && of(file).await? == video.video_id {
                video.details.sha256 = Some(self.hashes.of(file).await?.hex());
                return self.known.store(Arc::new(video.clone())).await;
            }
        }
        Ok(())
    }

    async fn list_library(&self) -> Result<()> {
        let videos = blocking_on(&self.library, |library| {
            let files = library
                .video_ids()?
                .into_iter()
                .filter(|id| id.kind() == SourceKind::File);
            Ok(files
                .filter_map(|id| library.video(&id).ok()?)
                .collect::<Vec<_>>())
        });
        videos.await?.iter().for_each(|video| self.note(video));
        Ok(())
    }
}

/// The id that format 1 would give the file.
pub async fn of(file: &Arc<LocalFile>) -> Result<VideoId> {
    blocking_on(file, |file| {
        let modified = file.stamp()?.modified;
        let header = format!(
            "{} {} {}\n",
            file.size, modified.seconds, modified.nanoseconds
        );
        let mut fingerprint = header.into_bytes();
        let last = file.size.saturating_sub(SAMPLE_BYTES);
        for offset in [0, last / 2, last] {
            fingerprint.extend(file.read(offset, SAMPLE_BYTES)?);
        }
        Ok(VideoId::local(&fingerprint))
    })
    .await
}
