//! Looks through a range quickly, to choose frames.

use super::Stream;
use super::decode::{Clock, MOST_A_PASS, Pass};
use super::packets::Listing;
use tokio::sync::mpsc;
use video_mcp_core::frames::watch::{Findings, Sample, Watcher};
use video_mcp_core::frames::{Micros, Plan, Span, Thumb};
use video_mcp_core::{Result, TimeRange, fail};

/// Deblocking and frames that nothing refers to make no difference to a thumbnail.
const THUMBNAIL_FLAGS: &str = "-skip_frame noref -skip_loop_filter all -flags2 fast";
const SAMPLE_EVERY: f64 = 0.19;
type Progress<'a> = &'a (dyn Fn(Micros) + Sync);

pub(super) fn thumb_shape() -> String {
    format!(
        "scale={}:{}:flags=area,format=yuv420p",
        Thumb::SIZE.width,
        Thumb::SIZE.height
    )
}

impl Stream {
    /// What a person would screenshot. Where packet sizes show that nothing happens, nothing is decoded.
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
        let (end, chapters) = (plan.range.end().into(), chapters.to_vec());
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
        let (start, end) = (
            Micros::from(range.start()),
            Micros::from(range.end()).plus(-0.001),
        );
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
        // The range may start late in a group of pictures, whose frames up to there are all needed.
        let mut spans: Vec<Span> = spans
            .iter()
            .copied()
            .filter(|span| span.first <= end)
            .collect();
        spans.drain(
            ..spans
                .partition_point(|span| span.first <= first)
                .saturating_sub(1),
        );
        if let [opening, rest @ ..] = &mut spans[..] {
            let most = rest.first().map_or(end, |next| next.first.plus(-0.001));
            opening.last = opening
                .last
                .max(packets.span_to(first.plus(0.4)).last.min(most));
        }
        if let Some(closing) = spans.last_mut() {
            closing.last = closing.last.max(packets.span_to(end).last);
        }
        let decode = async {
            let (mut count, mut keys, mut latest) = (0, 0, Micros(i64::MIN));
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
                    decoder_flags: if every_frame || range.length().0 < 2000 {
                        ""
                    } else {
                        THUMBNAIL_FLAGS
                    },
                    select: &select,
                    shape: &thumb_shape(),
                    frame_bytes: Thumb::BYTES,
                })?;
                while let Some((time, bytes)) = frames.next().await? {
                    let time = packets
                        .nearest(time)
                        .filter(|_| listing.exact)
                        .unwrap_or(time);
                    if time <= latest {
                        continue;
                    }
                    let key = packets.is_key(time);
                    let after_skip = key
                        && !spans.is_empty()
                        && count > 0
                        && time.since(latest) > 2.0 * SAMPLE_EVERY;
                    (count, keys, latest) = (count + 1, keys + usize::from(key), time);
                    let announced = after_skip && packets.is_early_key(time);
                    progress(time);
                    if samples
                        .send(Sample {
                            time,
                            thumb: Thumb::from_yuv(bytes),
                            key,
                            after_skip,
                            announced,
                        })
                        .await
                        .is_err()
                    {
                        return Ok(false);
                    }
                }
            }
            drop(samples);
            // Some streams cannot be decoded in pieces.
            Ok(count > 0 && keys + 1 >= spans.len())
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
            until: Micros::from(range.end()).plus(-0.001),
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
