//! Finds who speaks when.
//!
//! A [`Listener`] streams through the sound. In each window, pyannote's segmentation model tells up
//! to three voices apart, and CAM++ gives each a vector. [`turns`] then clusters those vectors into
//! people, and has the windows vote on each frame.

mod campplus;
mod channels;
mod clustering;
mod listener;
pub mod models;
mod passages;
mod sighting;
mod stream;
mod vote;

pub use listener::Listener;
pub use sighting::{Passage, Sighting, Stretch};
pub use vote::turns;
