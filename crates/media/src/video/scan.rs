//! Looks through a range quickly, to choose frames.

use super::Stream;
use super::decode::{Clock, MOST_A_PASS, Pass};
use super::packets::Listing;
use tokio::sync::mpsc;
use video_mcp_core::frames::watch::{Findings, Sample, Watcher};
use video_mcp_core::frames::{Micros, Packets, Plan, Span, Thumb};
use video_mcp_core::{Millis, Result, TimeRange, fail};

/// Deblocking and frames that nothing refers to make no difference to a thumbnail.
const THUMBNAIL_FLAGS: &str = "-skip_frame noref -skip_loop_filter all -flags2 fast";
/// In seconds, and just under a fifth so that rounding never skips a frame that is due.
const SAMPLE_EVERY: f64 = 0.19;
/// The first picture is decoded for this many seconds, which lets it settle.
const OPENING_SECONDS: f64 = 0.4;
/// A shorter range is decoded in full, since it may hold no frame that others refer to.
const SHORTEST_QUICK_RANGE: Millis = Millis(2000);

type Progress<'a> = &'a (dyn Fn(Micros) + Sync);

pub(super) fn thumb_shape() -> String {
    format!(
        "scale={}:{}:flags=area,format=yuv420p",
        Thumb::SIZE.width,
        Thumb::SIZE.height
    )
}

impl Stream {
    /// What a person would screenshot. Where packet sizes show that nothing happens, nothing is
    /// decoded.
    pub async fn watch(
        &self,
        listing: &Listing,
        plan: &Plan,
        chapters: &[Micros],
        progress: Progress<'_>,
    ) -> Result<Findings> {
        let may_code_ahead = !matches!(&*self.video.picture.codec, "h264" | "hevc");
        let spans = listing
            .packets
            .worth_decoding(self.size(), may_code_ahead)
            .filter(|_| listing.exact && !listing.packets.has_pauses());
        let mut watcher = None;
        if let Some(spans) = spans {
            let skimmed = self
                .feed(Watcher::new(plan), listing, plan.range, &spans, progress)
                .await;
            watcher = skimmed.or_else(|cause| self.input.allow_fallback(cause).map(|()| None))?;
            tracing::debug!(groups = spans.len(), trusted = watcher.is_some(), "skimmed");
        }
        if watcher.is_none() {
            watcher = self
                .feed(Watcher::new(plan), listing, plan.range, &[], progress)
                .await?;
        }
        let Some(watcher) = watcher else {
            fail!(
                InvalidMedia,
                "ffmpeg could not decode any frame of the video. The file may be damaged."
            )
        };
        let end = plan.range.end().into();
        let chapters = chapters.to_vec();
        crate::blocking(move || Ok(watcher.finish(end, &chapters))).await
    }

