//! How one window becomes words: quickly first, and with more care when that looks wrong.

mod flaws;
mod language;
mod prompting;
mod quality;
mod reading;
mod repair;
mod session;
mod split;
mod vote;
mod words;

pub use language::likeliest;
pub use prompting::Prompting;
pub use session::{LanguageHint, WhisperSession};
