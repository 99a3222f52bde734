//! Speech to text: everything between samples and segments except the network's arithmetic, which a
//! [`backend::Backend`] supplies.

pub mod audio;
pub mod backend;
mod decode;
pub mod embed;
mod engine;
pub mod models;
mod onnx;
pub mod scheduler;
#[cfg(target_arch = "x86_64")]
pub mod x86;

pub use engine::{Engine, Options, Piece};
