//! Whisper's tokens: their bytes, and the special ones that make up a prompt.

use super::{TOKENIZER_FILE, VOCABULARY_JSON_FILE, VOCABULARY_TEXT_FILE};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tokenizers::{EncodeOptions, Tokenizer};
use video_mcp_core::transcript::Task;
use video_mcp_core::{Error, Result, error, fail, language};

/// An index into the vocabulary.
pub type Token = usize;

/// This leaves room for the transcript in the decoder's 448 positions.
const MAX_HOTWORD_TOKENS: usize = 200;
/// large-v3 added one language, and went from 80 mel bins to 128.
const LARGE_V3_TOKENS: usize = 51_866;

/// The tokens that steer the decoder. All come after the tokens of text.
#[derive(Clone, Copy, Debug)]
pub struct SpecialTokens {
    pub end_of_text: Token,
    /// The languages lie between this and `translate`.
    pub start_of_transcript: Token,
    pub translate: Token,
    pub transcribe: Token,
    /// Opens the text that is said to have come before the window.
    pub start_of_previous: Token,
    pub no_speech: Token,
    pub no_timestamps: Token,
}

/// One model's tokens.
pub struct Vocabulary {
    pub special: SpecialTokens,
    names: Vec<String>,
    is_multilingual: bool,
    tokenizer_file: PathBuf,
    /// Only hotwords need it, so it is read on first use.
    tokenizer: OnceLock<Tokenizer>,
}

impl Vocabulary {
    /// Reads the list of tokens in a model's folder.
    pub fn read(folder: &Path) -> Result<Self> {
        let json_file = folder.join(VOCABULARY_JSON_FILE);
        let text_file = folder.join(VOCABULARY_TEXT_FILE);
        let names: Vec<String> = if text_file.exists() && !json_file.exists() {
            let text = fs_err::read_to_string(text_file)?;
            text.lines().map(str::to_owned).collect()
        } else {
            serde_json::from_slice(&fs_err::read(json_file)?)?
        };
        let find = |name: &str| {
            let position = names.iter().rposition(|token| token == name);
            position.ok_or_else(|| Error::internal(format!("its vocabulary has no {name}")))
        };
        let special = SpecialTokens {
            end_of_text: find("<|endoftext|>")?,
            start_of_transcript: find("<|startoftranscript|>")?,
            translate: find("<|translate|>")?,
            transcribe: find("<|transcribe|>")?,
            start_of_previous: find("<|startofprev|>")?,
            // Models before large-v3 have the second name for it.
            no_speech: find("<|nospeech|>").or_else(|_| find("<|nocaptions|>"))?,
            no_timestamps: find("<|notimestamps|>")?,
        };
        Ok(Self {
            special,
            // English-only models list the languages too. What they lack is the one empty token.
            is_multilingual: names.iter().any(String::is_empty),
            names,
            tokenizer_file: folder.join(TOKENIZER_FILE),
            tokenizer: OnceLock::new(),
        })
    }

    /// False for the models that know only English.
    pub fn is_multilingual(&self) -> bool {
        self.is_multilingual
    }

    /// The token as the model's files spell it. Panics if there is no such token.
    pub fn name(&self, token: Token) -> &str {
        &self.names[token]
    }

    /// How many mel bins the model with this vocabulary takes.
    pub fn mel_bins(&self) -> usize {
        if self.names.len() >= LARGE_V3_TOKENS {
            128
        } else {
            80
        }
    }

    /// The tokens that name a language.
    pub fn languages(&self) -> Range<Token> {
        self.special.start_of_transcript + 1..self.special.translate
    }

    /// English is the first of the languages.
    pub fn english(&self) -> Token {
        self.languages().start
    }

    /// A language's code, such as `de`.
    pub fn language_code(&self, token: Token) -> &str {
        self.name(token).trim_matches(['<', '|', '>'])
    }

    /// The token for a tag such as `de` or `de-AT`. Fails if this model does not know the language.
    pub fn language_token(&self, tag: &str) -> Result<Token> {
        let code = language::primary(tag);
        if !self.is_multilingual && code != "en" {
            fail!(
                InvalidArgument,
                "This model knows only English. Choose one without .en for language {tag}."
            );
        }
        let mut languages = self.languages();
        let token = languages.find(|&token| self.language_code(token) == code);
        token.ok_or_else(|| {
            error!(
                InvalidArgument,
                "Whisper does not know the language {tag}. \
                 Use a code such as en, de or zh, or auto."
            )
        })
    }

    /// The tokens that go before a prompt to make the model expect these words. Blocks the first
    /// time.
    pub fn hotwords_prefix(&self, words: &str) -> Result<Vec<Token>> {
        let encodings = self
            .tokenizer()?
            .encode(format!(" {words}"), &EncodeOptions::default());
        let encodings = encodings.wait().map_err(Error::internal)?;
        let tokens = encodings[0].ids().iter().map(|&id| id as Token);
        // A caller's `<|endoftext|>` must not steer the decoder.
        let text = tokens.filter(|&token| token < self.special.end_of_text);
        let mut prefix = vec![self.special.start_of_previous];
        prefix.extend(text.take(MAX_HOTWORD_TOKENS));
        Ok(prefix)
    }

    /// Asks for text without timestamp tokens, since times come from the cross-attention.
    pub fn prompt(&self, prefix: &[Token], language: Token, task: Task) -> Vec<Token> {
        let mut prompt = prefix.to_vec();
        prompt.push(self.special.start_of_transcript);
        if self.is_multilingual {
            prompt.push(language);
            prompt.push(match task {
                Task::Transcribe => self.special.transcribe,
                Task::Translate => self.special.translate,
            });
        }
        prompt.push(self.special.no_timestamps);
        prompt
    }

    /// A token's text, which may be only part of a character.
    pub fn bytes(&self, token: Token) -> Vec<u8> {
        self.name(token).chars().map(byte_spelt_by).collect()
    }

    /// A failure is not remembered, so a repair takes effect at once.
    fn tokenizer(&self) -> Result<&Tokenizer> {
        if let Some(tokenizer) = self.tokenizer.get() {
            return Ok(tokenizer);
        }
        let tokenizer = tokenizers::from_file(&self.tokenizer_file).map_err(|cause| {
            let message = "hotwords need a tokenizer.json in the model's folder.";
            error!(InvalidArgument, "{message}").caused_by(cause)
        })?;
        Ok(self.tokenizer.get_or_init(|| tokenizer))
    }
}

/// Byte-level BPE spells each byte as a printable character. A printable byte stands for itself,
/// and the others take the characters from U+0100 on, in order: 0x00 to 0x20, 0x7f to 0xa0, and
/// 0xad.
fn byte_spelt_by(character: char) -> u8 {
    match u32::from(character) {
        itself @ ..0x100 => itself as u8,
        moved @ 0x100..=0x120 => (moved - 0x100) as u8,
        moved @ 0x121..=0x142 => (moved - 0x121 + 0x7f) as u8,
        _ => 0xad,
    }
}
