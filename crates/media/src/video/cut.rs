//! The picture of a clip.

use super::Stream;
use super::decode::SLACK;
use crate::clip::open_at;
use crate::process::Tool;
use video_mcp_core::frames::{Micros, Size};
use video_mcp_core::{Result, TimeRange};

/// The shorter side of a clip has at most so many pixels.
pub const CLIP_LINES: u32 = 1080;

impl Stream {
    /// Adds the stream as the first input, and returns the filters that give the frames which a player
    /// shows in `range`. The first of them may have appeared earlier.
    pub(crate) async fn cut_into(
        &self,
        tool: &mut Tool,
        range: TimeRange,
        keeps_clock: bool,
    ) -> Result<String> {
        let (start, end) = (Micros::from(range.start()), Micros::from(range.end()));
        let (mut first, mut seek, mut origin) = (start, 0.0, 0.0);
        if keeps_clock {
            let packets = self.packets_around([start].into_iter()).await?.packets;
            first = packets.shown_at(start).unwrap_or(start);
            (seek, origin) = (self.seek_for(&packets, first, false).seconds(), self.origin);
        }
        open_at(tool.flags("-max_pixels 268435456"), &self.input, seek);
        let [first, start, end] = [first, start, end].map(|time| time.seconds() + origin);
        let Size { width, height } = self.size();
        let shrink = (f64::from(CLIP_LINES) / f64::from(width.min(height))).min(1.0);
        // H.264 takes only even sizes.
        let [width, height] = [width, height]
            .map(|side| ((f64::from(side) * shrink / 2.0).round() as u32).max(1) * 2);
        let deinterlace = if self.video.interlaced { "yadif," } else { "" };
        // A picture that changes its shape on the way gets borders.
        Ok(format!(
            "[0:{}]settb=1/1000000,{deinterlace}trim=start={:.6}:end={:.6},setpts='max(PTS-{start:.6}/TB,0)',\
             scale='2*ceil(min({width},{height}*dar)/2)':'2*ceil(min({height},{width}/dar)/2)',setsar=1,\
             pad={width}:{height}:-1:-1,format=yuv420p",
            self.video.index,
            first - SLACK,
            end - SLACK,
        ))
    }
}
