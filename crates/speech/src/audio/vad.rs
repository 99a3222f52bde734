//! Silero's voice activity detector, which ships inside the binary.

use super::FRAME_SAMPLES;
use std::sync::LazyLock;
use video_mcp_core::{Error, Result};
use video_mcp_onnx::{NamedTensor, OnnxModel};

/// The model hears each frame with this many of the samples before it.
const CONTEXT_SAMPLES: usize = 64;
/// Both the hidden state and the cell state of its LSTM start like this.
const INITIAL_STATE: [f32; 128] = [0.0; 128];

static MODEL: LazyLock<Result<OnnxModel>> = LazyLock::new(|| {
    OnnxModel::built_in(include_bytes!("../../assets/silero_vad_16k_sequence.onnx"))
});

/// For each whole frame of `samples`, the probability that it holds speech.
pub fn speech_probabilities(samples: &[f32]) -> Result<Vec<f32>> {
    const ROW: usize = CONTEXT_SAMPLES + FRAME_SAMPLES;
    let frames = samples.len() / FRAME_SAMPLES;
    // The first frame's context is silence.
    let mut rows = vec![0.0; CONTEXT_SAMPLES];
    rows.reserve(frames * ROW);
    for start in (0..frames).map(|frame| frame * FRAME_SAMPLES) {
        let row = &samples[start.saturating_sub(CONTEXT_SAMPLES)..start + FRAME_SAMPLES];
        rows.extend_from_slice(row);
    }
    let state_shape = [1, 1, INITIAL_STATE.len()];
    let inputs = vec![
        NamedTensor::new("input", &[frames, ROW], &rows)?,
        NamedTensor::new("h", &state_shape, &INITIAL_STATE)?,
        NamedTensor::new("c", &state_shape, &INITIAL_STATE)?,
    ];
    let model = MODEL.as_ref().map_err(Error::clone)?;
    model.run::<1>(inputs, "speech_probs")
}
