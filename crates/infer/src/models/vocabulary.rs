//! Whisper's tokens: their bytes, and the special ones that make up a prompt.

use crate::backend::Token;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tokenizers::Tokenizer;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Error, Result, error, fail, language};

/// Leaves room for the transcript in the decoder's 448 positions.
const MAX_HINT_TOKENS: usize = 200;
/// large-v3 added one language, and went from 80 mel bins to 128.
const LARGE_V3_TOKENS: usize = 51_866;

pub struct Vocabulary {
    names: Vec<String>,
    pub end_of_text: Token,
    pub start: Token,
    /// Follows the languages. Then come transcribe, start of LM, start of previous, no speech and
    /// no timestamps.
    translate: Token,
    pub multilingual: bool,
    tokenizer_file: PathBuf,
    tokenizer: OnceLock<Result<Tokenizer>>,
}

impl Vocabulary {
    pub fn load(folder: &Path) -> Result<Self> {
        // CTranslate2 has written both forms.
        let names: Vec<String> = match std::fs::read(folder.join("vocabulary.json")) {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(_) => std::fs::read_to_string(folder.join("vocabulary.txt"))?
                .lines()
                .map(str::to_owned)
                .collect(),
        };
        let find = |name: &str| {
            names
                .iter()
                .rposition(|token| token == name)
                .ok_or_else(|| Error::internal(format!("no token {name}")))
        };
        Ok(Self {
            end_of_text: find("<|endoftext|>")?,
            start: find("<|startoftranscript|>")?,
            translate: find("<|translate|>")?,
            multilingual: find("").is_ok(),
            names,
            tokenizer_file: folder.join("tokenizer.json"),
            tokenizer: OnceLock::new(),
        })
    }

    pub fn name(&self, token: Token) -> &str {
        &self.names[token]
    }

    pub fn mel_bins(&self) -> usize {
        if self.names.len() >= LARGE_V3_TOKENS {
            128
        } else {
            80
        }
    }

    pub fn languages(&self) -> std::ops::Range<Token> {
        self.start + 1..self.translate
    }

    pub fn english(&self) -> Token {
        self.start + 1
    }

    pub fn no_speech(&self) -> Token {
        self.translate + 4
    }

    pub fn language_code(&self, token: Token) -> &str {
        self.name(token).trim_matches(['<', '|', '>'])
    }

    pub fn language_token(&self, tag: &str) -> Result<Token> {
        let code = language::primary(tag);
        if !self.multilingual && code != "en" {
            fail!(
                InvalidArgument,
                "This model knows only English. Choose one without .en for language {tag}."
            );
        }
        let unknown = || {
            error!(
                InvalidArgument,
                "Whisper does not know the language {tag}. Use a code such as en, de or zh, or auto."
            )
        };
        self.languages()
            .find(|&token| self.language_code(token) == code)
            .ok_or_else(unknown)
    }

    /// What goes before the prompt, to make the model expect these words.
    pub fn hint(&self, words: &str) -> Result<Vec<Token>> {
        let tokenizer = self.tokenizer.get_or_init(|| {
            Tokenizer::from_file(&self.tokenizer_file).map_err(|_| {
                error!(
                    InvalidArgument,
                    "hotwords need a tokenizer.json in the model's folder."
                )
            })
        });
        let encoding = tokenizer
            .as_ref()
            .map_err(Error::clone)?
            .encode(format!(" {words}"), false)
            .map_err(Error::internal)?;
        // A caller's `<|endoftext|>` must not steer the decoder.
        let text = encoding
            .get_ids()
            .iter()
            .map(|&id| id as Token)
            .filter(|&token| token < self.end_of_text);
        Ok([self.translate + 3]
            .into_iter()
            .chain(text.take(MAX_HINT_TOKENS))
            .collect())
    }

    /// Asks for text without timestamp tokens: times come from the attention instead.
    pub fn prompt(&self, hint: &[Token], language: Token, task: Task) -> Vec<Token> {
        let mut prompt = [hint, &[self.start]].concat();
        if self.multilingual {
            prompt.extend([
                language,
                self.translate + usize::from(task == Task::Transcribe),
            ]);
        }
        prompt.push(self.translate + 5);
        prompt
    }

    /// A token may hold part of a character. Its name spells each byte as a printable character.
    pub fn bytes(&self, token: Token) -> Vec<u8> {
        let byte = |c: char| match c as u32 {
            plain @ ..0x100 => plain as u8,
            moved @ 0x100..0x121 => (moved - 0x100) as u8,
            moved @ 0x121..0x143 => (moved - 0x121 + 0x7f) as u8,
            _ => 0xad,
        };
        self.name(token).chars().map(byte).collect()
    }
}
