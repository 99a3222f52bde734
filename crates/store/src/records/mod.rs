//! The stored form of each thing that the daemon keeps.
//!
//! These types are apart from the working ones in `core`, so that those can change freely. A field
//! here is never renamed or removed, and a new one needs a default. A change that earlier releases
//! would misread raises the version, and they then refuse the record.

mod file;
mod timing;
mod transcript;
mod video;

pub(crate) use file::{
    Stored, decode, encode, encode_compact, from_newer_release, read, read_text,
};
pub(crate) use timing::TimingRecord;
pub(crate) use transcript::TranscriptRecord;
pub use transcript::{MetaRecord, SegmentRecord, SpeakersRecord};
pub use video::{TrackRecord, VideoRecord};

/// Converts each item, by reference or by value.
pub(crate) fn convert<T, U: From<T>>(items: impl IntoIterator<Item = T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}
