//! What the decoder is asked about a batch: its languages, and its text with times.

use super::align;
use super::beam_search::{BeamSearch, Hypothesis, Sequence};
use super::decoder::KvCache;
use super::encoder::EncodedWindow;
use super::network::Network;
use crate::kernels::vector::exponentiate;
use rayon::prelude::*;
use video_mcp_whisper::engine::{Generated, LanguageProbability, MAX_TEXT_TOKENS};
use video_mcp_whisper::model::{Token, Vocabulary};

/// The decoder, at work on some encoded windows. Each answer is for one window, in order.
pub struct Generator<'a> {
    pub network: &'a Network,
    pub vocabulary: &'a Vocabulary,
    pub windows: &'a [EncodedWindow],
}

impl Generator<'_> {
    /// The token that follows the start of the transcript names the language.
    pub fn detect_languages(&self) -> Vec<Vec<LanguageProbability>> {
        let start = self.vocabulary.special.start_of_transcript;
        let mut sequences: Vec<_> = (0..self.windows.len())
            .map(|window| Sequence::new(window, start))
            .collect();
        let probabilities = |logits: &mut [f32]| {
            let weights = &mut logits[self.vocabulary.languages()];
            let total = exponentiate(weights);
            let languages = self.vocabulary.languages().zip(weights);
            let probability = |(language, weight): (Token, &mut f32)| LanguageProbability {
                language,
                probability: *weight / total,
            };
            languages.map(probability).collect()
        };
        let mut logits = self.next_logits(&mut sequences);
        let rows = logits.chunks_mut(self.network.embeddings.columns());
        rows.map(probabilities).collect()
    }

    /// The prompts have one length, and their start of the transcript in one place.
    pub fn generate(&self, prompts: &[Vec<Token>], beams: usize) -> Vec<Generated> {
        let prompt_length = prompts[0].len();
        let mut sequences: Vec<_> = (0..prompts.len())
            .map(|window| Sequence::new(window, prompts[window][0]))
            .collect();
        let mut no_speech = vec![0.0; prompts.len()];
        for position in 1..prompt_length {
            let states = self.network.step(self.windows, &mut sequences);
            if prompts[0][position - 1] == self.vocabulary.special.start_of_transcript {
                no_speech = self.no_speech_probabilities(&states);
            }
            for (sequence, prompt) in sequences.iter_mut().zip(prompts) {
                sequence.next_token = prompt[position];
            }
        }

        let search = BeamSearch {
            width: beams,
            max_tokens: MAX_TEXT_TOKENS.min(self.network.max_sequence_length() - prompt_length),
            end_of_text: self.vocabulary.special.end_of_text,
            suppressed_tokens: &self.network.suppressed_tokens,
            suppressed_first_tokens: &self.network.suppressed_first_tokens,
        };
        let best = search.run(sequences, |sequences| self.next_logits(sequences));
        let conclude = |(best, no_speech_probability): (Option<Hypothesis<KvCache>>, f32)| {
            best.map_or_else(Generated::default, |best| Generated {
                // The first token of text was chosen while the prompt's last token was read.
                steps: token_steps(&best.sequence.past, prompt_length - 1),
                mean_log_probability: best.mean_log_probability(),
                tokens: best.tokens,
                log_probabilities: best.log_probabilities,
                no_speech_probability,
            })
        };
        best.into_par_iter().zip(no_speech).map(conclude).collect()
    }

    fn next_logits(&self, sequences: &mut [Sequence<KvCache>]) -> Vec<f32> {
        let states = self.network.step(self.windows, sequences);
        self.network.logits(&states)
    }

    /// From the states that follow the start of the transcript.
    fn no_speech_probabilities(&self, states: &[f32]) -> Vec<f32> {
        let no_speech = self.vocabulary.special.no_speech;
        let probability = |logits: &mut [f32]| {
            let total = exponentiate(&mut logits[..=no_speech]);
            logits[no_speech] / total
        };
        let mut logits = self.network.logits(states);
        let rows = logits.chunks_mut(self.network.embeddings.columns());
        rows.map(probability).collect()
    }
}

fn token_steps(cache: &KvCache, first: usize) -> Vec<usize> {
    let tokens = cache[first..].iter();
    let weights: Vec<&[Vec<f32>]> = tokens.map(|token| &token.alignment_weights[..]).collect();
    align::token_steps(&weights)
}
