//! The vocabulary of video-mcp and the logic that needs no IO.

pub mod audio_tracks;
pub mod captions;
mod error;
pub mod frames;
mod ids;
pub mod language;
pub mod paging;
pub mod search;
pub mod text;
mod time;
pub mod timeline;
pub mod transcript;
pub mod video;
pub mod youtube_url;

pub use error::{Code, Error, Result};
pub use ids::{JobId, SourceKind, TranscriptId, VideoId, digest, random_hex};
pub use time::{Millis, RangeArgs, TimeRange};

/// How many cores the process may use. This follows the affinity mask and a container's quota.
pub fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}
