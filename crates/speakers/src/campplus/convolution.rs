//! Convolutions as matrix products. Values lie frame by frame, then bin by bin, then by channel.

use super::weights::Weights;
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::Matrix;
use video_mcp_core::Result;

/// About so many rows of inputs are laid out at once, so that they stay in the cache.
const BLOCK_ROWS: usize = 240;

/// How a kernel moves along one axis.
#[derive(Clone, Copy)]
pub struct Axis {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: usize,
}

impl Axis {
    pub const POINT: Self = Self::centred(1, 1);

    pub const fn centred(taps: usize, stride: usize) -> Self {
        Self {
            taps,
            stride,
            dilation: 1,
            padding: taps / 2,
        }
    }

    fn outputs(self, inputs: usize) -> usize {
        (inputs + 2 * self.padding - self.dilation * (self.taps - 1) - 1) / self.stride + 1
    }

    /// The input under each tap of an output, unless that is padding.
    fn inputs(self, output: usize, count: usize) -> impl Iterator<Item = Option<usize>> {
        let place = move |tap: usize| {
            (output * self.stride + tap * self.dilation).checked_sub(self.padding)
        };
        (0..self.taps).map(move |tap| place(tap).filter(|&input| input < count))
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub channels: usize,
    pub bins: usize,
    pub time: Axis,
    pub frequency: Axis,
}

impl Shape {
    /// It mixes the channels of each frame.
    pub const fn linear(channels: usize) -> Self {
        Self {
            channels,
            bins: 1,
            time: Axis::POINT,
            frequency: Axis::POINT,
        }
    }

    fn depth(self) -> usize {
        self.channels * self.time.taps * self.frequency.taps
    }
}

pub struct Convolution {
    shape: Shape,
    weights: PackedBMatrix<f32>,
    bias: Vec<f32>,
}

impl Convolution {
    /// The batch normalisation `norm`, which follows it, is folded in.
    pub fn load(
        weights: &mut Weights,
        scope: &str,
        norm: Option<&str>,
        shape: Shape,
    ) -> Result<Self> {
        let stored = weights.tensor(&format!("{scope}.weight"))?;
        let (depth, outputs) = (shape.depth(), stored.len() / shape.depth());
        let (scales, bias) = match norm {
            Some(norm) => weights.norm(norm).map(|norm| (norm.scales, norm.shifts))?,
            None => {
                let bias = weights.optional(&format!("{scope}.bias"))?;
                (vec![1.0; outputs], bias.unwrap_or(vec![0.0; outputs]))
            }
        };
        // PyTorch has each output's weights by channel, then bin, then frame.
        let mut matrix = Vec::with_capacity(stored.len());
        for frame in 0..shape.time.taps {
            for bin in 0..shape.frequency.taps {
                for channel in 0..shape.channels {
                    let place = (channel * shape.frequency.taps + bin) * shape.time.taps + frame;
                    matrix
                        .extend((0..outputs).map(|out| stored[out * depth + place] * scales[out]));
                }
            }
        }
        let matrix = Matrix::from_data([depth, outputs], &matrix[..]);
        let weights = GemmExecutor::<f32>::default().prepack_b(matrix);
        Ok(Self {
            shape,
            weights,
            bias,
        })
    }

    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let Shape {
            channels,
            bins,
            time,
            frequency,
        } = self.shape;
        let frames = input.len() / (bins * channels);
        let (out_frames, out_bins) = (time.outputs(frames), frequency.outputs(bins));
        let mut out = vec![0.0; out_frames * out_bins * self.bias.len()];
        if self.shape.depth() == channels && frequency.stride == 1 {
            self.multiply(input, &mut out);
            return out;
        }
        let block_frames = BLOCK_ROWS.div_ceil(out_bins);
        let blocks = out.chunks_mut(block_frames * out_bins * self.bias.len());
        let mut rows = Vec::new();
        for (first, block) in (0..).step_by(block_frames).zip(blocks) {
            rows.clear();
            for out_frame in first..out_frames.min(first + block_frames) {
                for out_bin in 0..out_bins {
                    for frame in time.inputs(out_frame, frames) {
                        let frame =
                            frame.map(|at| &input[at * bins * channels..][..bins * channels]);
                        self.lay_out(frame.unwrap_or_default(), out_bin, &mut rows);
                    }
                }
            }
            self.multiply(&rows, block);
        }
        out
    }

    /// Appends the bins of one frame that lie under the kernel. An empty frame is padding.
    fn lay_out(&self, frame: &[f32], out_bin: usize, rows: &mut Vec<f32>) {
        let Shape {
            channels,
            frequency,
            ..
        } = self.shape;
        let (first, end) = (
            out_bin * frequency.stride,
            rows.len() + frequency.taps * channels,
        );
        let place =
            |bin: usize| (bin.saturating_sub(frequency.padding) * channels).min(frame.len());
        rows.resize(
            rows.len() + frequency.padding.saturating_sub(first) * channels,
            0.0,
        );
        rows.extend_from_slice(&frame[place(first)..place(first + frequency.taps)]);
        rows.resize(end, 0.0);
    }

    fn multiply(&self, rows: &[f32], out: &mut [f32]) {
        thread_local!(static GEMM: GemmExecutor = GemmExecutor::default());
        let depth = self.shape.depth();
        let rows = GemmInputA::Unpacked(Matrix::from_data([rows.len() / depth, depth], rows));
        let options = GemmOptions {
            bias: Some(BiasVector::Row(&self.bias)),
            ..GemmOptions::default()
        };
        GEMM.with(|gemm| gemm.gemm(out, rows, GemmInputB::Packed(&self.weights), options))
            .expect("the sizes follow from the shape");
    }

    pub fn apply_rectified(&self, input: &[f32]) -> Vec<f32> {
        let mut out = self.apply(input);
        out.iter_mut().for_each(|value| *value = value.max(0.0));
        out
    }
}
