//! Each kernel against plain arithmetic on the host. These tests need a card.

use super::*;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use video_mcp_whisper::engine::STEPS;
use video_mcp_whisper::network::HEAD_WIDTH;

/// Values that look random, and that float16 holds exactly.
fn noise(count: usize, seed: usize, amplitude: f32) -> Vec<f32> {
    let value = |index: usize| ((index * index + index * seed + seed) as f64).sin() as f32;
    let rounded = |index| f16::from_f32(amplitude * value(index)).to_f32();
    (0..count).map(rounded).collect()
}

fn on_card(stream: &Stream, values: &[f32], width: usize) -> Rows {
    let values = stream.upload(&Vec::from_f32_slice(values)).unwrap();
    Rows { values, width }
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let is_near = (found - expected).abs() < 4e-3 * (1.0 + expected.abs());
        assert!(is_near, "{found} is not {expected}, at {index}");
    }
}

#[track_caller]
fn assert_holds(stream: &Stream, rows: &Rows, expected: &[f32]) {
    assert_near(
        &stream.download(&rows.values).unwrap().to_f32_vec(),
        expected,
    );
}

fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

fn with_bias(rows: &[f32], bias: &[f32]) -> Vec<f32> {
    let biases = bias.iter().cycle();
    rows.iter().zip(biases).map(|(a, b)| a + b).collect()
}

fn softmax(scores: &[f32]) -> Vec<f32> {
    let total: f64 = scores.iter().map(|&score| f64::from(score).exp()).sum();
    let share = |&score: &f32| (f64::from(score).exp() / total) as f32;
    scores.iter().map(share).collect()
}

fn standardized(values: &[f32], epsilon: f32) -> Vec<f32> {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    let centred: Vec<f32> = values.iter().map(|value| value - mean).collect();
    let deviation = (dot(&centred, &centred) / values.len() as f32 + epsilon).sqrt();
    centred.iter().map(|value| value / deviation).collect()
}

/// One head's weights. Each entry has all heads' keys, and then their values.
fn weights(query: &[f32], entries: &[&[f32]], head: usize) -> Vec<f32> {
    let part = head * HEAD_WIDTH..(head + 1) * HEAD_WIDTH;
    let score = |entry: &&[f32]| dot(&query[part.clone()], &entry[part.clone()]) / 8.0;
    softmax(&entries.iter().map(score).collect::<Vec<_>>())
}

