//! CAM++, the network that turns a voice into a vector.
//!
//! Nearly all of its work gives a state for each 20 ms, and only its last step pools them. So the
//! vectors of parts of a passage come almost free with that of the whole.

mod convolution;
mod weights;

use convolution::{Axis, Convolution, Shape};
use video_mcp_core::Result;
use weights::{Norm, Weights};

pub const MEL_BINS: usize = 80;
/// A state stands for so many frames of features.
pub const FRAMES_PER_STATE: usize = 2;
pub const STATE_WIDTH: usize = 512;
pub const VECTOR_WIDTH: usize = 192;

const HEAD_CHANNELS: usize = 32;
const FIRST_WIDTH: usize = 128;
const BOTTLENECK: usize = 128;
/// Each dense layer adds so many channels.
const GROWTH: usize = 32;
/// Each block's layers and dilation.
const BLOCKS: [(usize, usize); 3] = [(12, 1), (24, 2), (16, 2)];
/// A layer's mask is the same for so many states.
const MASK_STATES: usize = 100;

pub struct CamPlusPlus {
    entry: Convolution,
    residuals: Vec<Residual>,
    exit: Convolution,
    along_time: Convolution,
    blocks: Vec<DenseBlock>,
    last_norm: Norm,
    projection: Convolution,
}

struct Residual {
    first: Convolution,
    second: Convolution,
    shortcut: Option<Convolution>,
}

struct DenseBlock {
    layers: Vec<DenseLayer>,
    norm: Norm,
    transition: Convolution,
}

struct DenseLayer {
    norm: Norm,
    bottleneck: Convolution,
    local: Convolution,
    squeeze: Convolution,
    excite: Convolution,
}

impl CamPlusPlus {
    pub fn load(checkpoint: Vec<u8>) -> Result<Self> {
        let weights = &mut Weights::new(checkpoint)?;
        let entry = Shape {
            channels: 1,
            ..head_shape(MEL_BINS, 3, 1)
        };
        let mut residuals = Vec::new();
        for (layer, bins) in [(1, MEL_BINS), (2, MEL_BINS / 2)] {
            residuals.push(Residual::load(
                weights,
                &format!("head.layer{layer}.0"),
                bins,
                2,
            )?);
            residuals.push(Residual::load(
                weights,
                &format!("head.layer{layer}.1"),
                bins / 2,
                1,
            )?);
        }
        let along_time = Shape {
            channels: HEAD_CHANNELS,
            bins: MEL_BINS / 8,
            time: Axis::centred(5, FRAMES_PER_STATE),
            frequency: Axis {
                padding: 0,
                ..Axis::centred(MEL_BINS / 8, 1)
            },
        };
        let (mut blocks, mut width) = (Vec::new(), FIRST_WIDTH);
        for (number, (layers, dilation)) in (1..).zip(BLOCKS) {
            blocks.push(DenseBlock::load(weights, number, width, layers, dilation)?);
            width = (width + layers * GROWTH) / 2;
        }
        let last_norm = weights.norm("xvector.out_nonlinear.batchnorm")?;
        let mut load = |scope, norm, shape| Convolution::load(weights, scope, Some(norm), shape);
        Ok(Self {
            entry: load("head.conv1", "head.bn1", entry)?,
            residuals,
            exit: load("head.conv2", "head.bn2", head_shape(MEL_BINS / 4, 3, 2))?,
            along_time: load(
                "xvector.tdnn.linear",
                "xvector.tdnn.nonlinear.batchnorm",
                along_time,
            )?,
            blocks,
            last_norm,
            projection: load(
                "xvector.dense.linear",
                "xvector.dense.nonlinear.batchnorm",
                Shape::linear(2 * STATE_WIDTH),
            )?,
        })
    }

    /// The states of one or more frames of log-mel features.
    pub fn states(&self, mut features: Vec<f32>) -> Vec<f32> {
        let means = column_means(&features, MEL_BINS);
        for (value, mean) in features.iter_mut().zip(means.iter().cycle()) {
            *value -= mean;
        }
        let mut values = self.entry.apply_rectified(&features);
        for residual in &self.residuals {
            values = residual.apply(values);
        }
        values = self
            .along_time
            .apply_rectified(&self.exit.apply_rectified(&values));
        for block in &self.blocks {
            values = block.apply(&values);
        }
        self.last_norm.activate(&values, STATE_WIDTH)
    }

    /// The vector of one or more states.
    pub fn vector(&self, states: &[f32]) -> Vec<f32> {
        self.projection.apply(&statistics(states).concat())
    }

    /// A vector for each state. Their mean is the [`Self::vector`] of all.
    pub fn contributions(&self, states: &[f32]) -> Vec<f32> {
        let [means, deviations] = statistics(states);
        let mut rows = Vec::with_capacity(2 * states.len());
        for state in states.chunks(STATE_WIDTH) {
            rows.extend_from_slice(state);
            let channels = state.iter().zip(&means).zip(&deviations);
            rows.extend(channels.map(|((value, mean), deviation)| {
                ((value - mean).powi(2) / deviation.max(1e-3) + deviation) / 2.0
            }));
        }
        self.projection.apply(&rows)
    }
}

/// Each channel's mean, and its standard deviation.
fn statistics(states: &[f32]) -> [Vec<f32>; 2] {
    let means = column_means(states, STATE_WIDTH);
    let squares = states
        .iter()
        .zip(means.iter().cycle())
        .map(|(value, mean)| (value - mean).powi(2));
    let variances = column_means(&squares.collect::<Vec<_>>(), STATE_WIDTH);
    [means, variances.into_iter().map(f32::sqrt).collect()]
}

