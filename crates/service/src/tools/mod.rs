//! The operations that callers can ask for: their arguments, their checks and their replies.

pub mod delete;
pub mod doctor;
pub mod frames;
pub mod info;
pub mod list;
pub mod overview;
pub mod playlist;
pub mod prepare;
pub mod previews;
pub mod read;
pub mod resources;
pub mod search;
pub mod status;
pub mod subtitles;
pub mod timeline;
pub mod transcribe;
pub mod upload;

use video_mcp_core::{Result, fail};

/// A caller's count, which must be from 1 to `most`.
fn count(field: &str, asked: Option<usize>, default: usize, most: usize) -> Result<usize> {
    match asked.unwrap_or(default) {
        count if (1..=most).contains(&count) => Ok(count),
        count => fail!(
            InvalidArgument,
            "{field} must be from 1 to {most}, not {count}."
        ),
    }
}
