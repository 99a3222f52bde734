//! All the speech models as one recogniser, and the model `auto`, which chooses among them.

mod lead;
mod recognizer;
mod session;

pub use recognizer::Models;
