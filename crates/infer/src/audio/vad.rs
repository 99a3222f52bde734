//! Silero's voice activity detector, which ships inside the binary.

use super::{FRAME, level};
use crate::onnx;
use std::sync::LazyLock;
use video_mcp_core::{Error, Result};

const CONTEXT: usize = 64;
const STATE: [f32; 128] = [0.0; 128];

static MODEL: LazyLock<Result<rten::Model>> = LazyLock::new(|| {
    rten::Model::load_static_slice(include_bytes!("../../../speech/assets/silero_vad_16k_sequence.onnx"))
        .map_err(Error::internal)
});

/// For each frame of `samples`, the probability that it holds speech.
pub fn speech_probabilities(samples: &[f32]) -> Result<Vec<f32>> {
    let (frames, gain) = (samples.len() / FRAME, level::gain(samples));
    let mut rows = vec![0.0; CONTEXT];
    rows.reserve(frames * (CONTEXT + FRAME));
    for start in (0..frames).map(|frame| frame * FRAME) {
        rows.extend(
            samples[start.saturating_sub(CONTEXT)..start + FRAME]
                .iter()
                .map(|sample| sample * gain),
        );
    }
    let inputs = vec![
        ("input", onnx::tensor(&[frames, CONTEXT + FRAME], &rows)?),
        ("h", onnx::tensor(&[1, 1, STATE.len()], &STATE)?),
        ("c", onnx::tensor(&[1, 1, STATE.len()], &STATE)?),
    ];
    onnx::run::<1>(
        MODEL.as_ref().map_err(Error::clone)?,
        inputs,
        "speech_probs",
    )
}
