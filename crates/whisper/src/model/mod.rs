//! Whisper's models on disk. Each is a CTranslate2 folder, which both engines read.

mod config;
mod convert;
mod files;
mod install;
mod vocabulary;

pub use config::{AttentionHeadId, ModelConfig};
pub use convert::convert;
pub use files::{Catalog, ModelFiles, WhisperModel};
pub use vocabulary::{SpecialTokens, Token, Vocabulary};

const CONFIG_FILE: &str = "config.json";
const TOKENIZER_FILE: &str = "tokenizer.json";
/// CTranslate2 has written the vocabulary in both these forms.
const VOCABULARY_JSON_FILE: &str = "vocabulary.json";
const VOCABULARY_TEXT_FILE: &str = "vocabulary.txt";
