//! One pass of ffmpeg over part of a stream, giving raw frames with their times.

use super::Stream;
use crate::Input;
use crate::process::{Child, printed_number};
use std::time::Duration;
use tokio::sync::mpsc::UnboundedReceiver;
use video_mcp_core::frames::{Micros, Packets, Size, Span};
use video_mcp_core::{Error, Result};

/// Less than any gap between frames, and more than any rounding of their times.
pub const SLACK: f64 = 0.0004;
/// An argument holds 128 KiB, which bounds the spans or frames that one pass can name.
pub const MOST_A_PASS: usize = 1000;
/// In Matroska with B-frames, ffmpeg seeks up to this much too early, which can cost a whole group
/// of pictures.
const SEEK_SETBACK: f64 = 0.135;
/// Keeps every timestamp in the pipe between two ffmpegs above zero.
const PIPE_OFFSET: f64 = 1000.0;
/// Crops nothing, and logs the size each time that it changes.
const LOG_SIZE: &str = "crop=w='iw+0*print(iw*65536+ih,24)':exact=1";

/// The timestamp that ffmpeg's filters see for a time.
pub type Clock<'a> = &'a dyn Fn(Micros) -> f64;

pub struct Pass<'a> {
    /// Decoding starts at a key frame at or before this.
    pub seek: Micros,
    pub until: Micros,
    /// With several, only their packets reach the decoder.
    pub spans: &'a [Span],
    pub decoder_flags: &'static str,
    /// Gives the `select` expression.
    pub select: &'a (dyn Fn(Clock) -> String + Sync),
    /// Filters that end in a size and a pixel format.
    pub shape: &'a str,
    pub frame_bytes: usize,
}

enum Report {
    Timestamp(i64),
    /// Of the frames that follow.
    Size(Size),
}

pub struct Frames {
    stream: Stream,
    copier: Option<Child>,
    decoder: Child,
    reports: UnboundedReceiver<Report>,
    /// The size at which the latest frame is stored.
    pub stored: Size,
    offset: f64,
    frame_bytes: usize,
}

impl Stream {
    /// Where to seek in order to start at this frame's key frame.
    pub(super) fn seek_for(&self, packets: &Packets, frame: Micros, cautious: bool) -> Micros {
        let key = packets.span_to(frame).first;
        if cautious || self.seeks_roughly || key.seconds() < 0.1 {
            return key.plus(-15.0);
        }
        let past = key.plus(SEEK_SETBACK);
        if packets.key_at_or_before(past) == Some(key) {
            past
        } else {
            key.plus(0.001)
        }
    }

