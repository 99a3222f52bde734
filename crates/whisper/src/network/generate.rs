//! What the decoder is asked about a batch: its languages, and its text with times.

use super::beam_search::{BeamSearch, Hypothesis, NextToken, Sequence};
use super::warping::Affinity;
use crate::engine::{Generated, LanguageProbability, MAX_TEXT_TOKENS};
use crate::model::{Token, Vocabulary};
use rayon::prelude::*;
use video_mcp_core::Result;

/// An engine's decoder, at work on some encoded windows.
pub trait Decoder {
    /// What it keeps of the tokens that a sequence has read. Beams copy it at every step.
    type Past: Clone + Default;

    /// Reads each sequence's next token into its past. The sequences have one length, and are in
    /// the order of their windows.
    fn step(&mut self, sequences: &mut [Sequence<Self::Past>]) -> Result<()>;

    /// A row for each sequence of the latest step.
    fn logits(&self) -> Result<Vec<f32>>;

    /// The best tokens for each sequence of the latest step, best first, after
    /// [`Layers::penalties`](super::Layers::penalties).
    fn likeliest(&self, count: usize, is_first_token: bool) -> Result<Vec<Vec<NextToken>>>;

    /// For each sequence, of the tokens that it has read from the one at `first` on.
    fn affinities(&self, texts: &[&Sequence<Self::Past>], first: usize) -> Result<Vec<Affinity>>;
}

/// Each answer is for one window, in order.
pub struct Generator<'a, D> {
    pub decoder: D,
    pub vocabulary: &'a Vocabulary,
    pub max_sequence_length: usize,
}

impl<D: Decoder> Generator<'_, D> {
    /// The token that follows the start of the transcript names the language.
    pub fn detect_languages(mut self, windows: usize) -> Result<Vec<Vec<LanguageProbability>>> {
        let start = self.vocabulary.special.start_of_transcript;
        let begin = |window| Sequence::new(window, start);
        let mut sequences: Vec<_> = (0..windows).map(begin).collect();
        self.decoder.step(&mut sequences)?;
        let probabilities = |logits: &[f32]| {
            let total = log_sum_exp(&logits[self.vocabulary.languages()]);
            let probability = |language: Token| LanguageProbability {
                language,
                probability: (logits[language] - total).exp(),
            };
            self.vocabulary.languages().map(probability).collect()
        };
        let logits = self.decoder.logits()?;
        let rows = logits.chunks(logits.len() / windows);
        Ok(rows.map(probabilities).collect())
    }

    /// The prompts have one length, and their start of the transcript in one place. No sequence
    /// reads more than its prompt and [`MAX_TEXT_TOKENS`].
    pub fn generate(mut self, prompts: &[Vec<Token>], beams: usize) -> Result<Vec<Generated>> {
        let prompt_length = prompts[0].len();
        let mut sequences: Vec<_> = (0..prompts.len())
            .map(|window| Sequence::new(window, prompts[window][0]))
            .collect();
        let mut no_speech = vec![0.0; prompts.len()];
        for position in 1..prompt_length {
            self.decoder.step(&mut sequences)?;
            if prompts[0][position - 1] == self.vocabulary.special.start_of_transcript {
                no_speech = self.no_speech_probabilities(prompts.len())?;
            }
            for (sequence, prompt) in sequences.iter_mut().zip(prompts) {
                sequence.next_token = prompt[position];
            }
        }

        let search = BeamSearch {
            width: beams,
            max_tokens: MAX_TEXT_TOKENS.min(self.max_sequence_length - prompt_length),
            end_of_text: self.vocabulary.special.end_of_text,
        };
        let best = search.run(sequences, |sequences, count, is_first_token| {
            self.decoder.step(sequences)?;
            self.decoder.likeliest(count, is_first_token)
        })?;
        let texts: Vec<_> = best.iter().map(|best| &best.sequence).collect();
        // The first token of text was chosen while the prompt's last token was read.
        let affinities = self.decoder.affinities(&texts, prompt_length - 1)?;
        let steps: Vec<_> = (affinities.into_par_iter().map(Affinity::token_steps)).collect();
        let conclude = |((best, steps), no_speech): ((Hypothesis<_>, _), _)| Generated {
            steps,
            mean_log_probability: best.mean_log_probability(),
            tokens: best.tokens,
            log_probabilities: best.log_probabilities,
            no_speech_probability: no_speech,
        };
        let windows = best.into_iter().zip(steps).zip(no_speech);
        Ok(windows.map(conclude).collect())
    }

    /// The latest step must have read the start of the transcript.
    fn no_speech_probabilities(&self, windows: usize) -> Result<Vec<f32>> {
        let token = self.vocabulary.special.no_speech;
        let probability = |logits: &[f32]| (logits[token] - log_sum_exp(&logits[..=token])).exp();
        let logits = self.decoder.logits()?;
        let rows = logits.par_chunks(logits.len() / windows);
        Ok(rows.map(probability).collect())
    }
}

fn log_sum_exp(logits: &[f32]) -> f32 {
    let greatest = logits.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = logits.iter().map(|logit| (logit - greatest).exp()).sum();
    greatest + total.ln()
}
