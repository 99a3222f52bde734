//! Whisper's encoder.

use super::network::Network;
use crate::kernels::{Layout, Rows, SoundKv};
use half::f16;
use half::slice::HalfFloatSliceExt;
use video_mcp_core::Result;
use video_mcp_whisper::engine::{MEL_FRAMES_PER_STEP, STEPS};
use video_mcp_whisper::mel::{MEL_FRAMES, Mel};

/// So many windows fill a card. More at once would only take more memory.
const GROUP_WINDOWS: usize = 8;

/// All that the decoder needs of a batch.
pub struct Encoded<'a> {
    /// For each of the decoder's layers.
    pub cross_kv: Vec<SoundKv<'a>>,
    /// For each window.
    pub filled_steps: Vec<usize>,
}

impl Network {
    pub fn encode(&self, windows: &[&Mel]) -> Result<Encoded<'_>> {
        let stream = &self.stream;
        let kv_layers = (self.layers.decoder.iter()).map(|layer| &layer.cross_attention.kv);
        let mut cross_kv = Vec::new();
        for layer in kv_layers.clone() {
            cross_kv.push(SoundKv {
                rows: stream.rows(windows.len() * STEPS, layer.weights.count())?,
                bias: &layer.bias,
            });
        }
        for (index, group) in windows.chunks(GROUP_WINDOWS).enumerate() {
            let (states, first) = (self.states(group)?, index * GROUP_WINDOWS * STEPS);
            for (layer, kv) in kv_layers.clone().zip(&mut cross_kv) {
                stream.multiply_into(layer, &states, &mut kv.rows, first)?;
            }
        }
        Ok(Encoded {
            cross_kv,
            filled_steps: windows.iter().map(|mel| mel.filled_steps()).collect(),
        })
    }

    fn states(&self, windows: &[&Mel]) -> Result<Rows> {
        let (stream, layers) = (&self.stream, &self.layers);
        let picks = (0..windows.len() * STEPS).map(|row| (row, row % STEPS));
        let mut states =
            stream.embed(&self.convolved(windows)?, &layers.encoder_positions, picks)?;
        for layer in &layers.encoder {
            let attention = &layer.self_attention;
            let qkv = self.project(&mut states, &attention.norm, &attention.qkv)?;
            let attended = stream.attend_within(&qkv, STEPS)?;
            self.add(&mut states, &attention.output, attended)?;
            self.feed_forward(&mut states, &layer.feed_forward)?;
        }
        stream.normalize(&mut states, &layers.encoder_norm)
    }

    fn convolved(&self, windows: &[&Mel]) -> Result<Rows> {
        let (stream, bins) = (&self.stream, windows[0].bins);
        let mut mels = vec![f16::ZERO; windows.len() * bins * MEL_FRAMES];
        for (halves, mel) in mels.chunks_mut(bins * MEL_FRAMES).zip(windows) {
            halves.convert_from_f32_slice(&mel.values);
        }
        let convolve = |layer, frames, layout, channels, stride| {
            let inputs = stream.unfold(&frames, layout, [MEL_FRAMES, channels], stride)?;
            stream.gelu(stream.multiply(layer, &inputs)?)
        };
        let [first, second] = &self.layers.convolutions;
        let mels = stream.upload(&mels)?;
        let Rows { values, width } = convolve(first, mels, Layout::RowPerChannel, bins, 1)?;
        convolve(
            second,
            values,
            Layout::RowPerFrame,
            width,
            MEL_FRAMES_PER_STEP,
        )
    }
}
