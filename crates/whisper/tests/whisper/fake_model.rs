//! A made-up model whose tokens are bytes, and what it says. The tests of `gpu` use it too.

use std::path::Path;
use video_mcp_models::weight_file::WeightWriter;
use video_mcp_models::{ModelKind, WEIGHTS_FILE};
use video_mcp_speech::test_clip;
use video_mcp_whisper::engine::{Generated, MEL_FRAMES_PER_STEP};
use video_mcp_whisper::model::{Token, WhisperModel};

/// The vocabulary has the 256 bytes, the empty token, and then these.
const SPECIAL_TOKENS: [&str; 10] = [
    "endoftext",
    "startoftranscript",
    "en",
    "de",
    "translate",
    "transcribe",
    "startoflm",
    "startofprev",
    "nospeech",
    "notimestamps",
];
pub const ENGLISH: Token = 259;
pub const GERMAN: Token = 260;

/// One token for each byte, spread evenly over so many mel frames, with a good score.
pub fn says(text: &str, filled_frames: usize) -> Generated {
    let step = |index| index * filled_frames / MEL_FRAMES_PER_STEP / text.len();
    Generated {
        tokens: text.bytes().map(Token::from).collect(),
        steps: (0..=text.len()).map(step).collect(),
        log_probabilities: vec![-0.1; text.len()],
        mean_log_probability: -0.1,
        no_speech_probability: 0.0,
    }
}

/// The self-test's clip is known by its length, at 160 samples a frame.
pub fn is_self_test(filled_frames: usize) -> bool {
    filled_frames == test_clip::window().samples().len() / 160
}

/// A whole model that has no weights.
pub fn write_model(folder: &Path) {
    let mut stand_ins = '\u{100}'..;
    let spell = |byte: u8| match byte {
        33..=126 | 161..=172 | 174.. => char::from(byte).to_string(),
        _ => stand_ins.next().unwrap().to_string(),
    };
    let tokens: Vec<String> = (0..=255)
        .map(spell)
        .chain([String::new()])
        .chain(SPECIAL_TOKENS.map(|name| format!("<|{name}|>")))
        .collect();
    std::fs::create_dir_all(folder).unwrap();
    let weights = WeightWriter::create(&folder.join(WEIGHTS_FILE), WhisperModel::SPEC, 0).unwrap();
    weights.finish(&[]).unwrap();
    let write = |name, text: &str| std::fs::write(folder.join(name), text).unwrap();
    write("vocabulary.json", &serde_json::to_string(&tokens).unwrap());
    write("config.json", r#"{"alignment_heads": []}"#);
    write("tokenizer.json", "{}");
}
