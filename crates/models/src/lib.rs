//! Speech models on disk: their folders, their weights, and the checkpoints that they are made from.

mod catalog;
pub mod checkpoint;
mod folder;
mod variables;
pub mod weight_file;

pub use catalog::Catalog;
pub use folder::{ModelFolder, ModelKind};
pub use variables::Variables;

/// The name of the file in a model's folder that [`weight_file`] reads and writes.
pub const WEIGHTS_FILE: &str = "model.bin";
