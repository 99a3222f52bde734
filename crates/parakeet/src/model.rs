//! Parakeet's folder, and how it is made from the makers' checkpoint, one tensor at a time.

use serde::Deserialize;
use std::collections::HashMap;
use std::path::Path;
use video_mcp_core::Result;
use video_mcp_hub::{InstallProgress, OnProgress, Staging};
use video_mcp_models::checkpoint::{Safetensors, read_json};
use video_mcp_models::weight_file::WeightWriter;
use video_mcp_models::{ModelFolder, ModelKind, WEIGHTS_FILE};
use video_mcp_speech::ModelName;

const VOCABULARY_FILE: &str = "vocabulary.json";
const CREDIT_FILE: &str = "CREDIT.txt";
const CREDIT: &str = "Parakeet TDT 0.6B v3 by NVIDIA, https://huggingface.co/nvidia/parakeet-tdt-0.6b-v3\n\
    Licensed under CC BY 4.0, https://creativecommons.org/licenses/by/4.0/\n\
    video-mcp has rounded its matrices to float16.\n";
const TOKENIZER_SOURCE: &str = "tokenizer.json";
const WEIGHTS_SOURCE: &str = "model.safetensors";

pub type Catalog = video_mcp_models::Catalog<ParakeetModel>;
pub type ParakeetFiles = ModelFolder<ParakeetModel>;

pub struct ParakeetModel {
    /// Each token's text, in which a space begins a word. The blank comes after them all.
    pub pieces: Vec<String>,
}

impl ModelKind for ParakeetModel {
    const SPEC: &str = "ParakeetSpec";
    const FILES: &[&str] = &[VOCABULARY_FILE];

    fn read(folder: &Path) -> Result<Self> {
        let pieces = serde_json::from_slice(&fs_err::read(folder.join(VOCABULARY_FILE))?)?;
        Ok(Self { pieces })
    }

    fn repository(_: &ModelName) -> String {
        "nvidia/parakeet-tdt-0.6b-v3".to_owned()
    }

    async fn install(staging: Staging, on_progress: OnProgress<'_>) -> Result<()> {
        staging.require(TOKENIZER_SOURCE, &|_| {}).await?;
        staging.require(WEIGHTS_SOURCE, on_progress).await?;
        on_progress(InstallProgress::Converting);
        staging.finish(convert).await
    }
}

/// Tensors keep their names, with slashes for dots. Only the large ones are rounded.
fn convert(source: &Path, model: &Path) -> Result<()> {
    let checkpoint = Safetensors::open(&[source.join(WEIGHTS_SOURCE)])?;
    let names = checkpoint.names();
    let path = model.join(WEIGHTS_FILE);
    let mut writer = WeightWriter::create(&path, ParakeetModel::SPEC, names.len())?;
    for name in names {
        writer.variable(&name.replace('.', "/"), &checkpoint.compact(name)?)?;
    }
    writer.finish(&[])?;
    let pieces = pieces(read_json(&source.join(TOKENIZER_SOURCE))?);
    fs_err::write(model.join(VOCABULARY_FILE), serde_json::to_vec(&pieces)?)?;
    Ok(fs_err::write(model.join(CREDIT_FILE), CREDIT)?)
}

#[derive(Deserialize)]
struct TokenizerFile {
    model: LearntTokens,
}

#[derive(Deserialize)]
struct LearntTokens {
    vocab: HashMap<String, usize>,
}

/// Special tokens, such as `<unk>`, have no text.
fn pieces(tokenizer: TokenizerFile) -> Vec<String> {
    let mut tokens: Vec<(String, usize)> = tokenizer.model.vocab.into_iter().collect();
    tokens.sort_by_key(|(_, id)| *id);
    let text = |(name, _): (String, usize)| match name.starts_with('<') && name.ends_with('>') {
        true => String::new(),
        false => name.replace('▁', " "),
    };
    tokens.into_iter().map(text).collect()
}
