//! A job's options, in the model's own tokens.

use crate::model::{Catalog, ModelFiles, Token};
use std::sync::Arc;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Result, error};
use video_mcp_speech::{ModelName, Options, compute};

/// What the prompts of all one job's windows have in common.
pub struct Prompting {
    pub files: Arc<ModelFiles>,
    pub task: Task,
    /// `None` if the language is to be found.
    pub language: Option<Token>,
    /// The tokens that go before each prompt, for hotwords.
    pub prefix: Arc<[Token]>,
}

impl Prompting {
    /// Fails on options that the model cannot honour.
    pub async fn new(catalog: &Arc<Catalog>, options: &Options) -> Result<Self> {
        let model = &options.model;
        let translates = options.task == Task::Translate;
        let cannot_translate = || {
            error!(
                InvalidArgument,
                "The model {model} cannot translate. \
                 Choose a multilingual one, such as small or large-v3."
            )
        };
        if translates && !was_trained_to_translate(model) {
            return Err(cannot_translate());
        }
        let files = catalog.open(model).await?;
        let vocabulary = &files.vocabulary;
        if translates && !vocabulary.is_multilingual() {
            return Err(cannot_translate());
        }
        let language = match &options.language {
            Some(tag) => Some(vocabulary.language_token(tag)?),
            None if vocabulary.is_multilingual() => None,
            None => Some(vocabulary.english()),
        };
        let prefix = match &options.hotwords {
            Some(words) => {
                // The first use reads the tokenizer.
                let (vocabulary, words) = (vocabulary.clone(), words.clone());
                compute(move || vocabulary.hotwords_prefix(&words)).await?
            }
            None => Vec::new(),
        };
        Ok(Self {
            files,
            task: options.task,
            language,
            prefix: prefix.into(),
        })
    }
}

/// Turbo and the distilled models were not, and answer in the spoken language.
fn was_trained_to_translate(model: &ModelName) -> bool {
    let name = model.as_str();
    !name.ends_with(".en") && !name.ends_with("turbo") && !name.contains("distil")
}
