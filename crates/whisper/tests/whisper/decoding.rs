//! The retries and the language vote, with a model that misbehaves on cue.

use crate::fake_engine::{Asked, FakeEngine, Setup, options};
use crate::fake_model::GERMAN;
use futures::stream;
use std::time::Duration;
use video_mcp_core::transcript::Transcript;
use video_mcp_core::{Code, Millis, Result, error};
use video_mcp_speech::audio::{FRAME_SAMPLES, Frame, Packer, SAMPLE_RATE};
use video_mcp_speech::{Piece, Priority, Recognizer, Window, transcribe};
use video_mcp_whisper::engine::Generated;

/// A window of 6 s fills this many mel frames, and each of its parts fewer.
const WHOLE: usize = 600;

/// Windows of these lengths in seconds, one after another.
fn windows(lengths: &[usize]) -> Vec<Result<Window>> {
    let mut start = Millis::ZERO;
    let window = |&seconds: &usize| {
        let window = Window::of_speech(start, vec![0.0; seconds * SAMPLE_RATE]);
        start = window.end();
        Ok(window)
    };
    lengths.iter().map(window).collect()
}

/// The windows of runs of frames, each with its probability of speech and its length.
fn voiced(runs: &[(f32, usize)]) -> Vec<Result<Window>> {
    let frames = runs.iter().flat_map(|&(probability, count)| {
        vec![Frame::new([0.1 * probability; FRAME_SAMPLES], probability); count]
    });
    let mut packer = Packer::new(Millis::ZERO);
    packer.push(frames);
    packer.finish().into_iter().map(Ok).collect()
}

struct Heard {
    words: Vec<String>,
    language: Option<String>,
    outcome: Result<()>,
}

async fn hear(
    engine: FakeEngine,
    language: Option<&str>,
    resumed: Piece,
    windows: Vec<Result<Window>>,
) -> Heard {
    let setup = Setup::new(engine);
    let options = options(language);
    let opened = setup
        .recognizer
        .open(&options, Priority::foreground(), &resumed);
    let session = opened.await.unwrap();
    let (sender, mut receiver) = tokio::sync::mpsc::channel(windows.len());
    let transcribing = transcribe(&*session, stream::iter(windows), sender);
    let outcome = tokio::time::timeout(Duration::from_secs(120), transcribing).await;
    let mut transcript = Transcript::default();
    while let Some(piece) = receiver.recv().await {
        piece.add_to(&mut transcript);
    }
    let segments = transcript.segments.into_iter();
    let words = segments.flat_map(|segment| segment.words);
    Heard {
        words: words.map(|word| word.word).collect(),
        language: transcript.language,
        outcome: outcome.expect("it hangs"),
    }
}

/// The words of one English window of 6 s.
async fn words(answer: fn(&Asked) -> Generated) -> Vec<String> {
    let engine = FakeEngine::answering(answer);
    let heard = hear(engine, Some("en"), Piece::default(), windows(&[6])).await;
    heard.outcome.unwrap();
    heard.words
}

#[tokio::test]
async fn a_loop_is_decoded_again_in_parts() {
    let found = words(|asked| match asked.filled_frames {
        WHOLE => asked.says(&" and so".repeat(30)),
        _ => asked.says(" a b c d"),
    });
    assert_eq!(found.await.concat(), "abcdabcd");
}

#[tokio::test]
async fn a_window_that_stops_early_is_decoded_again_in_parts() {
    let found = words(|asked| match asked.filled_frames {
        WHOLE => Generated {
            steps: vec![0, 25, 50, 75, 100],
            ..asked.says(" x y")
        },
        _ => asked.says(" a b c d"),
    });
    assert_eq!(found.await.concat(), "abcdabcd");
}

#[tokio::test]
async fn a_poor_score_gets_a_beam_search() {
    let found = words(|asked| match asked.beams {
        1 => Generated {
            mean_log_probability: -0.9,
            ..asked.says(" u v w x y z")
        },
        _ => asked.says(" a b c d e f"),
    });
    assert_eq!(found.await.concat(), "abcdef");
}

#[tokio::test]
async fn text_that_the_model_itself_takes_for_silence_is_dropped() {
    let found = words(|asked| Generated {
        mean_log_probability: -1.2,
        no_speech_probability: 0.8,
        ..asked.says(" thanks for watching this")
    });
    assert_eq!(found.await.concat(), "");
}

#[tokio::test]
async fn a_loop_that_survives_every_try_is_cut_to_what_could_be_said() {
    let found = words(|asked| Generated {
        steps: vec![0, asked.filled_frames / 2],
        ..asked.says(&" so".repeat(74))
    });
    assert!((1..=4).contains(&found.await.len()));
}

