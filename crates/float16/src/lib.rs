//! Our float16 engine for NVIDIA cards from Ampere on.
//!
//! cuBLAS multiplies the matrices, and our own kernels do the rest. CTranslate2 writes the
//! encoder's attention scores to memory, copies its caches whenever a window ends, and runs the
//! decoder a second time for the words' times. This engine does none of those.

mod kernels;
mod whisper;

pub use whisper::Float16Whisper;

/// The encoder's attention uses instructions that came with Ampere.
pub const MIN_CAPABILITY: (u32, u32) = (8, 0);
