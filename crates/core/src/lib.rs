//! The vocabulary of video-mcp and the logic that needs no IO.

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
pub use ids::{JobId, TranscriptId, VideoId, digest, random_hex};
pub use time::{Millis, RangeArgs, TimeRange};
