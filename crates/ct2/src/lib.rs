//! Whisper in CTranslate2, which is C++. It runs CUDA, float32, and the CPUs that our own engine
//! does not.

// Only `cuda` links the runtime that this calls. Clippy links nothing, so it always sees it.
#[cfg(any(feature = "cuda", clippy))]
mod cuda;
mod model;

#[cfg(any(feature = "cuda", clippy))]
pub use cuda::Cuda;
pub use model::Ct2Whisper;
