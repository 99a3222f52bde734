//! Files that come over HTTP: kept for a day as a video, or used once and forgotten.

use super::hashes::Hash;
use super::{Source, Sources};
use crate::tasks::{blocking, blocking_on};
use futures::{Stream, StreamExt};
use sha2::{Digest, Sha256};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;
use video_mcp_core::video::Video;
use video_mcp_core::{Result, VideoId, error, fail};
use video_mcp_media::local::LocalFile;
use video_mcp_store::shelf::Held;

const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const SILENT_SENDER: Duration = Duration::from_secs(60);
const CHECK_SPACE_EVERY: u64 = 64 << 20;
const FILE_NAME: &str = "media";

/// Goes from the disk when it is dropped.
pub struct Upload {
    folder: TempDir,
    file: Arc<LocalFile>,
    hash: Hash,
}

pub struct KeptUpload {
    pub video: Arc<Video>,
    /// Unix milliseconds.
    pub expires_at_ms: i64,
}

impl Sources {
    /// Streams a file to disk. `length` lets one that is too large be refused at once.
    pub async fn receive<B: AsRef<[u8]>>(
        &self,
        length: Option<u64>,
        chunks: impl Stream<Item = Result<B>>,
    ) -> Result<Upload> {
        self.limits.check_size(length.unwrap_or(0))?;
        self.disk.ensure_space(length.unwrap_or(0))?;
        let folder = self.disk.scratch_folder()?;
        let path = folder.path().join(FILE_NAME);
        let mut file = fs_err::File::create(&path)?;
        let mut hasher = Sha256::new();
        let mut size = 0;
        let mut chunks = std::pin::pin!(chunks);
        let stalled = |_| error!(Timeout, "The upload stalled. Send it again.");
        while let Some(chunk) = tokio::time::timeout(SILENT_SENDER, chunks.next())
            .await
            .map_err(stalled)?
        {
            let chunk = chunk?;
            let bytes = chunk.as_ref();
            let size_before = size;
            size += bytes.len() as u64;
            self.limits.check_size(size)?;
            if size / CHECK_SPACE_EVERY > size_before / CHECK_SPACE_EVERY {
                self.disk.ensure_space(CHECK_SPACE_EVERY)?;
            }
            tokio::task::block_in_place(|| {
                hasher.update(bytes);
                file.write_all(bytes)
            })?;
        }
        if size == 0 {
            fail!(
                InvalidMedia,
                "The upload is empty. Send the file as the request's body."
            );
        }
        let hash = Hash(hasher.finalize().into());
        Ok(Upload {
            file: LocalFile::own(&path)?,
            folder,
            hash,
        })
    }

    /// Makes the upload a video of the library. The same bytes always get the same id.
    pub(crate) async fn keep_upload(&self, upload: Upload, name: &Path) -> Result<KeptUpload> {
        let Upload { folder, file, hash } = upload;
        let known = match self.known.get(&hash.video_id()).await? {
            Some(video) => Some(video),
            None => self.sampled_ids.find(&file, hash).await?,
        };
        let mut video = match known {
            Some(video) => video,
            None => self.describe(&file, hash.video_id(), name).await?,
        };
        video.details.sha256 = Some(hash.hex());
        let id = video.video_id.clone();
        let held = blocking_on(&self.shelf, move |shelf| {
            let name = shelf_name(&id);
            shelf
                .get(&name)
                .map_or_else(|| shelf.put(&name, &id, folder, LIFETIME), Ok)
        });
        let held = held.await?;
        let video = Arc::new(video);
        self.known.store(video.clone()).await?;
        self.disk.evict().await;
        Ok(KeptUpload {
            video,
            expires_at_ms: held.expires_at_ms(),
        })
    }

    /// A source that lasts as long as the upload, and that nothing else learns of.
    pub(crate) async fn passing_source(&self, upload: &Upload) -> Result<Source> {
        let video = self
            .describe(&upload.file, upload.hash.video_id(), Path::new(""))
            .await?;
        Ok(Source {
            file: Some(upload.file.clone()),
            ..Source::unopened(video)
        })
    }

    /// Asking starts the upload's lifetime again.
    pub(super) fn held_upload(&self, id: &VideoId) -> Option<Held> {
        self.shelf.get(&shelf_name(id))
    }

    pub(super) async fn open_upload(&self, video: &Video) -> Result<Option<Source>> {
        let Some(held) = self.held_upload(&video.video_id) else {
            return Ok(None);
        };
        let path = held.folder.join(FILE_NAME);
        Ok(Some(Source {
            file: Some(blocking(move || LocalFile::own(&path)).await?),
            upload: Some(held),
            ..Source::unopened(video.clone())
        }))
    }
}

fn shelf_name(id: &VideoId) -> String {
    format!("upload-{id}")
}

/// Format 1 recorded the place of an upload as the video's path.
pub(super) fn is_upload(path: &Path, id: &VideoId) -> bool {
    path.ends_with(Path::new(&shelf_name(id)).join(FILE_NAME))
}
