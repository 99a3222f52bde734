//! `get_frames`: full pictures from a preparation, or straight from the video.

use crate::pictures::{Budget, Fitted, by_ids};
use crate::pipelines::outputs::{FRAMES, Frames};
use crate::source::{Named, with_source};
use crate::{Caller, Reply, Service};
use futures::TryStreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;
use video_mcp_core::frames::{Micros, Size};
use video_mcp_core::{Code, JobId, Millis, Result, fail, text};
use video_mcp_media::blocking;
use video_mcp_media::picture::Picture;

const MOST: usize = 8;
const MOST_NAMED: usize = 200;
const QUALITY: u8 = 88;
const TEXT_CHARS: usize = 5000;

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

impl Crop {
    fn check(self, frame: Size) -> Result<()> {
        let fits = |start: u32, length: u32, side: u32| {
            length > 0 && start.checked_add(length).is_some_and(|end| end <= side)
        };
        if !fits(self.x, self.width, frame.width) || !fits(self.y, self.height, frame.height) {
            fail!(
                InvalidArgument,
                "crop must be a rectangle inside the frame, which is {}×{} pixels.",
                frame.width,
                frame.height
            );
        }
        Ok(())
    }
}

/// One picture on its way out.
struct Shot {
    /// How the caller named it.
    asked: Value,
    time: Millis,
    full_size: Size,
    fitted: Fitted,
    text: Option<Result<Vec<String>>>,
}

#[derive(Clone, Copy)]
struct Treatment {
    crop: Option<Crop>,
    ocr: bool,
}

impl Service {
    pub async fn get_frames(self: &Arc<Self>, args: FramesArgs, caller: &Caller) -> Result<Reply> {
        let most = super::count("max_frames", args.max_frames, MOST, MOST)?;
        let treatment = Treatment {
            crop: args.crop,
            ocr: args.ocr.unwrap_or(false),
        };
        let has_source = args.url.is_some() || args.path.is_some() || args.video_id.is_some();
        let shoot = async {
            match (&args.job_id, &args.frame_ids, &args.timestamps_ms) {
                (Some(job_id), Some(ids), None) if !has_source => {
                    super::count("The number of frame_ids", Some(ids.len()), 1, MOST_NAMED)?;
                    let (shots, rest) = self.stored_shots(job_id, ids, most, treatment).await?;
                    Ok(reply(json!({"job_id": job_id}), "frame_ids", shots, rest))
                }
                (None, None, Some(times)) if has_source => {
                    super::count(
                        "The number of timestamps_ms",
                        Some(times.len()),
                        1,
                        MOST_NAMED,
                    )?;
                    let (now, rest) = times.split_at(most.min(times.len()));
                    let (video_id, shots) = self
                        .fresh_shots(args.named()?, now, treatment, caller)
                        .await?;
                    Ok(reply(
                        json!({"video_id": video_id}),
                        "timestamps_ms",
                        shots,
                        rest.iter().map(|time| json!(time)).collect(),
                    ))
                }
                _ => fail!(
                    InvalidArgument,
                    "Give either job_id with frame_ids, or one of url, path and video_id with timestamps_ms."
                ),
            }
        };
        self.within_wait(caller, shoot).await
    }

    async fn stored_shots(
        self: &Arc<Self>,
        job_id: &JobId,
        ids: &[String],
        most: usize,
        treatment: Treatment,
    ) -> Result<(Vec<Shot>, Vec<Value>)> {
        let (_, published) = self.published(job_id).await?;
        let folder = published.clone();
        let Frames {
            frames, encoding, ..
        } = blocking(move || folder.json(FRAMES)).await?;
        let mut frames = by_ids(&frames, ids)?;
        let rest = frames
            .split_off(most.min(frames.len()))
            .into_iter()
            .map(|frame| frame.frame_id.into())
            .collect();
        let shoot = frames.into_iter().map(|frame| {
            let published = published.clone();
            async move {
                let _slot = self.jobs.picture_slots.acquire().await;
                let (asked, time, full_size) = (frame.frame_id.into(), frame.time_ms, frame.size);
                if treatment.crop.is_none() && !treatment.ocr {
                    let fitted = blocking(move || {
                        Fitted::stored(published.bytes(&frame.file)?, full_size, encoding)
                    })
                    .await?;
                    return Ok(Shot {
                        asked,
                        time,
                        full_size,
                        fitted,
                        text: None,
                    });
                }
                let picture =
                    blocking(move || Picture::decode(&published.bytes(&frame.file)?, encoding))
                        .await?;
                self.treat(asked, time, picture, treatment).await
            }
        });
        Ok((futures::future::try_join_all(shoot).await?, rest))
    }

