//! Gets pictures out of a video stream while decoding as little of it as will do.

mod cut;
mod decode;
mod extract;
mod packets;
mod scan;

pub use cut::CLIP_LINES;
pub use packets::Listing;

use crate::Input;
use crate::probe::{Probe, VideoStream};
use video_mcp_core::frames::{Micros, Size};
use video_mcp_core::{Result, error, fail};

#[derive(Clone)]
pub struct Stream {
    input: Input,
    video: VideoStream,
    /// The container's timestamp for time zero, in seconds.
    origin: f64,
    /// MPEG streams have no index, so a seek lands only roughly.
    seeks_roughly: bool,
    max_side: u32,
}

impl Stream {
    pub fn new(input: Input, probe: &Probe, max_side: u32) -> Result<Self> {
        let video = probe.video.clone().ok_or_else(|| {
            error!(
                NoVideo,
                "The file has no picture. Use transcribe_video for its sound."
            )
        })?;
        check_size(
            Size {
                width: video.picture.width,
                height: video.picture.height,
            },
            max_side,
        )?;
        Ok(Self {
            input,
            video,
            origin: probe.origin,
            seeks_roughly: probe.container.starts_with("mpeg"),
            max_side,
        })
    }

    /// As a player shows it at the start.
    pub fn size(&self) -> Size {
        Size {
            width: self.video.picture.width,
            height: self.video.picture.height,
        }
    }

    /// As a player shows a frame that is stored at this size.
    fn shown(&self, stored: Size) -> Result<Size> {
        let (first, first_shown) = (self.video.stored, self.turned(self.size()));
        let stretch = f64::from(first_shown.width) / f64::from(first.width);
        let width = (f64::from(stored.width) * stretch).round().max(1.0) as u32;
        let shown = self.turned(Size { width, ..stored });
        check_size(shown, self.max_side).map(|()| shown)
    }

    /// From the stream's way up to the player's, or back.
    fn turned(&self, Size { width, height }: Size) -> Size {
        match self.video.quarter_turns % 2 {
            0 => Size { width, height },
            _ => Size {
                width: height,
                height: width,
            },
        }
    }

    fn timestamp(&self, time: Micros) -> f64 {
        time.seconds() + self.origin
    }

    fn time(&self, timestamp: f64) -> Micros {
        Micros::from_seconds(timestamp - self.origin)
    }
}

pub fn check_size(Size { width, height }: Size, max_side: u32) -> Result<()> {
    if width.max(height) > max_side {
        fail!(
            LimitExceeded,
            "The picture is {width}×{height}, and the limit is {max_side} pixels a side \
             (VIDEO_MCP_MAX_PIXELS)."
        );
    }
    Ok(())
}
