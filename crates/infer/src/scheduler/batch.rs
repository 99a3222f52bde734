//! One batch's trip through a model.

use super::Reply;
use super::queue::Item;
use crate::backend::{Model, Token};
use video_mcp_core::Result;

pub fn run(model: &dyn Model, batch: &[Item]) -> Result<Vec<Reply>> {
    let vocabulary = &batch[0].profile.model.vocabulary;
    let mut encoded = model.encode(
        &batch
            .iter()
            .map(|item| &item.request.mel)
            .collect::<Vec<_>>(),
    )?;
    let mut probabilities = if batch.iter().any(|item| item.request.language.is_none()) {
        encoded.languages()?
    } else {
        vec![Vec::new(); batch.len()]
    };
    let mut languages: Vec<Token> = Vec::new();
    let mut prompts = Vec::new();
    for (item, probabilities) in batch.iter().zip(&mut probabilities) {
        if item.request.language.is_some() {
            probabilities.clear();
        }
        let likeliest = probabilities
            .iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|&(token, _)| token);
        let language = item
            .request
            .language
            .or(likeliest)
            .unwrap_or(vocabulary.english());
        prompts.push(vocabulary.prompt(&item.profile.hint, language, item.profile.task));
        languages.push(language);
    }
    let generated = encoded.generate(&prompts, batch[0].request.beams)?;
    let replies = generated.into_iter().zip(languages).zip(probabilities);
    Ok(replies
        .map(|((generated, language), language_probabilities)| Reply {
            generated,
            language,
            language_probabilities,
        })
        .collect())
}
