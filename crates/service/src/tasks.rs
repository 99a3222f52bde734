//! Background tasks and blocking calls, and how both come to a full stop.

use std::sync::Arc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, Span};
use video_mcp_core::Result;

tokio::task_local! {
    /// The blocking calls that the current task has started.
    static BLOCKING_CALLS: TaskTracker;
}

/// The daemon's background tasks, which all end at shutdown.
#[derive(Clone, Default)]
pub struct Tasks {
    stopping: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    /// Runs a task until it ends or the daemon stops, which gives `None`.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        self.spawn_awaited(until_stopped(self.stop_token(), task))
    }

    /// Runs a task that shutdown waits for. It must watch a [`Self::stop_token`] itself.
    pub fn spawn_awaited<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tracker.spawn(task.in_current_span())
    }

    /// A token that shutdown cancels. Cancelling it stops nothing else.
    pub fn stop_token(&self) -> CancellationToken {
        self.stopping.child_token()
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Stops every task, and returns when none can write anything more.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Runs `task`, or drops it when `stop` is cancelled. A blocking call cannot be dropped, so this
/// also waits for those that the task began: afterwards it writes nothing more.
pub async fn until_stopped<T>(stop: CancellationToken, task: impl Future<Output = T>) -> Option<T> {
    let calls = TaskTracker::new();
    let task = stop.run_until_cancelled_owned(Box::pin(task));
    let outcome = BLOCKING_CALLS.scope(calls.clone(), task).await;
    calls.close();
    calls.wait().await;
    outcome
}

/// Runs a call that blocks off the async threads, in the caller's span.
pub async fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let under_way = BLOCKING_CALLS.try_with(TaskTracker::token);
    let span = Span::current();
    video_mcp_media::blocking(move || {
        let _under_way = under_way;
        span.in_scope(call)
    })
    .await
}

/// [`blocking`], for a call on something shared, such as a part of the store.
pub async fn blocking_on<S: Send + Sync + 'static, T: Send + 'static>(
    shared: &Arc<S>,
    call: impl FnOnce(&S) -> Result<T> + Send + 'static,
) -> Result<T> {
    let shared = shared.clone();
    blocking(move || call(&shared)).await
}
