//! Decodes chosen frames at full quality.

use super::decode::{Clock, MOST_A_PASS, Pass, SLACK, piecewise};
use super::packets::Listing;
use super::{Stream, scan};
use crate::Input;
use crate::picture::{self, Picture};
use futures::{StreamExt, TryStreamExt, stream};
use std::sync::Arc;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use video_mcp_core::frames::{Micros, Size, Sizing, Span, Thumb};
use video_mcp_core::{Result, fail};

/// Seconds of stream that are cheaper to read through than to seek over.
const LOCAL_STRIDE: f64 = 90.0;
const REMOTE_STRIDE: f64 = 6.0;
const PASSES_AT_ONCE: usize = 3;

struct Shape {
    filters: String,
    size: Size,
    frame_bytes: usize,
}

/// Gives the shape of a frame from the size at which it is stored.
type Shaper = Arc<dyn Fn(Size) -> Result<Shape> + Send + Sync>;

/// The frame that was asked for, its size and its pixels.
type Raw = (Micros, Size, Vec<u8>);

impl Stream {
    /// The pictures of these sorted frames as a player shows them, in order. Each is sized by
    /// itself, since a recording can change its size. A frame that a damaged file has lost is left out.
    pub fn pictures(
        &self,
        listing: Arc<Listing>,
        frames: &[Micros],
        sizing: Sizing,
    ) -> impl futures::Stream<Item = Result<(Micros, Picture)>> + use<> {
        let (stream, hdr) = (self.clone(), self.video.hdr);
        let shaper = move |stored| Ok(stream.picture_shape(sizing.apply(stream.shown(stored)?).0));
        let picture = move |(time, size, bytes): Raw| {
            let rgb = match hdr {
                Some(curve) => picture::tone_map(&bytes, curve),
                None => bytes,
            };
            Ok((time, Picture::from_rgb(size, rgb)?))
        };
        self.extract(listing, frames, Arc::new(shaper))
            .and_then(move |raw| crate::blocking(move || picture(raw)))
    }

    fn picture_shape(&self, size: Size) -> Shape {
        let turns = self.video.quarter_turns;
        let Size { width, height } = self.turned(size);
        let fields = if self.video.interlaced {
            "field=top,"
        } else {
            ""
        };
        let turn =
            ["", "transpose=clock,", "hflip,vflip,", "transpose=cclock,"][usize::from(turns)];
        let (format, depth) = if self.video.hdr.is_some() {
            ("rgb48le", 6)
        } else {
            ("rgb24", 3)
        };
        let filters =
            format!("{fields}scale={width}:{height}:flags=bicubic,format={format},{turn}setsar=1");
        Shape {
            filters,
            size,
            frame_bytes: width as usize * height as usize * depth,
        }
    }

    /// As [`Self::pictures`], but thumbnails.
    pub fn thumbs(
        &self,
        listing: Arc<Listing>,
        frames: &[Micros],
    ) -> impl futures::Stream<Item = Result<Thumb>> + use<> {
        let shaper = |_| {
            Ok(Shape {
                filters: scan::thumb_shape(),
                size: Thumb::SIZE,
                frame_bytes: Thumb::BYTES,
            })
        };
        self.extract(listing, frames, Arc::new(shaper))
            .map_ok(|(_, _, bytes)| Thumb::from_yuv(bytes))
    }

