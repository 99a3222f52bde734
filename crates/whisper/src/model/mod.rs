//! Whisper's models on disk. Each is a CTranslate2 folder, which both engines read.

mod catalog;
mod config;
mod convert;
mod files;
mod install;
mod vocabulary;
pub mod weight_file;

pub use catalog::Catalog;
pub use config::{AttentionHeadId, ModelConfig};
pub use convert::convert;
pub use files::ModelFiles;
pub use vocabulary::{SpecialTokens, Token, Vocabulary};

/// The name of the file in a model's folder that [`weight_file`] reads and writes.
pub const WEIGHTS_FILE: &str = "model.bin";
const CONFIG_FILE: &str = "config.json";
const TOKENIZER_FILE: &str = "tokenizer.json";
/// CTranslate2 has written the vocabulary in both these forms.
const VOCABULARY_JSON_FILE: &str = "vocabulary.json";
const VOCABULARY_TEXT_FILE: &str = "vocabulary.txt";
