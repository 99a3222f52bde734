//! Which frames of a video to keep, and what they should look like.

mod budget;
mod images;
mod packets;
mod plan;
mod thumb;
pub mod watch;

pub use budget::{Candidate, Rank, spend, thin};
pub use images::{ContactSheets, Encoding, ImagesArgs, Size, Sizing};
pub use packets::{Packet, Packets, Span};
pub use plan::{Content, Duplicates, Limits, Plan, PlanRequest, Profile, Sampling, SamplingArgs};
pub use thumb::Thumb;

use crate::{Millis, Result, fail};

/// A frame's time on the video's clock. Milliseconds are too coarse to name a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Micros(pub i64);

impl Micros {
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e6).round() as i64)
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// Rounded up, so that a player at that time shows this frame and not the one before.
    pub fn millis(self) -> Millis {
        Millis((self.0.max(0) as u64).saturating_sub(1).div_ceil(1000))
    }

    /// Seconds from `earlier` to this.
    pub fn since(self, earlier: Self) -> f64 {
        self.seconds() - earlier.seconds()
    }

    pub fn plus(self, seconds: f64) -> Self {
        Self(self.0.saturating_add(Self::from_seconds(seconds).0))
    }
}

impl From<Millis> for Micros {
    fn from(time: Millis) -> Self {
        Self(time.min(Millis::END).0 as i64 * 1000)
    }
}

/// `f_000001` for index 0.
pub fn frame_id(index: usize) -> String {
    format!("f_{:06}", index + 1)
}

fn within<T: PartialOrd + std::fmt::Display>(
    field: &str,
    value: Option<T>,
    allowed: std::ops::RangeInclusive<T>,
) -> Result<Option<T>> {
    match value {
        Some(value) if !allowed.contains(&value) => {
            fail!(
                InvalidArgument,
                "{field} must be from {} to {}, not {value}.",
                allowed.start(),
                allowed.end()
            )
        }
        value => Ok(value),
    }
}

/// Refuses the first given field that `choice` has no use for.
fn only(choice: &str, given: &[(&str, bool)], allowed: &[&str]) -> Result<()> {
    match given
        .iter()
        .find(|(field, is_given)| *is_given && !allowed.contains(field))
    {
        Some((field, _)) => {
            fail!(
                InvalidArgument,
                "{field} does not go with {choice}, which takes: {}.",
                allowed.join(", ")
            )
        }
        None => Ok(()),
    }
}

fn needed<T>(choice: &str, field: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| crate::error!(InvalidArgument, "{choice} needs {field}."))
}
