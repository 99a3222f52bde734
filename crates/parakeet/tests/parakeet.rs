//! The features, and the search for passages that need a second hearing.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use video_mcp_core::Millis;
use video_mcp_parakeet::features::{BINS, Features};
use video_mcp_parakeet::{ScoredWord, language, passages};
use video_mcp_speech::audio::{FRAME_MILLIS, FRAME_SAMPLES, Frame, Packer};
use video_mcp_speech::{TimedWord, Window};

#[test]
fn the_features_are_those_of_transformers() {
    let chirp = |index: usize| (0.3 * ((index * index) as f64 * 7e-5).sin()) as f32;
    let Features(values) = Features::new(&(0..20_011).map(chirp).collect::<Vec<_>>(), 1.0);
    assert_eq!(values.len(), 125 * BINS);
    for (frame, bin, expected) in [
        (0, 0, 5.764),
        (0, 90, -0.3856),
        (7, 17, 5.1816),
        (31, 63, 3.8108),
        (64, 96, 4.1579),
        (124, 123, 5.1454),
        (124, 40, 1.0898),
    ] {
        let found = values[frame * BINS + bin];
        assert!((found - expected).abs() < 2e-3, "{frame} {bin}: {found}");
    }
}

#[test]
fn silence_and_a_single_frame_give_numbers() {
    for length in [100, 170, 4000] {
        assert!(
            Features::new(&vec![0.0; length], 1.0)
                .0
                .iter()
                .all(|value| value.is_finite())
        );
    }
}

#[test]
fn a_sentence_tells_its_language_and_a_word_does_not() {
    let guess = |text| language::of_text(text).map(|guess| (guess.code, guess.is_reliable));
    let german = "Heute sprechen wir über die Geschichte von Deutschland und seinen Nachbarn.";
    assert_eq!(guess(german), Some(("de", true)));
    assert!(guess("Okay.").is_none_or(|(_, is_reliable)| !is_reliable));
    assert!(language::is_known("pt-BR") && !language::is_known("ca"));
}

const PAUSE_FRAMES: usize = 15;

/// Phrases of so many frames with pauses between them. Each has one word with this score, or none.
fn spoken(phrases: &[(usize, Option<f32>)]) -> (Window, Vec<ScoredWord>) {
    let (mut packer, mut words, mut frames) = (Packer::new(Millis::ZERO), Vec::new(), 0);
    for &(length, score) in phrases {
        packer.push(vec![Frame::new([0.1; FRAME_SAMPLES], 1.0); length]);
        packer.push(vec![Frame::new([0.0; FRAME_SAMPLES], 0.0); PAUSE_FRAMES]);
        let time = |frames: usize| Millis(frames as u64 * FRAME_MILLIS);
        words.extend(score.map(|score| ScoredWord {
            word: TimedWord {
                text: " word".to_owned(),
                start: time(frames),
                end: time(frames + length),
                doubtful: false,
                decoding: None,
            },
            log_probabilities: vec![score],
        }));
        frames += length + PAUSE_FRAMES;
    }
    (packer.finish().remove(0), words)
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn weak_passages_hold_all_the_bad_phrases_and_no_other(
        phrases in prop::collection::vec((40..100usize, prop::sample::select(&[None, Some(-0.01), Some(-0.7)][..])), 1..8),
    ) {
        let (window, words) = spoken(&phrases);
        let speech = |found: &[passages::Passage]| found.iter().map(|one| window.speech_in(one.frames.clone()).count()).sum::<usize>();
        let length = |is_wanted: fn(Option<f32>) -> bool| phrases.iter().filter(|(_, score)| is_wanted(*score)).map(|(length, _)| length).sum::<usize>();
        let weak = passages::weak(&window, &words);
        prop_assert_eq!(speech(&weak), length(|score| score != Some(-0.01)));
        prop_assert_eq!(speech(&passages::skipped(&window, &words)), length(|score| score.is_none()));
        let inside: Vec<f32> = weak.iter().flat_map(|one| &words[one.words.clone()]).map(|word| word.log_probabilities[0]).collect();
        prop_assert_eq!(inside, vec![-0.7; phrases.iter().filter(|(_, score)| *score == Some(-0.7)).count()]);
    }
}
