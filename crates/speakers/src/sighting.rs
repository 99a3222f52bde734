//! What the models find in one window, before anyone has a name.

use std::ops::Range;
use video_mcp_core::Millis;

/// The segmentation model hears 10 s at once, and judges so many frames of it.
pub const WINDOW_SAMPLES: usize = 160_000;
pub const WINDOW_FRAMES: usize = 589;
pub const FRAME_SAMPLES: usize = 270;
/// Its first frame begins so far into the window.
pub const FIRST_FRAME_SAMPLE: usize = 360;
/// A [`Sighting::activity`] of this is certain.
pub const CERTAIN: u8 = 15;

/// One bit for each channel.
pub type ChannelSet = u64;

/// A direction, each of whose values is a share of the greatest.
pub type Vector = Vec<i8>;

/// Neighbouring windows, after which the work can stop and go on.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    /// Where each window starts, and the voices in it.
    pub windows: Vec<(Millis, Vec<Sighting>)>,
    /// Where the next stretch starts.
    pub until: Millis,
}

/// What the segmentation model takes for one voice in one window.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    /// For each of the window's frames, how likely it is that the voice speaks.
    pub activity: Vec<u8>,
    /// The channels in which it is loud.
    pub channels: ChannelSet,
    /// They cover the window. There are several where the voice turns out to change.
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Passage {
    pub frames: Range<usize>,
    /// How much speech the vector was made from.
    pub speech: Millis,
    pub vector: Vector,
}

pub fn quantized(values: &[f32]) -> Vector {
    let greatest = values
        .iter()
        .fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
    values
        .iter()
        .map(|value| (value / greatest * 127.0).round() as i8)
        .collect()
}

/// Of vectors whose length is a multiple of 16. The lanes let the compiler add side by side.
pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (one, other) in one
        .as_chunks::<16>()
        .0
        .iter()
        .zip(other.as_chunks::<16>().0)
    {
        for lane in 0..16 {
            sums[lane] += one[lane] * other[lane];
        }
    }
    sums.iter().sum()
}
