//! A model folder's `config.json`. The field names are CTranslate2's.

use super::{CONFIG_FILE, Token};
use serde::{Deserialize, Serialize};
use std::path::Path;
use video_mcp_core::Result;

/// The settings for decoding that come with a model.
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelConfig {
    /// The cross-attention heads that follow the time of the speech.
    pub alignment_heads: Vec<AttentionHeadId>,
    /// The tokens of the languages, in order.
    #[serde(rename = "lang_ids")]
    pub languages: Option<Vec<Token>>,
    /// Tokens that are never generated.
    #[serde(rename = "suppress_ids")]
    pub suppressed_tokens: Option<Vec<Token>>,
    /// Tokens that a text never starts with.
    #[serde(rename = "suppress_ids_begin")]
    pub suppressed_first_tokens: Option<Vec<Token>>,
}

impl ModelConfig {
    /// Reads the file in a model's folder.
    pub fn read(folder: &Path) -> Result<Self> {
        let json = fs_err::read(folder.join(CONFIG_FILE))?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// One head of one decoder layer. Files write it as a pair.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[usize; 2]", into = "[usize; 2]")]
pub struct AttentionHeadId {
    pub layer: usize,
    pub head: usize,
}

impl From<[usize; 2]> for AttentionHeadId {
    fn from([layer, head]: [usize; 2]) -> Self {
        Self { layer, head }
    }
}

impl From<AttentionHeadId> for [usize; 2] {
    fn from(id: AttentionHeadId) -> Self {
        [id.layer, id.head]
    }
}
