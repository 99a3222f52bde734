//! `preview_frames`

use super::images::{Budget, Fitted, frames_by_ids};
use super::prepare::published_by;
use super::{Image, Untrusted, checked_count};
use crate::jobs::Jobs;
use crate::preparations::{Frame, Preparations, Published};
use crate::tasks::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use video_mcp_core::frames::{Size, thin};
use video_mcp_core::{JobId, Millis, Result, TimeRange, fail};
use video_mcp_media::picture::Picture;

const MOST: usize = 12;
const QUALITY: u8 = 75;
const WIDTHS: RangeInclusive<u32> = 32..=960;
const DEFAULT_WIDTH: u32 = 384;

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

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeRangeArgs {
    start_ms: Option<Millis>,
    end_ms: Option<Millis>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PreviewReply {
    pub job_id: JobId,
    pub frames: Vec<Preview>,
    pub left_out: usize,
    pub note: String,
    pub untrusted: Untrusted,
    #[serde(skip)]
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub frame_id: String,
    pub time_ms: Millis,
}

/// The arguments, checked.
struct PreviewRequest {
    args: PreviewArgs,
    range: TimeRange,
    most: usize,
    width: u32,
}

/// Previews are made for each call and never stored.
pub async fn preview_frames(
    jobs: &Jobs,
    preparations: &Preparations,
    args: PreviewArgs,
) -> Result<PreviewReply> {
    let most = checked_count("max_previews", args.max_previews.unwrap_or(MOST), MOST)?;
    let width = args.preview_width.unwrap_or(DEFAULT_WIDTH);
    if !WIDTHS.contains(&width) {
        fail!(
            InvalidArgument,
            "preview_width must be from {} to {}. For a full picture, use get_frames.",
            WIDTHS.start(),
            WIDTHS.end()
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
    let TimeRangeArgs { start_ms, end_ms } = args.time_range.unwrap_or_default();
    let range = TimeRange::new(start_ms, end_ms)?;
    let published = published_by(jobs, preparations, &args.job_id).await?;
    let _turn = preparations.picture_turns.acquire().await;
    blocking(move || {
        make_previews(
            &published,
            PreviewRequest {
                args,
                range,
                most,
                width,
            },
        )
    })
    .await
}

fn make_previews(published: &Published, request: PreviewRequest) -> Result<PreviewReply> {
    let PreviewRequest {
        args,
        range,
        most,
        width,
    } = request;
    let made = published.frames()?;
    let matching = match &args.frame_ids {
        Some(ids) => frames_by_ids(&made.frames, ids)?,
        None => during(&made.frames, range),
    };
    let mut chosen = match args.frame_ids {
        Some(_) => matching.iter().take(most).cloned().collect(),
        None => thin(&matching, most),
    };
    let shrunk = |frame: &Frame| {
        let size = frame.size.fitted(
            Size {
                width,
                height: width * 2,
            },
            false,
        );
        Picture::decode(&published.image(frame)?, made.encoding)?.resized(size)
    };
    let tiles = chosen
        .iter()
        .map(shrunk)
        .collect::<Result<Vec<Picture>>>()?;
    let images = if args.contact_sheet == Some(true) && !tiles.is_empty() {
        vec![contact_sheet(tiles, &chosen)?]
    } else {
        let images = separate_images(&tiles, &chosen)?;
        chosen.truncate(images.len());
        images
    };
    let left_out = matching.len() - chosen.len();
    let note = match left_out {
        0 => "For a readable picture, call get_frames with its id.".to_owned(),
        _ => format!(
            "{left_out} frames were left out. Narrow time_range to see them, or call get_frames \
             with ids from read_timeline."
        ),
    };
    let preview = |frame: Frame| Preview {
        frame_id: frame.frame_id,
        time_ms: frame.time_ms,
    };
    Ok(PreviewReply {
        job_id: args.job_id,
        frames: chosen.into_iter().map(preview).collect(),
        left_out,
        note,
        untrusted: Untrusted::default(),
        images,
    })
}

fn contact_sheet(mut tiles: Vec<Picture>, frames: &[Frame]) -> Result<Image> {
    let labels: Vec<String> = frames.iter().map(Frame::label).collect();
    tiles
        .iter_mut()
        .zip(&labels)
        .for_each(|(tile, label)| tile.label(label));
    let columns = (tiles.len() as f32).sqrt().ceil() as u32;
    let sheet = Fitted::jpeg(&Picture::sheet(&tiles, columns), QUALITY)?;
    Ok(sheet.labelled(format!("Row by row: {}", labels.join(", "))))
}

/// As many of the first as fit in a reply.
fn separate_images(tiles: &[Picture], frames: &[Frame]) -> Result<Vec<Image>> {
    let mut budget = Budget::default();
    let mut images = Vec::new();
    for (tile, frame) in tiles.iter().zip(frames) {
        let fitted = Fitted::jpeg(tile, QUALITY)?;
        if budget.admits(&fitted) {
            images.push(fitted.labelled(format!("{} ({} ms)", frame.label(), frame.time_ms.0)));
        }
    }
    Ok(images)
}

/// The frames in the range. If it has none, the one that stands for it.
fn during(frames: &[Frame], range: TimeRange) -> Vec<Frame> {
    let mut inside = frames.to_vec();
    inside.retain(|frame| range.contains(frame.time_ms));
    if inside.is_empty() {
        inside.extend(
            frames
                .iter()
                .rfind(|frame| frame.time_ms < range.start())
                .cloned(),
        );
    }
    inside
}
