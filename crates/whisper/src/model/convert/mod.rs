//! Rewrites a Hugging Face Whisper checkpoint as a CTranslate2 model, one tensor at a time.
//!
//! Weights are stored as float16, the precision that they were trained in. Loading quantises them.

mod layout;

use super::{
    AttentionHeadId, CONFIG_FILE, ModelConfig, TOKENIZER_FILE, Token, VOCABULARY_JSON_FILE,
    WhisperModel,
};
use layout::VariableSource;
use serde::Deserialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use video_mcp_core::Result;
use video_mcp_models::checkpoint::{Safetensors, malformed, read_json};
use video_mcp_models::weight_file::{DataType, Variable, WeightWriter};
use video_mcp_models::{ModelKind, WEIGHTS_FILE};

const ARCHITECTURE_FILE: &str = "config.json";
const GENERATION_FILE: &str = "generation_config.json";
/// The files of a repository that [`convert`] reads besides the weights.
pub const JSON_SOURCES: [&str; 3] = [ARCHITECTURE_FILE, GENERATION_FILE, TOKENIZER_FILE];

/// No count in a real model comes near this.
const MAX_COUNT: usize = 1 << 17;
/// The vocabulary ends with one token for each time from 0 s to 30 s.
const TIMESTAMP_TOKENS: usize = 1501;
const TIMESTAMP_STEP_SECONDS: f64 = 0.02;

#[derive(Deserialize)]
struct Architecture {
    encoder_layers: usize,
    encoder_attention_heads: usize,
    decoder_layers: usize,
    decoder_attention_heads: usize,
    vocab_size: usize,
}

#[derive(Deserialize)]
struct GenerationConfig {
    lang_to_id: Option<HashMap<String, Token>>,
    alignment_heads: Option<Vec<AttentionHeadId>>,
    suppress_tokens: Option<Vec<Token>>,
    begin_suppress_tokens: Option<Vec<Token>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenizerFile {
    model: LearntTokens,
    added_tokens: Vec<AddedToken>,
}

#[derive(Default, Deserialize)]
struct LearntTokens {
    vocab: HashMap<String, Token>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: Token,
    content: String,
}

/// Fills the folder `model` from the safetensors files in `weights`, and the JSON files in the
/// folder `source`. A checkpoint that cannot be converted fails with `DownloadFailed`.
pub fn convert(source: &Path, weights: &[PathBuf], model: &Path) -> Result<()> {
    let architecture: Architecture = read_json(&source.join(ARCHITECTURE_FILE))?;
    architecture.check()?;
    let checkpoint = Safetensors::open(weights)?;
    write_weights(&checkpoint, &architecture, &model.join(WEIGHTS_FILE))?;

    let tokenizer = source.join(TOKENIZER_FILE);
    let names = token_names(read_json(&tokenizer)?, architecture.vocab_size);
    fs_err::write(
        model.join(VOCABULARY_JSON_FILE),
        serde_json::to_vec(&names)?,
    )?;
    fs_err::copy(tokenizer, model.join(TOKENIZER_FILE))?;

    let config = model_config(read_json(&source.join(GENERATION_FILE))?, &architecture);
    fs_err::write(model.join(CONFIG_FILE), serde_json::to_vec(&config)?)?;
    Ok(())
}

impl Architecture {
    /// The counts size our allocations, so a wild one is refused.
    fn check(&self) -> Result<()> {
        let counts = [
            self.encoder_layers,
            self.encoder_attention_heads,
            self.decoder_layers,
            self.decoder_attention_heads,
            self.vocab_size,
        ];
        if counts.iter().any(|&count| count >= MAX_COUNT) {
            return Err(malformed("its sizes are too large"));
        }
        Ok(())
    }
}

fn write_weights(checkpoint: &Safetensors, architecture: &Architecture, path: &Path) -> Result<()> {
    let scalar = |data_type, bytes: &[u8]| Variable {
        shape: Vec::new(),
        data_type,
        bytes: bytes.to_vec(),
    };
    let variables = layout::variables(architecture);
    let mut writer = WeightWriter::create(path, WhisperModel::SPEC, variables.len())?;
    for planned in variables {
        let variable = match planned.source {
            VariableSource::Int8(value) => scalar(DataType::Int8, &value.to_le_bytes()),
            VariableSource::Int16(value) => scalar(DataType::Int16, &value.to_le_bytes()),
            VariableSource::Stacked(tensors) => stacked(checkpoint, &tensors)?,
        };
        writer.variable(&planned.name, &variable)?;
    }
    writer.finish(&layout::ALIASES)
}

/// One or more tensors of one shape, stacked along their first axis.
fn stacked(checkpoint: &Safetensors, names: &[String]) -> Result<Variable> {
    // Keys have no bias, so they get zeros of the size that the values' bias has.
    let read = |name: &String| match name.strip_suffix("k_proj.bias") {
        Some(attention) => {
            let mut zeros = checkpoint.float16(&format!("{attention}v_proj.bias"))?;
            zeros.bytes.fill(0);
            Ok(zeros)
        }
        None => checkpoint.float16(name),
    };
    let mut whole = read(&names[0])?;
    for name in &names[1..] {
        whole.bytes.extend(read(name)?.bytes);
    }
    whole.shape[0] *= names.len();
    Ok(whole)
}

/// Older tokenizers leave the timestamps out, so every token starts as one.
fn token_names(tokenizer: TokenizerFile, size: usize) -> Vec<String> {
    let timestamp = |token: Token| {
        let steps = (token + TIMESTAMP_TOKENS).saturating_sub(size);
        format!("<|{:.2}|>", steps as f64 * TIMESTAMP_STEP_SECONDS)
    };
    let mut names: Vec<String> = (0..size).map(timestamp).collect();
    let added = tokenizer.added_tokens.into_iter();
    let added = added.map(|token| (token.content, token.id));
    for (name, token) in tokenizer.model.vocab.into_iter().chain(added) {
        if let Some(slot) = names.get_mut(token) {
            *slot = name;
        }
    }
    names
}

fn model_config(generation: GenerationConfig, architecture: &Architecture) -> ModelConfig {
    let layers = architecture.decoder_layers;
    let heads = architecture.decoder_attention_heads;
    // A distilled model may list the heads of its teacher, which has more layers.
    let all_exist = |listed: &Vec<AttentionHeadId>| listed.iter().all(|id| id.layer < layers);
    let upper_half = || {
        (layers / 2..layers)
            .flat_map(|layer| (0..heads).map(move |head| AttentionHeadId { layer, head }))
            .collect()
    };
    let listed = generation.alignment_heads.filter(all_exist);
    let languages = generation.lang_to_id.unwrap_or_default();
    let mut languages: Vec<Token> = languages.into_values().collect();
    languages.sort_unstable();
    ModelConfig {
        alignment_heads: listed.unwrap_or_else(upper_half),
        languages: Some(languages),
        suppressed_tokens: generation.suppress_tokens,
        suppressed_first_tokens: generation.begin_suppress_tokens,
    }
}
