//! Whisper behind the recogniser's seam: its features, prompts, language vote, retries and model
//! files. An [`engine::Engine`] supplies the network's arithmetic.

mod batch;
mod decode;
pub mod engine;
pub mod mel;
pub mod model;
pub mod network;
mod recognizer;

pub use decode::{LanguageHint, WhisperSession};
pub use recognizer::WhisperRecognizer;
