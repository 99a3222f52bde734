//! `get_frames`: full pictures from a preparation, or straight from the video.

use super::images::{Budget, Fitted, frames_by_ids};
use super::prepare::published_by;
use super::{Image, Untrusted, checked_count};
use crate::Caller;
use crate::jobs::Jobs;
use crate::preparations::{Frame, Preparations, Published};
use crate::sources::{Source, Sources, with_source};
use crate::tasks::blocking;
use futures::TryStreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::frames::{Encoding, Size};
use video_mcp_core::{JobId, Millis, Result, VideoId, fail, text};
use video_mcp_media::picture::Picture;

const MOST: usize = 8;
const MOST_NAMED: usize = 200;
const QUALITY: u8 = 88;
const TEXT_CHARS: usize = 5000;
const TREATED_AT_ONCE: usize = 2;

with_source! {
    pub struct FramesArgs {
        /// With url, path or video_id: any moments, with no preparation.
        pub timestamps_ms: Option<Vec<Millis>>,
        /// With frame_ids, instead of a source.
        pub job_id: Option<JobId>,
        pub frame_ids: Option<Vec<String>>,
        /// Up to 8, the default.
        pub max_frames: Option<usize>,
        pub crop: Option<Crop>,
        /// Also return the text in each picture, line by line.
        pub ocr: Option<bool>,
    }
}

/// In pixels of the full frame.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Crop {
    x: u32,
    y: u32,
    width: u32,
    height: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FramesReply {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_id: Option<JobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub video_id: Option<VideoId>,
    pub frames: Vec<ShownFrame>,
    pub left_out: Vec<FrameName>,
    pub warnings: Vec<String>,
    pub note: Option<String>,
    pub untrusted: Untrusted,
    #[serde(skip)]
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShownFrame {
    pub time_ms: Millis,
    pub width: u32,
    pub height: u32,
    pub full_size: Size,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_id: Option<String>,
}

/// A frame as the caller named it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum FrameName {
    Id(String),
    Time(Millis),
}

/// One picture on its way out.
struct Shot {
    name: FrameName,
    time: Millis,
    full_size: Size,
    fitted: Fitted,
    lines: Option<Result<Vec<String>>>,
}

#[derive(Clone, Copy)]
struct Treatment {
    crop: Option<Crop>,
    ocr: bool,
}

pub async fn get_frames(
    jobs: &Jobs,
    preparations: &Preparations,
    sources: &Sources,
    args: FramesArgs,
    caller: &Caller,
) -> Result<FramesReply> {
    let most = checked_count("max_frames", args.max_frames.unwrap_or(MOST), MOST)?;
    let treatment = Treatment {
        crop: args.crop,
        ocr: args.ocr.unwrap_or(false),
    };
    let has_source = args.url.is_some() || args.path.is_some() || args.video_id.is_some();
    match (&args.job_id, &args.frame_ids, &args.timestamps_ms) {
        (Some(job_id), Some(ids), None) if !has_source => {
            checked_count("The number of frame_ids", ids.len(), MOST_NAMED)?;
            let published = published_by(jobs, preparations, job_id).await?;
            let shoot = from_preparation(preparations, published, ids, most, treatment);
            let reply = caller.within(sources.wait, shoot).await?;
            Ok(FramesReply {
                job_id: Some(job_id.clone()),
                ..reply
            })
        }
        (None, None, Some(times)) if has_source => {
            checked_count("The number of timestamps_ms", times.len(), MOST_NAMED)?;
            let source = sources.resolve(args.named()?, None, caller).await?;
            let shoot = from_video(preparations, &source, times, most, treatment);
            let reply = caller.within(sources.wait, shoot).await?;
            sources.remember(&source).await?;
            Ok(FramesReply {
                video_id: Some(source.id().clone()),
                ..reply
            })
        }
        _ => fail!(
            InvalidArgument,
            "Give either job_id with frame_ids, or one of url, path and video_id with \
             timestamps_ms."
        ),
    }
}

async fn from_preparation(
    preparations: &Preparations,
    published: Published,
    ids: &[String],
    most: usize,
    treatment: Treatment,
) -> Result<FramesReply> {
    let folder = published.clone();
    let made = blocking(move || folder.frames()).await?;
    let mut frames = frames_by_ids(&made.frames, ids)?;
    let rest = frames.split_off(most.min(frames.len()));
    let shoot = |frame| {
        stored_shot(
            preparations,
            published.clone(),
            frame,
            made.encoding,
            treatment,
        )
    };
    let shots = futures::future::try_join_all(frames.into_iter().map(shoot)).await?;
    let rest = rest.into_iter().map(|frame| FrameName::Id(frame.frame_id));
    Ok(reply(shots, rest, "frame_ids"))
}

