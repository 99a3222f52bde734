//! The videos that are in the library, or in the hands of a job that has yet to store them.

use super::Source;
use crate::tasks::blocking_on;
use parking_lot::Mutex;
use std::sync::{Arc, Weak};
use video_mcp_core::video::Video;
use video_mcp_core::{Result, VideoId};
use video_mcp_store::Library;

pub struct KnownVideos {
    library: Arc<Library>,
    in_use: Mutex<Vec<Weak<Video>>>,
}

impl KnownVideos {
    pub fn new(library: Arc<Library>) -> Self {
        Self {
            library,
            in_use: Mutex::default(),
        }
    }

    pub async fn get(&self, id: &VideoId) -> Result<Option<Video>> {
        // Looked up first, so that one which is stored just now is in at least one of the two.
        let in_use = self.in_use(id);
        let id = id.clone();
        let stored = blocking_on(&self.library, move |library| library.video(&id)).await?;
        Ok(stored.or(in_use.map(Arc::unwrap_or_clone)))
    }

    fn in_use(&self, id: &VideoId) -> Option<Arc<Video>> {
        let in_use = self.in_use.lock();
        in_use
            .iter()
            .rev()
            .filter_map(Weak::upgrade)
            .find(|video| video.video_id == *id)
    }

    /// Makes the video known for as long as the source, or a clone of it, exists.
    pub fn lend(&self, source: Source) -> Source {
        let mut in_use = self.in_use.lock();
        in_use.retain(|video| video.strong_count() > 0);
        in_use.push(Arc::downgrade(&source.video));
        source
    }

    /// Writes nothing if the library has the video as it is.
    pub async fn store(&self, video: Arc<Video>) -> Result<()> {
        blocking_on(&self.library, move |library| {
            match library.video(&video.video_id)? {
                Some(stored) if stored == *video => Ok(()),
                _ => library.put_video(&video),
            }
        })
        .await
    }
}
