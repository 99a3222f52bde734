//! NVIDIA's Parakeet TDT 0.6B v3 behind the recogniser's seam: its features, words, retries and
//! model files. An [`engine::Engine`] supplies the network's arithmetic.

mod batch;
pub mod engine;
pub mod features;
pub mod language;
pub mod model;
pub mod passages;
mod recognizer;
mod session;
mod words;

pub use recognizer::Parakeet;
pub use session::ParakeetSession;
pub use words::{ScoredWord, doubt_if_poor, is_poor, score, text_of};
