//! Turns a passage into a vector, so that search finds other words for the same thing.

use crate::models::{Progress, Staging};
use crate::onnx;
use std::path::Path;
use tokenizers::{Tokenizer, TruncationParams};
use video_mcp_core::{Error, Result};

pub const NAME: &str = "all-MiniLM-L6-v2";
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const FILES: [(&str, &str); 2] = [
    ("tokenizer.json", "tokenizer.json"),
    ("onnx/model.onnx", "model.onnx"),
];
const MOST_TOKENS: usize = 128;

pub fn is_installed(models: &Path) -> bool {
    models.join(NAME).exists()
}

/// Returns whether there was anything to do.
pub async fn install(
    models: &Path,
    endpoint: &str,
    report: &(dyn Fn(Progress) + Sync),
) -> Result<bool> {
    if is_installed(models) {
        return Ok(false);
    }
    let Some(staging) = Staging::begin(&models.join(NAME), endpoint, REPOSITORY).await? else {
        return Ok(false);
    };
    let mut fetched = Vec::new();
    for (remote, local) in FILES {
        fetched.push((staging.require(remote, report).await?, local));
    }
    staging
        .finish(move |_, model| {
            Ok(fetched
                .iter()
                .try_for_each(|(file, name)| std::fs::rename(file, model.join(name)))?)
        })
        .await?;
    Ok(true)
}

pub struct Embedder {
    model: rten::Model,
    tokenizer: Tokenizer,
}

impl Embedder {
    pub fn load(models: &Path) -> Result<Self> {
        let [tokenizer, model] = FILES.map(|(_, name)| models.join(NAME).join(name));
        let mut tokenizer = Tokenizer::from_file(tokenizer).map_err(Error::internal)?;
        let truncation = TruncationParams {
            max_length: MOST_TOKENS,
            ..TruncationParams::default()
        };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(Error::internal)?;
        Ok(Self {
            model: rten::Model::load_file(model).map_err(Error::internal)?,
            tokenizer,
        })
    }

    /// A unit vector. `None` for text that this English model can only spell out, since all such
    /// texts would seem alike.
    pub fn embed(&self, text: &str) -> Result<Option<Vec<f32>>> {
        let encoding = self.tokenizer.encode(text, true).map_err(Error::internal)?;
        let is_word = |token: &&String| {
            token.len() > 1 && token.bytes().all(|byte| byte.is_ascii_alphabetic())
        };
        let fragments = encoding
            .get_tokens()
            .iter()
            .filter(|token| token.starts_with("##") || !token.is_ascii() || *token == "[UNK]");
        if fragments.count() >= encoding.get_tokens().iter().filter(is_word).count() {
            return Ok(None);
        }
        let ids: Vec<i32> = encoding.get_ids().iter().map(|&id| id as i32).collect();
        let (shape, ones, zeros) = ([1, ids.len()], vec![1; ids.len()], vec![0; ids.len()]);
        let inputs = [
            ("input_ids", &ids),
            ("attention_mask", &ones),
            ("token_type_ids", &zeros),
        ];
        let inputs = inputs
            .into_iter()
            .map(|(name, values)| Ok((name, onnx::tensor(&shape, values)?)))
            .collect::<Result<_>>()?;
        let states = onnx::run::<3>(&self.model, inputs, "last_hidden_state")?;
        let width = states.len() / ids.len();
        let sums: Vec<f32> = (0..width)
            .map(|part| states[part..].iter().step_by(width).sum())
            .collect();
        let length = sums.iter().map(|sum| sum * sum).sum::<f32>().sqrt();
        Ok(Some(sums.iter().map(|sum| sum / length).collect()))
    }
}
