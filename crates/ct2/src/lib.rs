//! Whisper in CTranslate2, which is C++. It runs CUDA, float32, and the CPUs that our own engine
//! does not.

mod cuda;
mod model;

pub use cuda::Cuda;
pub use model::{Arithmetic, Ct2Whisper};
