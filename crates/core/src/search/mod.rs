//! What search works on: passages of a video, and the words of a query.

mod passages;
mod query;

pub use passages::{Passage, passages};
pub use query::Query;

use crate::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Speech,
    #[serde(alias = "caption")]
    Captions,
    ScreenText,
    Title,
    Chapter,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Kind {
    /// In the order of their numbers in the index.
    pub const ALL: [Self; 5] = [
        Self::Speech,
        Self::Captions,
        Self::ScreenText,
        Self::Title,
        Self::Chapter,
    ];
}

/// A zero-width space, which the index takes as a word break.
pub const SEPARATOR: char = '\u{200b}';

/// Makes each character of Chinese, Japanese or Thai a word of its own.
pub fn separated(words: &str) -> String {
    let mut out = String::with_capacity(words.len());
    for c in words.chars() {
        if text::is_unspaced(c) {
            out.extend([SEPARATOR, c, SEPARATOR])
        } else {
            out.push(c)
        }
    }
    out
}
