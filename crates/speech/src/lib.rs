//! The seam for speech: a window of sound in, timed words out.
//!
//! [`windows`] turns samples into windows of speech. A [`Recognizer`] opens a [`Session`] for one
//! recording, and [`transcribe`] drives the windows through it. A recogniser that runs on a local
//! device shares that device between jobs through the [`scheduler`].

pub mod audio;
mod compute;
mod device;
mod doubles;
mod driver;
mod joins;
mod model_name;
mod priority;
mod recognizer;
pub mod scheduler;
mod scores;
mod segments;
pub mod test_clip;

pub use audio::{Window, windows};
pub use compute::compute;
pub use device::{Device, Gpu, LaneReport, SelfTest, Standing, Usage};
pub use driver::{Piece, transcribe};
pub use model_name::ModelName;
pub use priority::Priority;
pub use recognizer::{Options, Recognizer, Session, TimedWord};
pub use scores::{MIN_SUNG_WORDS, compression_ratio, not_numbers};
