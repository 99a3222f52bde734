//! Whether somebody waits for a job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A job's priority. Clones share it, so it can be raised while the job runs.
#[derive(Clone, Debug)]
pub struct Priority {
    background: Arc<AtomicBool>,
}

impl Priority {
    /// Takes turns with the other foreground jobs.
    pub fn foreground() -> Self {
        Self {
            background: Arc::new(AtomicBool::new(false)),
        }
    }

    /// Gets only what foreground jobs leave.
    pub fn background() -> Self {
        Self {
            background: Arc::new(AtomicBool::new(true)),
        }
    }

    /// Whether the job began in the background, and has not been raised.
    pub fn is_background(&self) -> bool {
        self.background.load(Relaxed)
    }

    /// Moves the job to the foreground, from the next batch on.
    pub fn raise(&self) {
        self.background.store(false, Relaxed);
    }
}
