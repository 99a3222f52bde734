//! Every child process, every download, and every file of a user's that the daemon opens.

pub mod audio;
pub mod clip;
mod input;
pub mod local;
pub mod ocr;
pub mod picture;
pub mod probe;
pub mod process;
pub mod remote;
pub mod subtitles;
pub mod video;
pub mod youtube;

pub use input::Input;

use video_mcp_core::{Error, Result};

/// Runs blocking work off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Error::internal)?
}
