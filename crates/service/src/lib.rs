//! Everything that video-mcp does, with no knowledge of how it was asked.

mod caller;
mod captions;
mod envelope;
mod jobs;
mod meaning;
mod metrics;
mod model_install;
mod pictures;
mod pipelines;
mod service;
mod settings;
mod source;
pub mod tools;

pub use caller::{Caller, Image, Progress, Reply};
pub use service::Service;
pub use settings::{Limits, Settings};
pub use video_mcp_media::local::{Access, MAX_SIDECARS, Opened};
