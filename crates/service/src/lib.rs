//! Everything that video-mcp does, with no knowledge of how it was asked.
//!
//! A *part* owns some state, and knows of no operation. The [`operations`] are functions of the
//! parts that they need, and return typed replies. [`Service`] only builds and holds the parts.

mod caller;
mod captions;
mod clips;
mod disk;
mod housekeeping;
mod jobs;
pub mod media;
mod metrics;
pub mod operations;
mod pipelines;
mod preparations;
mod search;
mod service;
mod settings;
mod sources;
mod speakers;
mod speech;
mod tasks;
mod transcripts;

pub use caller::Caller;
pub use clips::CLIPS_PATH;
pub use jobs::{JobStatus, Jobs, Policy, Progress, VideoStatus};
pub use preparations::{
    Frame, Frames, Preparations, RETAINED_SOURCE, ScreenTextStatus, StagedFolder,
};
pub use service::Service;
pub use settings::{Limits, Settings};
pub use sources::{Source, Upload};
pub use speech::Health;
pub use video_mcp_media::local::{Access, MAX_SIDECARS, Opened};
