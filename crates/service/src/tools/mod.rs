//! The operations that callers can ask for: their arguments, their checks and their replies.

pub mod delete;
pub mod doctor;
pub mod info;
pub mod list;
pub mod read;
pub mod status;
pub mod subtitles;
pub mod transcribe;