#[tokio::test]
async fn scores_that_are_not_numbers_fail_the_job_and_do_not_pass_for_words() {
    let engine = FakeEngine::answering(|asked| Generated {
        mean_log_probability: f32::NAN,
        no_speech_probability: f32::NAN,
        ..asked.says(" ! ! ! !")
    });
    let heard = hear(engine, Some("en"), Piece::default(), windows(&[6])).await;
    assert_eq!(heard.outcome.unwrap_err().code, Code::InferenceFailed);
    assert!(heard.words.is_empty());
}

#[tokio::test]
async fn characters_split_over_tokens_stay_whole() {
    let found = words(|asked| asked.says("今日は、晴れ。 café ok")).await;
    assert_eq!(found, ["今", "日", "は、", "晴", "れ。", "café", "ok"]);
}

/// Says which language its prompt asked for. Windows of 1 s lean to German, those of 3 s are surely
/// German, and all others are surely English.
const BILINGUAL: FakeEngine = FakeEngine {
    answer: |asked| match asked.language {
        GERMAN => asked.says(" d e u"),
        _ => asked.says(" e n g"),
    },
    german: |filled_frames| match filled_frames {
        100 => 0.7,
        300 => 0.9999,
        _ => 0.0,
    },
};

#[tokio::test]
async fn a_doubtful_window_follows_the_recording_and_a_sure_one_keeps_its_language() {
    let heard = hear(BILINGUAL, None, Piece::default(), windows(&[1, 4, 4, 3])).await;
    assert_eq!(heard.words.concat(), "engengengdeu");
    assert_eq!(heard.language.as_deref(), Some("en"));
}

#[tokio::test]
async fn a_resumed_job_remembers_its_language() {
    let resumed = Piece {
        until: Millis(60_000),
        language: Some("en".to_owned()),
        ..Piece::default()
    };
    let heard = hear(BILINGUAL, None, resumed, windows(&[1])).await;
    assert_eq!(heard.words.concat(), "eng");
}

#[tokio::test]
async fn a_window_that_waits_for_votes_is_finished_when_the_sound_breaks_off() {
    let mut broken = windows(&[1]);
    broken.push(Err(error!(DownloadFailed, "The download broke.")));
    let heard = hear(BILINGUAL, None, Piece::default(), broken).await;
    assert_eq!(heard.words.concat(), "deu");
    assert_eq!(heard.outcome.unwrap_err().code, Code::DownloadFailed);
}

#[tokio::test]
async fn a_badly_scored_passage_is_heard_alone_and_takes_its_own_language() {
    let engine = FakeEngine {
        // The full stop between the two words is a pause of 0.7 s.
        answer: |asked| match asked.language {
            GERMAN => asked.says(" d e u"),
            _ => Generated {
                steps: vec![0, 1, 60, 95, 96, 190],
                log_probabilities: vec![-0.1, -0.1, -0.1, -1.1, -1.1],
                ..asked.says(" e. x")
            },
        },
        german: |filled_frames| if filled_frames < 300 { 0.95 } else { 0.0 },
    };
    let window = Window::of_speech(Millis::ZERO, vec![0.0; SAMPLE_RATE * 39 / 10]);
    let heard = hear(engine, None, Piece::default(), vec![Ok(window)]).await;
    assert_eq!(heard.words.concat(), "e.Deu");
}

#[tokio::test]
async fn a_last_word_that_stands_apart_is_heard_again_with_its_sentence() {
    let engine = FakeEngine::answering(|asked| match asked.filled_frames > 330 {
        true => Generated {
            steps: vec![0, 1, 45, 46, 95, 96, 97, 98],
            ..asked.says(" a b...")
        },
        false => Generated {
            steps: vec![0, 1, 45, 46, 100, 101, 125, 126],
            ..asked.says(" a b c.")
        },
    });
    let windows = voiced(&[(1.0, 60), (0.0, 20), (1.0, 15), (0.0, 40)]);
    let heard = hear(engine, Some("en"), Piece::default(), windows).await;
    assert_eq!(heard.words, ["a", "b", "c."]);
}

#[tokio::test]
async fn a_skipped_sentence_is_heard_alone_and_the_words_around_it_stay() {
    // The sentences lie in the steps 0 to 96, 128 to 272, and 304 to 400.
    let windows = voiced(&[(1.0, 60), (0.0, 20), (1.0, 90), (0.0, 20), (1.0, 60)]);
    let engine = FakeEngine::answering(|asked| match asked.filled_frames > 700 {
        true => Generated {
            steps: vec![0, 1, 70, 71, 94, 305, 306, 350, 351, 398, 399],
            ..asked.says(" a b. y z.")
        },
        false => asked.says(" k l m n."),
    });
    let heard = hear(engine, Some("en"), Piece::default(), windows).await;
    assert_eq!(heard.words.concat().to_lowercase(), "ab.klmn.yz.");
}

#[tokio::test]
async fn an_address_may_take_long_to_say() {
    let found = words(|asked| match asked.filled_frames {
        WHOLE => asked.says(" at www.a.org"),
        _ => asked.says(" a b c d"),
    });
    assert_eq!(found.await, ["at", "www.a.org"]);
}