/// Only the frequency has a stride.
fn head_shape(bins: usize, taps: usize, stride: usize) -> Shape {
    Shape {
        channels: HEAD_CHANNELS,
        bins,
        time: Axis::centred(taps, 1),
        frequency: Axis::centred(taps, stride),
    }
}

impl Residual {
    fn load(weights: &mut Weights, scope: &str, bins: usize, stride: usize) -> Result<Self> {
        let mut load = |name: &str, norm: &str, shape| {
            Convolution::load(
                weights,
                &format!("{scope}.{name}"),
                Some(&format!("{scope}.{norm}")),
                shape,
            )
        };
        let shortcut =
            (stride > 1).then(|| load("shortcut.0", "shortcut.1", head_shape(bins, 1, stride)));
        Ok(Self {
            first: load("conv1", "bn1", head_shape(bins, 3, stride))?,
            second: load("conv2", "bn2", head_shape(bins / stride, 3, 1))?,
            shortcut: shortcut.transpose()?,
        })
    }

    fn apply(&self, input: Vec<f32>) -> Vec<f32> {
        let mut out = self.second.apply(&self.first.apply_rectified(&input));
        let skipped = match &self.shortcut {
            Some(shortcut) => shortcut.apply(&input),
            None => input,
        };
        for (value, skipped) in out.iter_mut().zip(skipped) {
            *value = (*value + skipped).max(0.0);
        }
        out
    }
}

impl DenseBlock {
    fn load(
        weights: &mut Weights,
        number: usize,
        width: usize,
        layers: usize,
        dilation: usize,
    ) -> Result<Self> {
        let layer = |index: usize| {
            let scope = format!("xvector.block{number}.tdnnd{}", index + 1);
            DenseLayer::load(weights, &scope, width + index * GROWTH, dilation)
        };
        let (scope, shape) = (
            format!("xvector.transit{number}"),
            Shape::linear(width + layers * GROWTH),
        );
        Ok(Self {
            layers: (0..layers).map(layer).collect::<Result<_>>()?,
            norm: weights.norm(&format!("{scope}.nonlinear.batchnorm"))?,
            transition: Convolution::load(weights, &format!("{scope}.linear"), None, shape)?,
        })
    }

    /// Each layer reads all the channels so far, and adds its own.
    fn apply(&self, input: &[f32]) -> Vec<f32> {
        let pitch = self.norm.scales.len();
        let first_width = pitch - self.layers.len() * GROWTH;
        let mut rows = vec![0.0; input.len() / first_width * pitch];
        let append = |rows: &mut [f32], column: usize, added: &[f32], width: usize| {
            for (row, added) in rows.chunks_mut(pitch).zip(added.chunks(width)) {
                row[column..][..width].copy_from_slice(added);
            }
        };
        append(&mut rows, 0, input, first_width);
        for (layer, column) in self.layers.iter().zip((first_width..).step_by(GROWTH)) {
            let added = layer.apply(&layer.norm.activate(&rows, pitch));
            append(&mut rows, column, &added, GROWTH);
        }
        self.transition.apply(&self.norm.activate(&rows, pitch))
    }
}

impl DenseLayer {
    fn load(weights: &mut Weights, scope: &str, width: usize, dilation: usize) -> Result<Self> {
        let norm = weights.norm(&format!("{scope}.nonlinear1.batchnorm"))?;
        let second_norm = format!("{scope}.nonlinear2.batchnorm");
        let time = Axis {
            dilation,
            padding: dilation,
            ..Axis::centred(3, 1)
        };
        let mut load = |name: &str, norm, shape| {
            Convolution::load(weights, &format!("{scope}.{name}"), norm, shape)
        };
        Ok(Self {
            norm,
            bottleneck: load("linear1", Some(&second_norm), Shape::linear(width))?,
            local: load(
                "cam_layer.linear_local",
                None,
                Shape {
                    time,
                    ..Shape::linear(BOTTLENECK)
                },
            )?,
            squeeze: load("cam_layer.linear1", None, Shape::linear(BOTTLENECK))?,
            excite: load("cam_layer.linear2", None, Shape::linear(BOTTLENECK / 2))?,
        })
    }

    /// A local convolution, masked by what the passage and the surrounding seconds hold.
    fn apply(&self, input: &[f32]) -> Vec<f32> {
        let hidden = self.bottleneck.apply_rectified(input);
        let whole = column_means(&hidden, BOTTLENECK);
        let context = |part| {
            column_means(part, BOTTLENECK)
                .into_iter()
                .zip(&whole)
                .map(|(near, far)| near + far)
        };
        let contexts: Vec<f32> = hidden
            .chunks(MASK_STATES * BOTTLENECK)
            .flat_map(context)
            .collect();
        let mut masks = self.excite.apply(&self.squeeze.apply_rectified(&contexts));
        masks
            .iter_mut()
            .for_each(|mask| *mask = 1.0 / (1.0 + (-*mask).exp()));
        let mut out = self.local.apply(&hidden);
        for (part, mask) in out
            .chunks_mut(MASK_STATES * GROWTH)
            .zip(masks.chunks(GROWTH))
        {
            for row in part.chunks_mut(GROWTH) {
                row.iter_mut()
                    .zip(mask)
                    .for_each(|(value, mask)| *value *= mask);
            }
        }
        out
    }
}

fn column_means(rows: &[f32], width: usize) -> Vec<f32> {
    let (mut means, share) = (vec![0.0; width], width as f32 / rows.len() as f32);
    for row in rows.chunks(width) {
        means
            .iter_mut()
            .zip(row)
            .for_each(|(mean, value)| *mean += share * value);
    }
    means
}
