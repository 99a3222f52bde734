//! Keeps work for the CPU off the async threads.

use std::sync::LazyLock;
use tokio::sync::Semaphore;
use video_mcp_core::{Error, Result, cores};

/// Runs `work` on a blocking thread, in the caller's span. At most one piece of work runs for each
/// core, and the rest wait their turn.
pub async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(cores()));
    let core = CORES.acquire().await.map_err(Error::internal)?;
    let span = tracing::Span::current();
    let run = move || {
        // The work goes on if its caller leaves, so the permit goes with the work.
        let _core = core;
        span.in_scope(work)
    };
    tokio::task::spawn_blocking(run)
        .await
        .map_err(Error::internal)?
}