    fn extract(
        &self,
        listing: Arc<Listing>,
        frames: &[Micros],
        shaper: Shaper,
    ) -> impl futures::Stream<Item = Result<Raw>> + use<> {
        let stride = if matches!(self.input, Input::Remote(_)) {
            REMOTE_STRIDE
        } else {
            LOCAL_STRIDE
        };
        let near =
            |one: &Micros, next: &Micros| listing.packets.span_to(*next).first.since(*one) < stride;
        let groups: Vec<Vec<Micros>> = frames
            .chunk_by(near)
            .flat_map(|group| group.chunks(MOST_A_PASS))
            .map(<[Micros]>::to_vec)
            .collect();
        let video = self.clone();
        let start = move |group: Vec<Micros>| {
            let video = video.clone();
            let listing = listing.clone();
            let shaper = shaper.clone();
            let (sender, mut frames) = mpsc::channel(1);
            let task = AbortOnDropHandle::new(tokio::spawn(async move {
                if let Err(cause) = video
                    .extract_group(&listing, &group, &shaper, &sender)
                    .await
                {
                    let _ = sender.send(Err(cause)).await;
                }
            }));
            stream::poll_fn(move |context| {
                // The stream owns the task, so that dropping it stops ffmpeg.
                let _task = &task;
                frames.poll_recv(context)
            })
        };
        // Later passes start and seek while an earlier one is read.
        let mut groups = groups.into_iter();
        let mut started = std::collections::VecDeque::new();
        stream::iter(std::iter::from_fn(move || {
            started.extend(
                groups
                    .by_ref()
                    .take(PASSES_AT_ONCE - started.len())
                    .map(&start),
            );
            started.pop_front()
        }))
        .flatten()
    }

    /// First decodes only what the packets say is needed. From the first frame that this misses,
    /// all.
    async fn extract_group(
        &self,
        listing: &Listing,
        mut wanted: &[Micros],
        shaper: &Shaper,
        out: &mpsc::Sender<Result<Raw>>,
    ) -> Result<()> {
        let packets = &listing.packets;
        let count = wanted.len();
        let mut shape = shaper(self.video.stored)?;
        let mut thorough = !listing.exact;
        let mut reshaped_at = None;
        'passes: while let (Some(&first), Some(&last)) = (wanted.first(), wanted.last()) {
            let mut spans: Vec<Span> = wanted
                .iter()
                .rev()
                .map(|&frame| packets.span_to(frame))
                .collect();
            spans.dedup_by_key(|span| span.first);
            spans.reverse();
            let targets = wanted;
            // The first frame at or after each target.
            let select = |clock: Clock| {
                let piece = |&frame: &Micros| {
                    (
                        clock(frame) - SLACK,
                        format!("not(gte(prev_t,{:.4}))", clock(frame) - SLACK),
                    )
                };
                piecewise("t", "0", &targets.iter().map(piece).collect::<Vec<_>>())
            };
            let references_only = !thorough && wanted.iter().all(|&frame| packets.is_anchor(frame));
            let mut frames = self.decode(&Pass {
                seek: self.seek_for(packets, first, thorough),
                until: if thorough { last.plus(1.0) } else { last },
                spans: if thorough { &[] } else { &spans },
                decoder_flags: if references_only {
                    "-skip_frame noref"
                } else {
                    ""
                },
                select: &select,
                shape: &shape.filters,
                frame_bytes: shape.frame_bytes,
            })?;
            while !wanted.is_empty() {
                let (time, bytes) = match frames.next().await {
                    Ok(Some(frame)) => frame,
                    Ok(None) => break,
                    Err(cause) if thorough => return Err(cause),
                    Err(cause) => {
                        self.input.allow_fallback(cause)?;
                        break;
                    }
                };
                // A change of size starts ffmpeg's filters anew, and they let one frame through.
                if time.since(wanted[0]) < -SLACK {
                    continue;
                }
                if !thorough && time.since(wanted[0]).abs() > SLACK {
                    tracing::debug!(
                        wanted = wanted[0].seconds(),
                        got = time.seconds(),
                        "extracting thoroughly"
                    );
                    break;
                }
                let own_shape = shaper(frames.stored)?;
                if own_shape.size != shape.size && reshaped_at.replace(wanted[0]) != Some(wanted[0])
                {
                    shape = own_shape;
                    continue 'passes;
                }
                let passed = wanted.partition_point(|frame| frame.since(time) <= SLACK);
                let time = if thorough { time } else { wanted[0] };
                wanted = &wanted[passed..];
                if out.send(Ok((time, shape.size, bytes))).await.is_err() {
                    return Ok(());
                }
            }
            if std::mem::replace(&mut thorough, true) {
                break;
            }
        }
        if wanted.len() == count {
            fail!(
                InvalidMedia,
                "ffmpeg could not decode the frame at {}. The file may be damaged there.",
                wanted[0].millis().clock()
            );
        }
        Ok(())
    }
}
