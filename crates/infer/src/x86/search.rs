//! Beam search over the decoder.

use super::align;
use super::decoder::{Memory, Sequence};
use super::vector::exponentiate;
use super::weights::Network;
use crate::backend::{Generated, Token};
use crate::models::Vocabulary;
use rayon::prelude::*;

pub const MOST_TOKENS: usize = 224;

#[derive(Clone)]
struct Beam {
    sequence: Sequence,
    tokens: Vec<Token>,
    log_probability: f32,
}

impl Beam {
    /// The end of the text counts as a token.
    fn mean(&self) -> f32 {
        self.log_probability / (self.tokens.len() + 1) as f32
    }
}

pub fn generate(
    network: &Network,
    vocabulary: &Vocabulary,
    memories: &[Memory],
    prompts: &[Vec<Token>],
    width: usize,
) -> Vec<Generated> {
    let (columns, prompt_length) = (network.embeddings.columns(), prompts[0].len());
    let mut sequences: Vec<Sequence> = prompts
        .iter()
        .enumerate()
        .map(|(window, prompt)| Sequence::new(window, prompt[0]))
        .collect();
    let mut no_speech = vec![0.0; prompts.len()];
    for position in 1..prompt_length {
        let states = network.step(memories, &mut sequences);
        if prompts[0][position - 1] == vocabulary.start {
            for (logits, no_speech) in network
                .logits(&states)
                .chunks_mut(columns)
                .zip(&mut no_speech)
            {
                let total = exponentiate(&mut logits[..=vocabulary.no_speech()]).1;
                *no_speech = logits[vocabulary.no_speech()] / total;
            }
        }
        sequences
            .iter_mut()
            .zip(prompts)
            .for_each(|(sequence, prompt)| sequence.next = prompt[position]);
    }

    let mut live: Vec<Beam> = sequences
        .into_iter()
        .map(|sequence| Beam {
            sequence,
            tokens: Vec::new(),
            log_probability: 0.0,
        })
        .collect();
    let mut finished: Vec<Vec<Beam>> = vec![Vec::new(); prompts.len()];
    let most = MOST_TOKENS.min(network.decoder_positions.len() / network.width - prompt_length);
    while !live.is_empty() {
        let mut sequences: Vec<Sequence> = live.iter().map(|beam| beam.sequence.clone()).collect();
        let mut logits = network.logits(&network.step(memories, &mut sequences));
        let length = live[0].tokens.len();
        let choices = logits.par_chunks_mut(columns).map(|logits| {
            // Everything after the end of the text is a special token.
            let logits = &mut logits[..=vocabulary.end_of_text];
            let at_start = if length == 0 {
                &network.never_first[..]
            } else {
                &[]
            };
            for &token in network
                .never
                .iter()
                .chain(at_start)
                .filter(|&&token| token <= vocabulary.end_of_text)
            {
                logits[token] = -1e9;
            }
            likeliest(logits, width + 1)
        });
        let rows: Vec<_> = live
            .iter()
            .zip(sequences)
            .zip(choices.collect::<Vec<_>>())
            .collect();
        let mut next: Vec<Beam> = Vec::new();
        for beams in rows.chunk_by(|one, other| one.0.1.window == other.0.1.window) {
            let mut options: Vec<_> = beams
                .iter()
                .flat_map(|((beam, sequence), choices)| {
                    choices.iter().map(move |&(token, score)| {
                        (beam.log_probability + score, token, beam, sequence)
                    })
                })
                .collect();
            options.sort_by(|one, other| other.0.total_cmp(&one.0));
            let (finished, before) = (&mut finished[beams[0].0.1.window], next.len());
            for (log_probability, token, beam, sequence) in options {
                let mut beam = Beam {
                    sequence: Sequence {
                        next: token,
                        ..sequence.clone()
                    },
                    tokens: beam.tokens.clone(),
                    log_probability,
                };
                if token == vocabulary.end_of_text || length == most {
                    finished.push(beam);
                } else if next.len() - before < width {
                    beam.tokens.push(token);
                    next.push(beam);
                }
                if next.len() - before == width {
                    break;
                }
            }
            // Runners-up that end early must not cut off a better beam that goes on.
            let leads = |beam: &Beam| {
                next.get(before)
                    .is_none_or(|live| beam.mean() >= live.mean())
            };
            if finished.len() >= width && finished.iter().any(leads) {
                next.truncate(before);
            }
        }
        live = next;
    }

    let conclude = |(beams, no_speech_probability): (Vec<Beam>, f32)| {
        let Some(best) = beams
            .into_iter()
            .max_by(|one, other| one.mean().total_cmp(&other.mean()))
        else {
            return Generated::default();
        };
        let steps = align::steps(&best.sequence.past[prompt_length - 1..]);
        Generated {
            mean_log_probability: best.mean(),
            tokens: best.tokens,
            steps,
            no_speech_probability,
        }
    };
    finished
        .into_par_iter()
        .zip(no_speech)
        .map(conclude)
        .collect()
}

/// The `count` best tokens with their log probabilities, best first.
fn likeliest(logits: &mut [f32], count: usize) -> Vec<(Token, f32)> {
    let total = exponentiate(logits).1;
    let mut best: Vec<(Token, f32)> = Vec::with_capacity(count + 1);
    let mut bar = 0.0;
    for (block, weights) in logits.chunks(64).enumerate() {
        // Without an early exit this test is vectorised, and nearly every block fails it.
        if weights
            .iter()
            .fold(false, |any, &weight| any | (weight > bar))
        {
            for (offset, &weight) in weights.iter().enumerate() {
                best.insert(
                    best.partition_point(|&(_, better)| better >= weight),
                    (block * 64 + offset, weight),
                );
                best.truncate(count);
            }
            bar = best.get(count - 1).map_or(0.0, |&(_, weight)| weight);
        }
    }
    best.into_iter()
        .map(|(token, weight)| (token, (weight / total).ln()))
        .collect()
}