    async fn fresh_shots(
        self: &Arc<Self>,
        named: Named,
        times: &[Millis],
        treatment: Treatment,
        caller: &Caller,
    ) -> Result<(String, Vec<Shot>)> {
        let source = self.resolve(named, caller).await?;
        if let Some(late) = times.iter().find(|&&time| time > source.video.duration) {
            fail!(
                InvalidArgument,
                "timestamps_ms has {}, but the video ends at {} ms.",
                late.0,
                source.video.duration.0
            );
        }
        self.require_media(&source)?;
        if !source.id().is_local() {
            self.ensure_space(0)?;
        }
        let (_slot, downloads) = (
            self.jobs.picture_slots.acquire().await,
            self.store.scratch.folder()?,
        );
        let (stream, _) = self
            .picture_stream(&source, u32::MAX, downloads.path())
            .await?;
        treatment
            .crop
            .map_or(Ok(()), |crop| crop.check(stream.size()))?;
        let mut asked = times.to_vec();
        asked.sort();
        let listing = stream
            .packets_around(asked.iter().map(|&time| time.into()))
            .await?;
        let mut wanted: Vec<(Micros, Millis)> = asked
            .iter()
            .filter_map(|&time| Some((listing.packets.shown_at(time.into())?, time)))
            .collect();
        wanted.dedup_by_key(|(frame, _)| *frame);
        let frames: Vec<Micros> = wanted.iter().map(|&(frame, _)| frame).collect();
        let treated = stream
            .pictures(Arc::new(listing), &frames, stream.size())
            .map_ok(|(time, picture)| {
                let asked = wanted[frames.partition_point(|&frame| frame <= time).max(1) - 1].1;
                self.treat(json!(asked), time.millis(), picture, treatment)
            });
        let mut shots: Vec<Shot> = treated.try_buffered(2).try_collect().await?;
        shots.sort_by_key(|shot| times.iter().position(|time| shot.asked == time.0));
        self.remember(&source).await?;
        Ok((source.id().to_string(), shots))
    }

    async fn treat(
        &self,
        asked: Value,
        time: Millis,
        picture: Picture,
        Treatment { crop, ocr }: Treatment,
    ) -> Result<Shot> {
        let full_size = picture.size();
        crop.map_or(Ok(()), |crop| crop.check(full_size))?;
        let (fitted, picture) = blocking(move || {
            let picture = crop
                .map(
                    |Crop {
                         x,
                         y,
                         width,
                         height,
                     }| picture.cropped((x, y), Size { width, height }),
                )
                .unwrap_or(picture);
            Ok((Fitted::new(&picture, QUALITY)?, picture))
        })
        .await?;
        let text = if ocr {
            Some(self.reader(false).read(picture).await)
        } else {
            None
        };
        Ok(Shot {
            asked,
            time,
            full_size,
            fitted,
            text,
        })
    }
}

/// `field` is the argument that names frames, and `rest` those that were not made.
fn reply(source: Value, field: &str, shots: Vec<Shot>, rest: Vec<Value>) -> Reply {
    let (mut budget, mut frames, mut images, mut left_out, mut warnings) = (
        Budget::default(),
        Vec::new(),
        Vec::new(),
        Vec::new(),
        Vec::new(),
    );
    for Shot {
        asked,
        time,
        full_size,
        fitted,
        text,
    } in shots
    {
        if !budget.admits(&fitted) {
            left_out.push(asked);
            continue;
        }
        let mut frame = json!({"time_ms": time, "width": fitted.size.width, "height": fitted.size.height, "full_size": full_size});
        match text {
            Some(Ok(lines)) => frame["text"] = text::excerpt(&lines.join("\n"), TEXT_CHARS).into(),
            Some(Err(cause)) if cause.code == Code::ToolMissing => warnings = vec![cause.message],
            Some(Err(cause)) => warnings.push(cause.message),
            None => {}
        }
        let name = asked
            .as_str()
            .inspect(|&id| frame["frame_id"] = id.into())
            .unwrap_or("frame");
        images.push(fitted.labelled(format!("{name} {} ({} ms)", time.clock(), time.0)));
        frames.push(frame);
    }
    left_out.extend(rest);
    let note = (!left_out.is_empty()).then(|| {
        format!(
            "Some frames did not fit in one reply. Call get_frames again with left_out as {field}."
        )
    });
    let fields = Reply::from(source)
        .with(json!({"frames": frames, "left_out": left_out, "warnings": warnings, "note": note}));
    Reply { images, ..fields }.untrusted()
}