    pub(super) fn decode(&self, pass: &Pass) -> Result<Frames> {
        let sparse = pass.spans.len() > 1;
        let mut reader = Input::ffmpeg();
        let mut decoder = Input::ffmpeg();
        let first = if sparse { &mut reader } else { &mut decoder };
        let seek = pass.seek.seconds().max(0.0);
        first
            .flags("-copyts -noaccurate_seek")
            .args(["-ss", &format!("{seek:.6}")].iter().filter(|_| seek > 0.0));
        if !self.seeks_roughly {
            first.flags("-fpsprobesize 0 -probesize 65536");
        }
        let map = ["-map", &format!("0:{}", self.video.index)];
        let mut copier = None;
        let offset = if sparse { PIPE_OFFSET } else { 0.0 };
        decoder
            .flags("-noautorotate -max_pixels 268435456")
            .flags(pass.decoder_flags)
            .patience(Duration::from_secs(3600));
        if sparse {
            let span = |span: &Span| {
                (
                    self.timestamp(span.first) - SLACK,
                    format!("gt(pts*tb,{:.4})", self.timestamp(span.last) + SLACK),
                )
            };
            let unwanted = piecewise(
                "pts*tb",
                "1",
                &pass.spans.iter().map(span).collect::<Vec<_>>(),
            );
            reader.args(["-t", &format!("{:.6}", pass.until.seconds() - seek + 1.0)]);
            self.input
                .open_in(&mut reader)
                .args(map)
                .args(["-bsf:v", &format!("noise=amount=0:drop='{unwanted}'")]);
            // Left to choose a time base, the muxer would change it behind the packet filter's
            // back.
            reader
                .args(["-output_ts_offset", &PIPE_OFFSET.to_string()])
                .flags("-time_base 1/1000000 -c copy -write_index 0 -f nut pipe:1");
            decoder.pipe_from(copier.insert(reader.spawn()?))?;
            decoder.flags(
                "-copyts -protocol_whitelist pipe -fpsprobesize 0 -probesize 32 -f nut -i pipe:0",
            );
        } else {
            self.input.open_in(&mut decoder).args(map);
        }
        let clock = |time: Micros| self.timestamp(time) + offset;
        // `metadata` prints each frame's time, which raw video cannot carry.
        let filters = format!(
            "settb=1/1000000,trim=end={:.6},select='{}',{LOG_SIZE},{},metadata=add:key=k:value=1,metadata=print:key=k:direct=1:file='pipe\\:2'",
            clock(pass.until) + SLACK,
            (pass.select)(&clock),
            pass.shape
        );
        decoder
            .args(["-vf", &filters])
            .flags("-filter_threads 1 -fps_mode passthrough -enc_time_base 1/1000000")
            .flags("-threads 1 -f rawvideo pipe:1");
        let (decoder, reports) = decoder.spawn_reporting(|line| {
            if let Some(both) = printed_number(line).map(|number| number as u32) {
                let (width, height) = (both >> 16, both & 0xffff);
                return Some(Report::Size(Size { width, height }));
            }
            let rest = line.strip_prefix("frame:")?.split_once(" pts:")?.1;
            rest.split_whitespace()
                .next()?
                .parse()
                .ok()
                .map(Report::Timestamp)
        })?;
        Ok(Frames {
            stream: self.clone(),
            copier,
            decoder,
            reports,
            stored: self.video.stored,
            offset,
            frame_bytes: pass.frame_bytes,
        })
    }
}

impl Frames {
    /// The next frame and its time. `None` only once ffmpeg has come to a good end.
    pub async fn next(&mut self) -> Result<Option<(Micros, Vec<u8>)>> {
        let bytes = self.decoder.read(self.frame_bytes).await?;
        // At every frame, since ffmpeg can skip what it failed to get.
        self.stream.input.verify()?;
        if bytes.len() < self.frame_bytes {
            return self.finish().await.map(|()| None);
        }
        // It was printed before the frame was written.
        let timestamp = loop {
            match tokio::time::timeout(Duration::from_secs(10), self.reports.recv()).await {
                Ok(Some(Report::Timestamp(timestamp))) => break timestamp,
                Ok(Some(Report::Size(size))) => self.stored = size,
                _ => return Err(Error::internal("ffmpeg gave a frame without its time.")),
            }
        };
        Ok(Some((
            self.stream.time(timestamp as f64 / 1e6 - self.offset),
            bytes,
        )))
    }

    async fn finish(&mut self) -> Result<()> {
        let exit = self.decoder.wait().await?;
        // A copier that was killed leaves the decoder with a cut stream, so it is asked first.
        // Its status says nothing: the decoder hangs up on it as soon as it has enough.
        if let Some(copier) = &mut self.copier {
            copier.wait().await?;
        }
        self.stream.input.judge(&exit)
    }
}

/// An expression that is `below` until the first threshold, and each piece's own from its threshold
/// on. It is a balanced tree, since ffmpeg evaluates it for every packet.
pub fn piecewise(variable: &str, below: &str, pieces: &[(f64, String)]) -> String {
    let Some((threshold, own)) = pieces.get(pieces.len() / 2) else {
        return below.to_owned();
    };
    let (earlier, later) = (&pieces[..pieces.len() / 2], &pieces[pieces.len() / 2 + 1..]);
    format!(
        "if(lt({variable},{threshold:.4}),{},{})",
        piecewise(variable, below, earlier),
        piecewise(variable, own, later)
    )
}
