//! Whisper on NVIDIA cards: which type each computes in, how large its batches are, and what CUDA's
//! failures mean. The cards lie behind a [`Driver`], so all of this is tested without one.

mod card;
mod driver;
mod engine;
mod failure;
mod footprint;
mod model;

pub use driver::{Arithmetic, Card, Driver, Memory};
pub use engine::Gpus;
pub use failure::failure;