fn attended(query: &[f32], entries: &[&[f32]]) -> Vec<f32> {
    let mut out = vec![0.0; query.len()];
    for (head, out) in out.chunks_mut(HEAD_WIDTH).enumerate() {
        for (weight, entry) in weights(query, entries, head).iter().zip(entries) {
            let values = &entry[query.len() + head * HEAD_WIDTH..];
            (out.iter_mut().zip(values)).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    out
}

#[test]
fn a_convolution_and_its_gelu_agree_in_both_layouts() {
    let stream = Stream::open(0).unwrap();
    let (frames, channels, outputs) = (14, 16, 1096);
    let (filters, bias) = (
        noise(outputs * channels * 3, 1, 0.2),
        noise(outputs, 2, 1.0),
    );
    let layer = stream.linear(&filters, channels * 3, bias.clone()).unwrap();
    let input = noise(3 * frames * channels, 3, 1.0);
    for (layout, stride) in [(Layout::RowPerChannel, 1), (Layout::RowPerFrame, 2)] {
        let mut expected = Vec::new();
        for window in input.chunks(frames * channels) {
            for middle in (0..frames).step_by(stride) {
                let at = |place: usize| match ((middle + place % 3).wrapping_sub(1), layout) {
                    (frame, _) if frame >= frames => 0.0,
                    (frame, Layout::RowPerChannel) => window[place / 3 * frames + frame],
                    (frame, Layout::RowPerFrame) => window[frame * channels + place / 3],
                };
                let row: Vec<f32> = (0..channels * 3).map(at).collect();
                expected.extend(filters.chunks(row.len()).map(|filter| dot(filter, &row)));
            }
        }
        let gelu = |x: &f32| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh());
        let expected: Vec<f32> = with_bias(&expected, &bias).iter().map(gelu).collect();
        let windows = on_card(&stream, &input, 1).values;
        let rows = stream.unfold(&windows, layout, [frames, channels], stride);
        let product = stream.multiply(&layer, &rows.unwrap()).unwrap();
        assert_holds(&stream, &stream.gelu(product).unwrap(), &expected);
    }
}

#[test]
fn states_take_in_each_output_once_and_are_normalised() {
    let stream = Stream::open(0).unwrap();
    for width in [64, 384, 1280] {
        let [table, positions, output] = [1, 2, 3].map(|seed| noise(3 * width, seed, 5.0));
        let [gamma, beta, bias] = [4, 5, 6].map(|seed| noise(width, seed, 2.0));
        let [on_gamma, on_beta, on_bias, on_positions] =
            [&gamma, &beta, &bias, &positions].map(|values| stream.upload(values).unwrap());
        let norm = Norm {
            gamma: on_gamma,
            beta: on_beta,
        };
        let normalized = |states: &[f32]| {
            let rows = states.chunks(width).flat_map(|row| standardized(row, 1e-5));
            let scaled = rows.zip(gamma.iter().cycle()).map(|(a, b)| a * b);
            with_bias(&scaled.collect::<Vec<_>>(), &beta)
        };
        let picks = (0..3).map(|row| (row, 2));
        let residual = stream.embed(&on_card(&stream, &table, width), &on_positions, picks);
        let mut residual = residual.unwrap();
        let states = with_bias(&table, &positions[2 * width..]);
        let found = stream.normalize(&mut residual, &norm).unwrap();
        assert_holds(&stream, &found, &normalized(&states));
        residual.add(Product {
            rows: on_card(&stream, &output, width),
            bias: &on_bias,
        });
        let states = with_bias(&states, &with_bias(&output, &bias));
        for _ in 0..2 {
            let found = stream.normalize(&mut residual, &norm).unwrap();
            assert_holds(&stream, &found, &normalized(&states));
        }
    }
}

#[test]
fn the_fused_attention_agrees_at_any_length() {
    let stream = Stream::open(0).unwrap();
    for (steps, heads) in [(1, 1), (63, 3), (64, 1), (131, 20), (STEPS, 2)] {
        let width = heads * HEAD_WIDTH;
        let (qkv, bias) = (
            noise(6 * steps * width, steps, 2.0),
            noise(3 * width, 1, 1.0),
        );
        let mut expected = Vec::new();
        for window in with_bias(&qkv, &bias).chunks(steps * 3 * width) {
            let rows = window.chunks(3 * width);
            let entries: Vec<&[f32]> = rows.clone().map(|row| &row[width..]).collect();
            expected.extend(rows.flat_map(|row| attended(&row[..width], &entries)));
        }
        let qkv = Product {
            rows: on_card(&stream, &qkv, 3 * width),
            bias: &stream.upload(&bias).unwrap(),
        };
        assert_holds(
            &stream,
            &stream.attend_within(&qkv, steps).unwrap(),
            &expected,
        );
    }
}

#[test]
fn beams_that_swap_places_attend_to_their_own_pasts() {
    let stream = Stream::open(0).unwrap();
    let (width, length) = (3 * HEAD_WIDTH, 211);
    let (qkv, bias) = (noise(length * 6 * width, 1, 2.0), noise(3 * width, 2, 1.0));
    let (biased, bias) = (with_bias(&qkv, &bias), &stream.upload(&bias).unwrap());
    let row = |slot: usize| biased[slot * 3 * width..][..3 * width].split_at(width);
    let listener = Listener {
        window: 0,
        filled_steps: 1,
    };
    let mut cache = stream.rows(2 * length, 2 * width).unwrap();
    let mut pasts = [Vec::new(), Vec::new()];
    for (position, qkv) in qkv.chunks(6 * width).enumerate() {
        pasts.rotate_left(usize::from(position % 3 == 0));
        let mut expected = Vec::new();
        for (past, slot) in pasts.iter_mut().zip(2 * position..) {
            past.push(slot);
            let entries: Vec<_> = past.iter().map(|&slot| row(slot).1).collect();
            expected.extend(attended(row(slot).0, &entries));
        }
        let step = stream.step(&[(listener, &pasts[0]), (listener, &pasts[1])]);
        let rows = on_card(&stream, qkv, 3 * width);
        let found = stream.attend_to_past(&Product { rows, bias }, &mut cache, &step.unwrap());
        assert_holds(&stream, &found.unwrap(), &expected);
    }
}

#[test]
fn attention_to_the_sound_leaves_each_tokens_affinity() {
    let stream = Stream::open(0).unwrap();
    let (width, tokens) = (3 * HEAD_WIDTH, 7);
    let [kv, kv_bias] = [4 * STEPS, 2].map(|rows| noise(rows * width, rows, 1.0));
    let [queries, bias] = [2 * tokens, 1].map(|rows| noise(rows * width, rows, 2.0));
    let (biased_kv, biased_queries) = (with_bias(&kv, &kv_bias), with_bias(&queries, &bias));
    let query = |slot: usize| &biased_queries[slot * width..][..width];
    let entries: Vec<&[f32]> = biased_kv.chunks(2 * width).collect();
    let sound = |listener: Listener| &entries[listener.window * STEPS..][..STEPS];
    let listeners = [(1, 333), (0, STEPS)].map(|(window, filled_steps)| Listener {
        window,
        filled_steps,
    });
    let kv = Product {
        rows: on_card(&stream, &kv, 2 * width),
        bias: &stream.upload(&kv_bias).unwrap(),
    };
    let aligns = [false, false, false, true, false, true];
    let mut trace = stream.trace(&aligns, 3, 2 * tokens).unwrap();
    for (token, queries) in queries.chunks(2 * width).enumerate() {
        let slots = [[2 * token], [2 * token + 1]];
        let sequences = [0, 1].map(|row| (listeners[row], &slots[row][..]));
        let queries = Product {
            rows: on_card(&stream, queries, width),
            bias: &stream.upload(&bias).unwrap(),
        };
        let step = stream.step(&sequences).unwrap();
        let found = stream.attend_to_sound(&queries, &kv, &step, &mut trace, 1);
        let expected = sequences.map(|(listener, slot)| attended(query(slot[0]), sound(listener)));
        assert_holds(&stream, &found.unwrap(), &expected.concat());
    }

    let slots: [Vec<usize>; 2] = [vec![0, 2, 6, 12], vec![1, 3, 5, 7, 13]];
    let texts = [0, 1].map(|row| (listeners[row], &slots[row][..]));
    let affinities = stream.affinities(&trace, &texts).unwrap();
    for ((listener, slots), found) in texts.into_iter().zip(affinities) {
        let steps = listener.filled_steps;
        let mut expected = vec![0.0; slots.len() * steps];
        for head in [0, 2] {
            let of_slot = |&slot: &usize| weights(query(slot), &sound(listener)[..steps], head);
            let rows: Vec<_> = slots.iter().map(of_slot).collect();
            for step in 0..steps {
                let column: Vec<f32> = rows.iter().map(|row| row[step]).collect();
                for (token, value) in standardized(&column, 0.0).iter().enumerate() {
                    expected[token * steps + step] += value;
                }
            }
        }
        assert_eq!(found.steps, steps);
        assert_near(&found.values, &expected);
    }
}

#[test]
fn the_likeliest_tokens_are_those_that_sorting_finds() {
    let stream = Stream::open(0).unwrap();
    for (tokens, width, count) in [(6, 8, 6), (1031, 1032, 2), (50_258, 51_872, 6)] {
        let (logits, penalties) = (noise(3 * width, 1, 9.0), noise(tokens, 2, 9.0));
        let rows = Rows {
            values: stream.upload(&logits).unwrap(),
            width,
        };
        let found = stream.likeliest(&rows, &stream.upload(&penalties).unwrap(), count);
        for (logits, choices) in logits.chunks(width).zip(found.unwrap()) {
            let logits = with_bias(&logits[..tokens], &penalties);
            let mut best: Vec<usize> = (0..tokens).collect();
            best.sort_by(|&one, &other| logits[other].total_cmp(&logits[one]));
            let probabilities = softmax(&logits);
            assert_eq!(choices.len(), count);
            for (choice, token) in choices.iter().zip(best) {
                assert_eq!(choice.token, token);
                assert_near(&[choice.log_probability], &[probabilities[token].ln()]);
            }
        }
    }
}
