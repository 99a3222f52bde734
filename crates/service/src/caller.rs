//! What a face tells the service about a request, beside its arguments.

use crate::jobs::Progress;
use parking_lot::Mutex;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::Instant;
use video_mcp_core::{Result, error};
use video_mcp_media::local::{Access, Opened};

/// A step that has no job gets this long, even where calls are set not to wait for jobs.
const SHORTEST_STEP_LIMIT: Duration = Duration::from_secs(30);

pub struct Caller {
    /// A client on the owner's socket brings its own allowed folders.
    pub access: Option<Access>,
    /// The file that such a client opened for `path`.
    pub opened_file: Mutex<Option<Opened>>,
    /// Hears how a job advances while the call waits for it.
    pub progress: Option<mpsc::Sender<Progress>>,
    /// A person is watching. A new job's id comes back at once, to show its progress and to allow
    /// cancelling, and no client's time limit cuts the steps before that.
    pub interactive: bool,
    /// The scheme and host at which the caller reaches the daemon, if it comes by HTTP.
    pub origin: Option<String>,
    /// When the call came. All its waiting counts from then.
    pub began: Instant,
}

impl Default for Caller {
    fn default() -> Self {
        Self {
            access: None,
            opened_file: Mutex::default(),
            progress: None,
            interactive: false,
            origin: None,
            began: Instant::now(),
        }
    }
}

impl Caller {
    /// Bounds a step that has no job by the call's `wait`. The step should go on by itself when it
    /// is dropped, so that the same call made again finds it further on.
    pub(crate) async fn within<T>(
        &self,
        wait: Duration,
        step: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.interactive {
            return step.await;
        }
        let deadline = self.began + wait.max(SHORTEST_STEP_LIMIT);
        let slow = |_| {
            error!(
                Timeout,
                "The source is slow to read. Make the same call again."
            )
        };
        tokio::time::timeout_at(deadline, step)
            .await
            .map_err(slow)?
    }
}
