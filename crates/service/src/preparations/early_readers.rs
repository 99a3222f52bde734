//! Keeps a timeline's pages in step when its screen text arrives between two of them.

use hashlink::LruCache;
use parking_lot::Mutex;
use video_mcp_core::JobId;

const MOST_READERS: usize = 1000;

/// The jobs whose latest first page came before their screen text. Their later pages leave it out
/// too, since new rows would move every offset.
pub struct EarlyReaders(Mutex<LruCache<JobId, ()>>);

impl Default for EarlyReaders {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MOST_READERS)))
    }
}

impl EarlyReaders {
    /// Notes that a job's first page is being read.
    pub fn begin(&self, job_id: &JobId, text_is_pending: bool) {
        match text_is_pending {
            true => self.0.lock().insert(job_id.clone(), ()),
            false => self.0.lock().remove(job_id),
        };
    }

    pub fn contains(&self, job_id: &JobId) -> bool {
        self.0.lock().contains_key(job_id)
    }
}
