//! Positions on a video's own clock.

use crate::{Result, fail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::{Add, Sub};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub struct Millis(pub u64);

impl Millis {
    pub const ZERO: Self = Self(0);
    /// Later than any video ends, yet safe to add to and to hold in microseconds.
    pub const END: Self = Self(1 << 42);

    /// Negative and NaN become zero.
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1000.0).round() as u64).min(Self::END)
    }

    /// A caller's seconds, refused unless they are a time.
    pub fn from_argument(field: &str, seconds: f64) -> Result<Self> {
        if !seconds.is_finite() || seconds < 0.0 {
            fail!(
                InvalidArgument,
                "{field} must be zero or more seconds, not {seconds}."
            );
        }
        Ok(Self::from_seconds(seconds))
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    /// `h:mm:ss`
    pub fn clock(self) -> String {
        let seconds = self.0 / 1000;
        format!(
            "{}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }

    /// `hh:mm:ss`, the separator, and milliseconds, as in subtitle files.
    pub fn stamp(self, separator: char) -> String {
        format!("{:0>8}{separator}{:03}", self.clock(), self.0 % 1000)
    }
}

impl Add for Millis {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// Stops at zero.
impl Sub for Millis {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Writes [`Millis`] as seconds, for `#[serde(with)]`.
pub(crate) mod as_seconds {
    use super::Millis;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Millis, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_f64(time.seconds())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Millis, D::Error> {
        f64::deserialize(input).map(Millis::from_seconds)
    }
}

/// A half-open stretch of time that is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct TimeRange {
    #[serde(rename = "start_ms")]
    start: Millis,
    #[serde(rename = "end_ms")]
    end: Millis,
}

impl TimeRange {
    pub const ALL: Self = Self {
        start: Millis::ZERO,
        end: Millis::END,
    };

    /// A missing bound is open.
    pub fn new(start: Option<Millis>, end: Option<Millis>) -> Result<Self> {
        let start = start.unwrap_or_default();
        let end = end.unwrap_or(Millis::END).min(Millis::END);
        if start >= end {
            let (start, end) = (start.seconds(), end.seconds());
            fail!(
                InvalidArgument,
                "The range must end after it starts: {start} s is not before {end} s."
            );
        }
        Ok(Self { start, end })
    }

    pub fn start(self) -> Millis {
        self.start
    }

    pub fn end(self) -> Millis {
        self.end
    }

    pub fn length(self) -> Millis {
        self.end - self.start
    }

    pub fn contains(self, time: Millis) -> bool {
        (self.start..self.end).contains(&time)
    }

    /// An instant (`start == end`) overlaps a range that contains it.
    pub fn overlaps(self, start: Millis, end: Millis) -> bool {
        self.contains(start) || (start < self.start && end > self.start)
    }

    /// The part that lies inside a video of this duration.
    pub fn within(self, duration: Millis) -> Result<Self> {
        if self.start >= duration {
            let (start, duration) = (self.start.seconds(), duration.seconds());
            fail!(
                InvalidArgument,
                "The range starts at {start} s, but the video is only {duration} s long."
            );
        }
        Ok(Self {
            end: self.end.min(duration),
            ..self
        })
    }

    /// An end at or past the video's own is no bound: YouTube rounds durations to whole seconds.
    pub fn open_past(self, duration: Millis) -> Self {
        if self.end >= duration {
            Self {
                end: Millis::END,
                ..self
            }
        } else {
            self
        }
    }

    /// How far through the range `time` is, from 0 to 1.
    pub fn share(self, time: Millis) -> f32 {
        ((time - self.start).0 as f32 / self.length().0 as f32).min(1.0)
    }
}

/// Only this part. Times in results stay on the video's clock.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RangeArgs {
    pub start_time_seconds: Option<f64>,
    pub end_time_seconds: Option<f64>,
}

impl RangeArgs {
    pub fn parse(self) -> Result<TimeRange> {
        let time = |field, seconds: Option<f64>| {
            seconds
                .map(|seconds| Millis::from_argument(field, seconds))
                .transpose()
        };
        TimeRange::new(
            time("range.start_time_seconds", self.start_time_seconds)?,
            time("range.end_time_seconds", self.end_time_seconds)?,
        )
    }
}
