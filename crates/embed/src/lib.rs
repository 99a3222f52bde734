//! Turns a passage into a vector, so that search finds other words for the same thing.

use std::path::Path;
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};
use video_mcp_core::{Error, Result};
use video_mcp_hub::{OnProgress, Staging, is_whole_json};
use video_mcp_onnx::{NamedTensor, OnnxModel};

/// The model's name, and that of its folder among the models.
pub const NAME: &str = "all-MiniLM-L6-v2";
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.onnx";
const MAX_TOKENS: usize = 128;

/// Whether the folder `models` holds this model, with no file missing or cut short.
pub fn is_installed(models: &Path) -> bool {
    let folder = models.join(NAME);
    video_mcp_onnx::is_whole(&folder.join(WEIGHTS)) && is_whole_json(&folder.join(TOKENIZER))
}

/// Installs or repairs the model from the hub at `endpoint`. Returns whether there was anything
/// to do.
pub async fn install(models: &Path, endpoint: &str, on_progress: OnProgress<'_>) -> Result<bool> {
    let target = models.join(NAME);
    let begun = Staging::begin(&target, endpoint, REPOSITORY, || is_installed(models));
    let Some(staging) = begun.await? else {
        return Ok(false);
    };
    let tokenizer = staging.require(TOKENIZER, on_progress).await?;
    let weights = staging.require("onnx/model.onnx", on_progress).await?;
    let build = move |_: &Path, folder: &Path| {
        fs_err::rename(tokenizer, folder.join(TOKENIZER))?;
        Ok(fs_err::rename(weights, folder.join(WEIGHTS))?)
    };
    staging.finish(build).await?;
    Ok(true)
}

/// The loaded model. Its methods block.
pub struct Embedder {
    model: OnnxModel,
    tokenizer: Tokenizer,
}

impl Embedder {
    /// Loads the model that [`install`] put in `models`.
    pub fn load(models: &Path) -> Result<Self> {
        let folder = models.join(NAME);
        let json = fs_err::read(folder.join(TOKENIZER))?;
        let tokenizer = tokenizers::from_bytes(json).map_err(Error::internal)?;
        let model = OnnxModel::load(&folder.join(WEIGHTS))?;
        Ok(Self { model, tokenizer })
    }

    /// A unit vector. `None` for text that this English model can only spell out, since all such
    /// texts would seem alike.
    pub fn embed(&self, text: &str) -> Result<Option<Vec<f32>>> {
        let mut truncation = TruncationParams::default();
        truncation.max_length = MAX_TOKENS;
        let mut options = EncodeOptions::default();
        options.truncation = Override::With(truncation);
        options.padding = Override::Off;
        let encodings = self.tokenizer.encode(text, &options).wait();
        let encodings = encodings.map_err(Error::internal)?;
        let ids = encodings[0].ids().iter().copied();
        let tokens = ids.clone().filter_map(|id| self.tokenizer.id_to_token(id));
        if is_spelt_out(&tokens.collect::<Vec<_>>()) {
            return Ok(None);
        }
        let ids: Vec<i32> = ids.map(u32::cast_signed).collect();
        let shape = [1, ids.len()];
        let ones = vec![1; ids.len()];
        let zeros = vec![0; ids.len()];
        let inputs = vec![
            NamedTensor::new("input_ids", &shape, &ids)?,
            NamedTensor::new("attention_mask", &shape, &ones)?,
            NamedTensor::new("token_type_ids", &shape, &zeros)?,
        ];
        let states = self.model.run::<3>(inputs, "last_hidden_state")?;
        Ok(Some(mean_pooled(&states, states.len() / ids.len())))
    }
}

/// Whether there are at least as many fragments of words as whole words.
fn is_spelt_out(tokens: &[String]) -> bool {
    let words = tokens
        .iter()
        .filter(|token| token.len() > 1 && token.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let fragments = tokens
        .iter()
        .filter(|token| token.starts_with("##") || !token.is_ascii() || *token == "[UNK]");
    fragments.count() >= words.count()
}

/// The mean of the tokens' states, scaled to unit length.
fn mean_pooled(states: &[f32], width: usize) -> Vec<f32> {
    let sums: Vec<f32> = (0..width)
        .map(|dimension| states[dimension..].iter().step_by(width).sum())
        .collect();
    let length = sums.iter().map(|sum| sum * sum).sum::<f32>().sqrt();
    sums.iter().map(|sum| sum / length).collect()
}