async fn stored_shot(
    preparations: &Preparations,
    published: Published,
    frame: Frame,
    encoding: Encoding,
    treatment: Treatment,
) -> Result<Shot> {
    let _turn = preparations.picture_turns.acquire().await;
    let name = FrameName::Id(frame.frame_id.clone());
    let Frame {
        time_ms: time,
        size: full_size,
        ..
    } = frame;
    if treatment.crop.is_none() && !treatment.ocr {
        let fitted = blocking(move || Fitted::stored(&published, &frame, encoding)).await?;
        return Ok(Shot {
            name,
            time,
            full_size,
            fitted,
            lines: None,
        });
    }
    let picture = blocking(move || Picture::decode(&published.image(&frame)?, encoding)).await?;
    treat(preparations, name, time, picture, treatment).await
}

async fn from_video(
    preparations: &Preparations,
    source: &Source,
    times: &[Millis],
    most: usize,
    treatment: Treatment,
) -> Result<FramesReply> {
    let (times, rest) = times.split_at(most.min(times.len()));
    let Millis(end) = source.video.duration;
    if let Some(Millis(late)) = times.iter().find(|time| time.0 > end) {
        fail!(
            InvalidArgument,
            "timestamps_ms has {late}, but the video ends at {end} ms."
        );
    }
    source.ensure_readable()?;
    let mut sorted = times.to_vec();
    sorted.sort();
    let _turn = preparations.picture_turns.acquire().await;
    let stills = preparations.media.stills(source, &sorted).await?;
    let shots = stills.map_ok(|still| {
        treat(
            preparations,
            FrameName::Time(still.asked),
            still.time,
            still.picture,
            treatment,
        )
    });
    let mut shots: Vec<Shot> = shots.try_buffered(TREATED_AT_ONCE).try_collect().await?;
    shots.sort_by_key(|shot| {
        times
            .iter()
            .position(|&time| shot.name == FrameName::Time(time))
    });
    Ok(reply(
        shots,
        rest.iter().copied().map(FrameName::Time),
        "timestamps_ms",
    ))
}

async fn treat(
    preparations: &Preparations,
    name: FrameName,
    time: Millis,
    picture: Picture,
    treatment: Treatment,
) -> Result<Shot> {
    let full_size = picture.size();
    let (fitted, picture) = blocking(move || {
        let picture = match treatment.crop {
            Some(crop) => crop.apply(&picture)?,
            None => picture,
        };
        Ok((Fitted::jpeg(&picture, QUALITY)?, picture))
    })
    .await?;
    let lines = match treatment.ocr {
        true => Some(preparations.screen_reader.read_now(picture).await),
        false => None,
    };
    Ok(Shot {
        name,
        time,
        full_size,
        fitted,
        lines,
    })
}

impl Crop {
    fn apply(self, picture: &Picture) -> Result<Picture> {
        let Size { width, height } = picture.size();
        let fits = |start: u32, length: u32, side: u32| {
            length > 0 && start.checked_add(length).is_some_and(|end| end <= side)
        };
        if !fits(self.x, self.width, width) || !fits(self.y, self.height, height) {
            fail!(
                InvalidArgument,
                "crop must be a rectangle inside the frame, which is {width}×{height} pixels."
            );
        }
        Ok(picture.cropped(
            (self.x, self.y),
            Size {
                width: self.width,
                height: self.height,
            },
        ))
    }
}

/// `not_made` were asked for beyond the most that a call makes, in the argument `field`.
fn reply(shots: Vec<Shot>, not_made: impl Iterator<Item = FrameName>, field: &str) -> FramesReply {
    let mut reply = FramesReply::default();
    let mut budget = Budget::default();
    for shot in shots {
        if !budget.admits(&shot.fitted) {
            reply.left_out.push(shot.name);
            continue;
        }
        let text = match shot.lines.transpose() {
            Ok(lines) => lines.map(|lines| text::excerpt(&lines.join("\n"), TEXT_CHARS)),
            Err(cause) => {
                reply.warnings.push(cause.message);
                reply.warnings.dedup();
                None
            }
        };
        let frame_id = match shot.name {
            FrameName::Id(id) => Some(id),
            FrameName::Time(_) => None,
        };
        let name = frame_id.as_deref().unwrap_or("frame");
        let label = format!("{name} {} ({} ms)", shot.time.clock(), shot.time.0);
        reply.frames.push(ShownFrame {
            time_ms: shot.time,
            width: shot.fitted.size.width,
            height: shot.fitted.size.height,
            full_size: shot.full_size,
            text,
            frame_id,
        });
        reply.images.push(shot.fitted.labelled(label));
    }
    reply.left_out.extend(not_made);
    reply.note = (!reply.left_out.is_empty()).then(|| {
        format!(
            "Some frames did not fit in one reply. Call get_frames again with left_out as {field}."
        )
    });
    reply
}
