//! From samples to windows of speech.

mod bursts;
mod channels;
mod frame;
mod level;
mod mel;
mod mixer;
mod packer;
mod sorter;
mod strands;
mod stream;
mod vad;
mod window;

pub use frame::Frame;
pub use mel::{HOP_SAMPLES, MelScale, mel_powers};
pub use packer::Packer;
pub use stream::{Stage, through, windows};
pub use window::Window;

/// All sound here has this many samples a second.
pub const SAMPLE_RATE: usize = 16_000;
/// Voice activity is judged for each frame of this many samples.
pub const FRAME_SAMPLES: usize = 512;
/// The length of such a frame.
pub const FRAME_MILLIS: u64 = (FRAME_SAMPLES * 1000 / SAMPLE_RATE) as u64;

/// How many whole frames fit in this many milliseconds.
pub const fn frames_in(millis: u64) -> usize {
    (millis / FRAME_MILLIS) as usize
}
