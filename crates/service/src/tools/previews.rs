//! `preview_frames`

use crate::pictures::{Budget, Fitted, by_ids};
use crate::pipelines::outputs::{FRAMES, Frame, Frames};
use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use video_mcp_core::frames::{Size, thin};
use video_mcp_core::{JobId, Millis, Result, TimeRange, fail};
use video_mcp_media::picture::Picture;

const MOST: usize = 12;
const QUALITY: u8 = 75;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewArgs {
    pub job_id: JobId,
    /// Either this or frame_ids. Default: spread over the whole video.
    pub time_range: Option<TimeRangeArgs>,
    pub frame_ids: Option<Vec<String>>,
    /// Up to 12, the default.
    pub max_previews: Option<usize>,
    /// 32 to 960 pixels. Default 384.
    pub preview_width: Option<u32>,
    /// One labelled grid instead of separate images.
    pub contact_sheet: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeRangeArgs {
    start_ms: Option<Millis>,
    end_ms: Option<Millis>,
}

impl Service {
    /// Previews are made for each call and never stored.
    pub async fn preview_frames(self: &Arc<Self>, args: PreviewArgs, _: &Caller) -> Result<Reply> {
        let (most, width) = (
            super::count("max_previews", args.max_previews, MOST, MOST)?,
            args.preview_width.unwrap_or(384),
        );
        if !(32..=960).contains(&width) {
            fail!(
                InvalidArgument,
                "preview_width must be from 32 to 960. For a full picture, use get_frames."
            );
        }
        if args
            .frame_ids
            .as_ref()
            .is_some_and(|ids| ids.is_empty() || args.time_range.is_some())
        {
            fail!(
                InvalidArgument,
                "Give time_range, or some frame_ids, or neither."
            );
        }
        let range = args.time_range.map_or(Ok(TimeRange::ALL), |range| {
            TimeRange::new(range.start_ms, range.end_ms)
        })?;
        let (_, published) = self.published(&args.job_id).await?;
        let _slot = self.jobs.picture_slots.acquire().await;
        self.blocking(move |_| {
            let Frames { frames, encoding, .. } = published.json(FRAMES)?;
            let matching = args.frame_ids.as_ref().map_or_else(|| Ok(during(&frames, range)), |ids| by_ids(&frames, ids))?;
            let mut chosen = if args.frame_ids.is_some() { matching[..most.min(matching.len())].to_vec() } else { thin(&matching, most) };
            let small = |frame: &Frame| {
                let size = frame.size.fitted(Size { width, height: width * 2 }, false);
                Picture::decode(&published.bytes(&frame.file)?, encoding)?.resized(size)
            };
            let mut tiles = chosen.iter().map(small).collect::<Result<Vec<Picture>>>()?;
            let mut images = Vec::new();
            if args.contact_sheet == Some(true) && !tiles.is_empty() {
                tiles.iter_mut().zip(&chosen).for_each(|(tile, frame)| tile.label(&frame.label()));
                let columns = (tiles.len() as f32).sqrt().ceil() as u32;
                let label = format!("Row by row: {}", chosen.iter().map(Frame::label).collect::<Vec<_>>().join(", "));
                images.push(Fitted::new(&Picture::sheet(&tiles, columns), QUALITY)?.labelled(label));
            } else {
                let mut budget = Budget::default();
                for (tile, frame) in tiles.iter().zip(&chosen) {
                    let fitted = Fitted::new(tile, QUALITY)?;
                    images.extend(budget.admits(&fitted).then(|| fitted.labelled(format!("{} ({} ms)", frame.label(), frame.time_ms.0))));
                }
                chosen.truncate(images.len());
            }
            let left_out = matching.len() - chosen.len();
            let note = match left_out {
                0 => "For a readable picture, call get_frames with its id.".to_owned(),
                _ => format!("{left_out} frames were left out. Narrow time_range to see them, or call get_frames with ids from read_timeline."),
            };
            let shown: Vec<_> = chosen.iter().map(|frame| json!({"frame_id": frame.frame_id, "time_ms": frame.time_ms})).collect();
            Ok(Reply { images, ..json!({"job_id": args.job_id, "frames": shown, "left_out": left_out, "note": note}).into() }.untrusted())
        })
        .await
    }
}

/// The frames in the range. If it has none, the one that stands for it.
fn during(frames: &[Frame], range: TimeRange) -> Vec<Frame> {
    let inside: Vec<Frame> = frames
        .iter()
        .filter(|frame| range.contains(frame.time_ms))
        .cloned()
        .collect();
    let before = frames.iter().rfind(|frame| frame.time_ms < range.start());
    if inside.is_empty() {
        before.into_iter().cloned().collect()
    } else {
        inside
    }
}
