//! The fallbacks, on real speech but with a model that misbehaves on cue.

use crate::fake::{Fake, Script, models};
use std::process::{Command, Stdio};
use std::sync::Arc;
use video_mcp_core::TimeRange;
use video_mcp_core::transcript::Transcript;
use video_mcp_infer::backend::Generated;
use video_mcp_infer::models::ModelName;
use video_mcp_infer::{Engine, Options, Piece};

/// The test's speech fills more mel frames than this, and each of its parts fewer.
const WHOLE: usize = 550;

/// One token for each byte, spread evenly over `filled` mel frames.
fn says(text: &str, filled: usize, mean_log_probability: f32) -> Generated {
    let steps = (0..=text.len())
        .map(|index| index * filled / 2 / text.len())
        .collect();
    Generated {
        tokens: text.bytes().map(usize::from).collect(),
        steps,
        mean_log_probability,
        no_speech_probability: 0.0,
    }
}

async fn transcribe(
    answer: impl Fn(usize, usize) -> Generated + Send + Sync + 'static,
) -> Vec<String> {
    let sentences = "The weather is very nice today. We are going to walk down to the river and look at the boats.";
    let mut speech = Command::new("espeak-ng")
        .args(["--stdout", "-s", "150", sentences])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let bytes = Command::new("ffmpeg")
        .args("-i - -ar 16000 -f f32le -".split(' '))
        .stdin(speech.stdout.take().unwrap())
        .output()
        .unwrap()
        .stdout;
    speech.wait().unwrap();
    let samples: Vec<f32> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| f32::from_le_bytes(bytes))
        .collect();

    let (script, models) = (
        Arc::new(Script {
            answer: Box::new(answer),
            ..Script::default()
        }),
        models(),
    );
    let engine = Engine::start(Arc::new(Fake(script)), models.path().to_owned(), None).unwrap();
    let (model, language) = (ModelName::listed("tiny").unwrap(), Some("en".to_owned()));
    let options = Options {
        model,
        task: Default::default(),
        language,
        range: TimeRange::ALL,
        hotwords: None,
        word_timestamps: true,
    };
    let (profile, (pieces, mut arriving)) = (
        engine.profile(&options, Arc::default()).unwrap(),
        tokio::sync::mpsc::channel(9),
    );
    engine
        .transcribe(
            (&options, profile),
            (futures::stream::iter([Ok(samples)]), 1),
            &Piece::default(),
            pieces,
        )
        .await
        .unwrap();
    let mut transcript = Transcript::default();
    arriving.recv().await.unwrap().add_to(&mut transcript);
    transcript
        .segments
        .into_iter()
        .flat_map(|segment| segment.words)
        .map(|word| word.word)
        .collect()
}

#[tokio::test]
async fn a_loop_is_decoded_again_in_parts() {
    let words = transcribe(|filled, _| {
        says(
            &if filled > WHOLE {
                " and so".repeat(30)
            } else {
                " a b c d".into()
            },
            filled,
            -0.1,
        )
    })
    .await;
    assert_eq!(words.concat(), "abcdabcd");
}

#[tokio::test]
async fn a_window_that_stops_early_is_decoded_again_in_parts() {
    let words = transcribe(|filled, _| {
        if filled > WHOLE {
            says(" x y", 200, -0.1)
        } else {
            says(" a b c d", filled, -0.1)
        }
    })
    .await;
    assert_eq!(words.concat(), "abcdabcd");
}

#[tokio::test]
async fn a_poor_score_gets_a_beam_search() {
    let words = transcribe(|filled, beams| {
        if beams == 1 {
            says(" u v w x y z", filled, -0.9)
        } else {
            says(" a b c d e f", filled, -0.5)
        }
    })
    .await;
    assert_eq!(words.concat(), "abcdef");
}

#[tokio::test]
async fn a_loop_that_survives_every_try_is_cut_to_what_could_be_said() {
    let stuck = |filled: usize, _| Generated {
        steps: vec![0, filled / 2],
        ..says(&" so".repeat(74), filled, -0.1)
    };
    assert!((1..=4).contains(&transcribe(stuck).await.len()));
}

#[tokio::test]
async fn characters_split_over_tokens_stay_whole() {
    assert_eq!(
        transcribe(|filled, _| says("今日は、晴れ。 café ok", filled, -0.1)).await,
        ["今", "日", "は、", "晴", "れ。", "café", "ok"]
    );
}
