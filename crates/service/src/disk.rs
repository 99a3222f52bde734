//! Room on disk: what is free, scratch folders, and the eviction of frames and uploads.

use crate::Settings;
use crate::tasks::blocking_on;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;
use video_mcp_core::{Result, VideoId, fail};
use video_mcp_store::shelf::Shelf;
use video_mcp_store::{Scratch, Store, free_bytes};

pub struct Disk {
    data_dir: PathBuf,
    cache_dir: PathBuf,
    reserve_bytes: u64,
    cache_bytes: u64,
    scratch: Arc<Scratch>,
    shelf: Arc<Shelf>,
}

impl Disk {
    pub(crate) fn new(settings: &Settings, store: &Store) -> Self {
        Self {
            data_dir: settings.data_dir.clone(),
            cache_dir: settings.cache_dir.clone(),
            reserve_bytes: settings.limits.reserve_bytes,
            cache_bytes: settings.limits.cache_bytes,
            scratch: store.scratch.clone(),
            shelf: store.shelf.clone(),
        }
    }

    /// Fails unless `needed_bytes` can be written and the reserve still stay free.
    pub(crate) fn ensure_space(&self, needed_bytes: u64) -> Result<()> {
        let free = free_bytes(&self.cache_dir)?.min(free_bytes(&self.data_dir)?);
        if free < needed_bytes.saturating_add(self.reserve_bytes) {
            fail!(
                DiskFull,
                "The server has {} MiB free, but this needs {} MiB on top of the {} MiB that stay \
                 free (VIDEO_MCP_RESERVE_GIB). Free some space, for example with delete_job.",
                free >> 20,
                needed_bytes.div_ceil(1 << 20),
                self.reserve_bytes >> 20
            );
        }
        Ok(())
    }

    /// A folder that goes when it is dropped, or at the next start.
    pub(crate) fn scratch_folder(&self) -> Result<TempDir> {
        self.scratch.folder()
    }

    pub(crate) fn scratch_root(&self) -> &Path {
        self.scratch.root()
    }

    /// Removes the video's frames and its upload. Returns whether there were any.
    pub(crate) async fn remove_video(&self, id: &VideoId) -> Result<bool> {
        let id = id.clone();
        blocking_on(&self.shelf, move |shelf| {
            let existed = !shelf.of_video(&id).is_empty();
            shelf.remove_video(&id).map(|()| existed)
        })
        .await
    }

    /// Removes the frames and uploads that have expired, or that the cache has no room for.
    pub(crate) async fn evict(&self) {
        let budget = self.cache_bytes;
        if let Err(cause) = blocking_on(&self.shelf, move |shelf| shelf.sweep(budget)).await {
            tracing::warn!(
                "expired files could not be removed: {}",
                cause.with_causes()
            );
        }
    }
}
