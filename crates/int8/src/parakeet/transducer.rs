//! Greedy decoding. An LSTM follows the text so far, and the joint network adds a step of the sound
//! to that, and gives the next token and how many steps to move on.

use crate::kernels::vector::{self, exponentiate, with_widest_vectors};
use crate::kernels::{PackedMatrix, QuantizedRows};
use crate::layers::{Activation, sigmoid};
use crate::weight_reader::WeightReader;
use video_mcp_core::Result;
use video_mcp_parakeet::engine::Emission;

const ENCODER_WIDTH: usize = 1024;
const WIDTH: usize = 640;
/// From none to four steps.
const DURATIONS: usize = 5;
/// After this many tokens at one step it moves on, so that it cannot loop.
const MAX_TOKENS_PER_STEP: usize = 10;

struct LstmLayer {
    from_input: PackedMatrix,
    from_hidden: PackedMatrix,
}

#[derive(Clone, Copy)]
struct LstmState {
    hidden: [f32; WIDTH],
    cell: [f32; WIDTH],
}

pub struct Transducer {
    /// A row for each token. The last is the blank's, with which a text begins.
    embeddings: Vec<f32>,
    lstm: [LstmLayer; 2],
    from_text: PackedMatrix,
    from_sound: PackedMatrix,
    /// A column for each token, and then for each duration.
    joint: PackedMatrix,
}

impl Transducer {
    pub fn read(weights: &WeightReader) -> Result<Self> {
        let matrix = |name: String| {
            let scope = "decoder/lstm";
            weights.matrix(
                &format!("{scope}/weight_{name}"),
                &format!("{scope}/bias_{name}"),
                1,
            )
        };
        let layer = |index: usize| {
            Result::<_>::Ok(LstmLayer {
                from_input: matrix(format!("ih_l{index}"))?,
                from_hidden: matrix(format!("hh_l{index}"))?,
            })
        };
        Ok(Self {
            embeddings: weights.floats("decoder/embedding/weight")?,
            lstm: [layer(0)?, layer(1)?],
            from_text: weights.linear("decoder/decoder_projector")?,
            from_sound: weights.linear("encoder_projector")?,
            joint: weights.linear("joint/head")?,
        })
    }

    pub fn decode(&self, states: &[f32]) -> Vec<Emission> {
        let sound = linear(&self.from_sound, states, ENCODER_WIDTH);
        let blank = self.embeddings.len() / WIDTH - 1;
        let mut memory = [LstmState {
            hidden: [0.0; WIDTH],
            cell: [0.0; WIDTH],
        }; 2];
        let mut text = self.read_token(blank, &mut memory);
        let (mut emissions, mut step) = (Vec::<Emission>::new(), 0);
        while let Some(heard) = sound.get(step * WIDTH..(step + 1) * WIDTH) {
            let mut joined = text.clone();
            vector::add(&mut joined, heard);
            Activation::Relu.apply(&mut joined);
            let mut logits = linear(&self.joint, &joined, WIDTH);
            let (tokens, durations) = logits.split_at_mut(blank + 1);
            let (token, duration) = (likeliest(tokens), likeliest(&durations[..DURATIONS]));
            if token != blank {
                let log_probability = -exponentiate(tokens).ln();
                emissions.push(Emission {
                    token,
                    step,
                    duration,
                    log_probability,
                });
                text = self.read_token(token, &mut memory);
            }
            let here = emissions
                .iter()
                .rev()
                .take_while(|earlier| earlier.step == step);
            let must_move = token == blank || here.count() >= MAX_TOKENS_PER_STEP;
            step += duration.max(usize::from(must_move));
        }
        emissions
    }

    /// Returns what the text now gives the joint network.
    fn read_token(&self, token: usize, memory: &mut [LstmState; 2]) -> Vec<f32> {
        let mut input = &self.embeddings[token * WIDTH..][..WIDTH];
        for (layer, state) in self.lstm.iter().zip(memory) {
            let mut gates = linear(&layer.from_input, input, WIDTH);
            vector::add(
                &mut gates,
                &linear(&layer.from_hidden, &state.hidden, WIDTH),
            );
            state.advance(gates.as_chunks().0);
            input = &state.hidden;
        }
        linear(&self.from_text, input, WIDTH)
    }
}

impl LstmState {
    fn advance(&mut self, gates: &[[f32; WIDTH]]) {
        let [input, forget, candidate, output] = &gates.as_chunks().0[0];
        with_widest_vectors(
            #[inline(always)]
            || {
                for lane in 0..WIDTH {
                    let kept = sigmoid(forget[lane]) * self.cell[lane];
                    self.cell[lane] = kept + sigmoid(input[lane]) * tanh(candidate[lane]);
                    self.hidden[lane] = sigmoid(output[lane]) * tanh(self.cell[lane]);
                }
            },
        );
    }
}

#[inline(always)]
fn tanh(value: f32) -> f32 {
    2.0 * sigmoid(2.0 * value) - 1.0
}

/// One row waits for the weights, so its remainder costs nothing.
fn linear(weights: &PackedMatrix, rows: &[f32], width: usize) -> Vec<f32> {
    let empty = QuantizedRows::with_remainders(rows.len() / width, width);
    weights.multiply(&empty.filled(rows, width))
}

fn likeliest(logits: &[f32]) -> usize {
    let greatest = vector::reduce(logits, f32::MIN, |logit| logit, vector::greater);
    logits
        .iter()
        .position(|&logit| logit == greatest)
        .unwrap_or(0)
}