    /// Shows the watcher `spans`, or with none the whole range. `None` if that was not good enough.
    async fn feed(
        &self,
        mut watcher: Watcher,
        listing: &Listing,
        range: TimeRange,
        spans: &[Span],
        progress: Progress<'_>,
    ) -> Result<Option<Watcher>> {
        let (samples, mut arriving) = mpsc::channel::<Sample>(16);
        let judge = crate::blocking(move || {
            while let Some(sample) = arriving
                .blocking_recv()
                .filter(|_| !watcher.distrusts_skips())
            {
                watcher.push(sample);
            }
            watcher.flush();
            Ok(watcher)
        });
        let packets = &listing.packets;
        let start = Micros::from(range.start());
        let end = just_before(range.end().into());
        let first = packets.shown_at(start).unwrap_or(start);
        let every_frame = packets.has_pauses();
        let select = |clock: Clock| {
            let due = if every_frame {
                "1".to_owned()
            } else {
                format!("key+not(lt(t-prev_selected_t,{SAMPLE_EVERY}))")
            };
            format!("gte(t,{:.4})*({due})", clock(first) - super::decode::SLACK)
        };
        let spans = fit_to_range(spans, packets, first, end);
        let decoder_flags = if every_frame || range.length() < SHORTEST_QUICK_RANGE {
            ""
        } else {
            THUMBNAIL_FLAGS
        };
        let decode = async {
            let mut key_frames = 0;
            let mut latest: Option<Micros> = None;
            let passes = spans
                .chunks(MOST_A_PASS)
                .chain(spans.is_empty().then_some(&[][..]));
            for part in passes {
                let mut frames = self.decode(&Pass {
                    seek: self.seek_for(
                        packets,
                        part.first().map_or(first, |span| span.first),
                        !listing.exact,
                    ),
                    until: part.last().map_or(end, |span| span.last.min(end)),
                    spans: part,
                    decoder_flags,
                    select: &select,
                    shape: &thumb_shape(),
                    frame_bytes: Thumb::BYTES,
                })?;
                while let Some((time, bytes)) = frames.next().await? {
                    let time = packets
                        .nearest(time)
                        .filter(|_| listing.exact)
                        .unwrap_or(time);
                    if Some(time) <= latest {
                        continue;
                    }
                    let previous = latest.replace(time);
                    let after_gap =
                        previous.is_some_and(|previous| time.since(previous) > 2.0 * SAMPLE_EVERY);
                    let key = packets.is_key(time);
                    let after_skip = key && after_gap && !spans.is_empty();
                    key_frames += usize::from(key);
                    progress(time);
                    let sample = Sample {
                        time,
                        thumb: Thumb::from_yuv(bytes),
                        key,
                        after_skip,
                        announced: after_skip && packets.is_early_key(time),
                    };
                    if samples.send(sample).await.is_err() {
                        return Ok(false);
                    }
                }
            }
            drop(samples);
            // Some streams cannot be decoded in pieces.
            Ok(latest.is_some() && key_frames + 1 >= spans.len())
        };
        let (complete, watcher) = tokio::try_join!(decode, judge)?;
        Ok(Some(watcher).filter(|watcher| complete && !watcher.distrusts_skips()))
    }

    /// The frames whose score in ffmpeg's `scene` filter is above `threshold`.
    pub async fn cuts(
        &self,
        listing: &Listing,
        range: TimeRange,
        threshold: f64,
        progress: Progress<'_>,
    ) -> Result<Vec<Micros>> {
        let start = Micros::from(range.start());
        let mut frames = self.decode(&Pass {
            seek: self.seek_for(&listing.packets, start, !listing.exact),
            until: just_before(range.end().into()),
            spans: &[],
            decoder_flags: "",
            select: &|_| format!("gt(scene,{threshold})"),
            shape: "scale=2:2:flags=neighbor,format=gray",
            frame_bytes: 4,
        })?;
        let mut cuts = Vec::new();
        while let Some((time, _)) = frames.next().await? {
            progress(time);
            cuts.extend(Some(time).filter(|&time| time > start));
        }
        Ok(cuts)
    }
}

/// Keeps the spans that reach from `first` to `end`, and lengthens the outer two to show those
/// frames.
fn fit_to_range(spans: &[Span], packets: &Packets, first: Micros, end: Micros) -> Vec<Span> {
    let mut spans = spans.to_vec();
    spans.retain(|span| span.first <= end);
    let started = spans.partition_point(|span| span.first <= first);
    spans.drain(..started.saturating_sub(1));
    // The range may start late in a group of pictures, whose frames up to there are all needed.
    if let [opening, rest @ ..] = &mut spans[..] {
        let most = rest.first().map_or(end, |next| just_before(next.first));
        let settled = packets.span_to(first.plus(OPENING_SECONDS)).last;
        opening.last = opening.last.max(settled.min(most));
    }
    if let Some(closing) = spans.last_mut() {
        closing.last = closing.last.max(packets.span_to(end).last);
    }
    spans
}

/// ffmpeg's bounds include their end, and ours do not.
fn just_before(time: Micros) -> Micros {
    time.plus(-0.001)
}
