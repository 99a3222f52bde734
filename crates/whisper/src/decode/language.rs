//! What one window's probabilities say of its language.

use crate::engine::LanguageProbability;
use crate::model::Token;

/// A window that gives one language more than this is sure of it.
const SURE_PROBABILITY: f32 = 0.99;
const CLEAR_PROBABILITY: f32 = 0.8;
const RIVAL_PROBABILITY: f32 = 0.04;

/// The language with the highest probability. `None` if there are none.
pub fn likeliest(probabilities: &[LanguageProbability]) -> Option<Token> {
    probabilities
        .iter()
        .max_by(|one, other| one.probability.total_cmp(&other.probability))
        .map(|best| best.language)
}

/// The likeliest language but `own`, if the model gives it a real chance.
pub fn rival(probabilities: &[LanguageProbability], own: Token) -> Option<Token> {
    let others = probabilities
        .iter()
        .filter(|other| other.language != own && other.probability > RIVAL_PROBABILITY);
    likeliest(&others.copied().collect::<Vec<_>>())
}

/// Whether one language is at least likely. In music Whisper names rare ones, such as Latin.
pub fn is_clear(probabilities: &[LanguageProbability]) -> bool {
    probabilities
        .iter()
        .any(|language| language.probability > CLEAR_PROBABILITY)
}

pub fn is_sure(probabilities: &[LanguageProbability]) -> bool {
    probabilities
        .iter()
        .any(|language| language.probability > SURE_PROBABILITY)
}
