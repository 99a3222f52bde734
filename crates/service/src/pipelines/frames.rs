//! Chooses a video's frames by the plan, and writes their images.

use super::outputs::{Frame, Frames};
use super::prepare::Preparation;
use crate::Service;
use crate::source::Source;
use futures::{TryStreamExt, future};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use video_mcp_core::frames::{
    Candidate, Content, Duplicates, Encoding, Micros, Plan, Rank, Sampling, Size, Thumb, frame_id,
    spend,
};
use video_mcp_core::{Result, fail};
use video_mcp_media::picture::Picture;
use video_mcp_media::video::{Listing, Stream};
use video_mcp_media::youtube::Want;
use video_mcp_media::{Input, blocking};

/// Code on screen is readable at this size.
const LINES: u32 = 1080;
/// A YouTube stream of this size shows every change, at a fraction of the bytes.
const SCANNING_LINES: u32 = 360;
/// The share of the progress that choosing takes.
const CHOOSING: f32 = 0.7;
const ENCODED_AT_ONCE: usize = 2;
const TILE: Size = Size {
    width: 384,
    height: 384,
};
const SHEET_ENCODING: Encoding = Encoding::Jpeg { quality: 85 };
/// Where a preparation keeps its download.
const RETAINED: &str = "source";

type Progress<'a> = &'a (dyn Fn(f32) + Sync);

struct Choice {
    frames: Vec<Candidate>,
    left_out: usize,
    /// `None` if no picture has been looked at.
    text_heavy: Option<bool>,
}

impl Service {
    /// A video's picture with at most this many lines. A retained download is used if there is one.
    pub(crate) async fn picture_stream(
        self: &Arc<Self>,
        source: &Source,
        lines: u32,
        downloads: &Path,
    ) -> Result<(Stream, Input)> {
        let largest = source
            .video
            .details
            .picture
            .as_ref()
            .map_or(lines, |picture| picture.width.min(picture.height));
        let name = format!("picture-{}", lines.min(largest));
        let mut retained = self
            .store
            .shelf
            .of_video(source.id())
            .into_iter()
            .map(|(_, folder)| folder.join(RETAINED).join(&name));
        let cache = retained
            .find(|file| file.exists())
            .unwrap_or(downloads.join(&name));
        let media = self.media(source, Want::Picture(lines), &cache).await?;
        Ok((
            Stream::new(
                media.input.clone(),
                &media.probe,
                self.settings.limits.pixels_a_side,
            )?,
            media.input,
        ))
    }

    pub(super) async fn make_frames(
        self: &Arc<Self>,
        spec: &Preparation,
        folder: &Path,
        progress: Progress<'_>,
    ) -> Result<Frames> {
        let (Preparation { source, plan, .. }, scratch) = (spec, self.store.scratch.folder()?);
        let retains = spec.retain_source && !source.id().is_local();
        let downloads = if retains {
            folder.join(RETAINED)
        } else {
            scratch.path().to_owned()
        };
        std::fs::create_dir_all(&downloads)?;
        let (stream, input) = self.picture_stream(source, LINES, &downloads).await?;
        let whole = [plan.range.start().into()..plan.range.end().into()];
        let scans = matches!(
            plan.sampling,
            Sampling::Auto { .. }
                | Sampling::Fixed {
                    scene_threshold: Some(_),
                    ..
                }
        );
        let scanning = |time: Micros| progress(CHOOSING * plan.range.share(time.millis()));

        let (listing, choice) = if scans && !retains && self.has_smaller_stream(source).await? {
            let (small, _) = self
                .picture_stream(source, SCANNING_LINES, &downloads)
                .await?;
            let mut choice = scan(&small, &small.packets(&whole).await?, spec, &scanning).await?;
            let listing = stream
                .packets_around(choice.frames.iter().map(|frame| frame.time))
                .await?;
            for frame in &mut choice.frames {
                frame.time = listing.packets.nearest(frame.time).unwrap_or(frame.time);
            }
            (listing, choice)
        } else if scans {
            let listing = stream.packets(&whole).await?;
            let choice = scan(&stream, &listing, spec, &scanning).await?;
            (listing, choice)
        } else {
            let (times, left_out) = asked_times(plan);
            let listing = if retains {
                stream.packets(&whole).await?
            } else {
                stream.packets_around(times.iter().copied()).await?
            };
            let frames = frames_at(&listing, plan, &times);
            (
                listing,
                Choice {
                    frames,
                    left_out,
                    text_heavy: None,
                },
            )
        };
        let (
            listing,
            Choice {
                frames: mut chosen,
                left_out,
                text_heavy,
            },
        ) = (Arc::new(listing), choice);
        chosen.dedup_by_key(|frame| frame.time);
        let text_heavy = match text_heavy {
            _ if !plan.depends_on_content() => plan.content == Content::TextHeavy,
            Some(judged) => judged,
            None => looks_text_heavy(&stream, &listing, &chosen).await?,
        };
        let (encoding, sizing) = plan.look(text_heavy);
        let (size, canvas) = sizing.apply(stream.size());
        self.ensure_space(chosen.len() as u64 * encoding.estimate_bytes(canvas))?;

        let mut made = Frames {
            text_heavy,
            encoding,
            left_out,
            broke_off: listing.broke_off,
            ..Frames::default()
        };
        let times: Vec<Micros> = chosen.iter().map(|frame| frame.time).collect();
        let pictures = without_duplicates(stream.pictures(listing, &times, size), plan);
        let (overlay, sheets, start) = (
            plan.timestamp_overlay,
            plan.contact_sheets,
            plan.range.start(),
        );
        let encode = move |(time, picture): (Micros, Picture)| {
            blocking(move || {
                let mut picture = picture.padded(canvas);
                let tile = sheets
                    .map(|_| picture.resized(canvas.fitted(TILE, false)))
                    .transpose()?;
                if overlay {
                    picture.label(&time.millis().max(start).stamp('.'));
                }
                Ok((time, picture.encode(encoding)?, tile))
            })
        };
        let (mut encoded, mut tiles) = (
            pin!(pictures.map_ok(encode).try_buffered(ENCODED_AT_ONCE)),
            Vec::new(),
        );
        while let Some((time, bytes, tile)) = encoded.try_next().await? {
            let (id, place) = (
                frame_id(made.frames.len()),
                times.partition_point(|&asked| asked <= time).max(1),
            );
            let frame = Frame {
                file: format!("frames/{id}.{}", encoding.extension()),
                frame_id: id,
                // A frame that began before the range is on screen when the range starts.
                time_ms: time.millis().max(start),
                reason: chosen[place - 1].rank,
                size: canvas,
                bytes: bytes.len(),
            };
            super::outputs::write(folder, &frame.file, &bytes)?;
            if let Some((mut tile, sheets)) = tile.zip(sheets) {
                if sheets.labels {
                    tile.label(&frame.label());
                }
                tiles.push(tile);
                if tiles.len() == sheets.frames_per_sheet {
                    write_sheet(
                        std::mem::take(&mut tiles),
                        sheets.columns,
                        folder,
                        &mut made,
                    )
                    .await?;
                }
            }
            made.frames.push(frame);
            progress(CHOOSING + (1.0 - CHOOSING) * place as f32 / times.len() as f32);
        }
        if let Some(sheets) = sheets.filter(|_| !tiles.is_empty()) {
            write_sheet(tiles, sheets.columns, folder, &mut made).await?;
        }
        if made.frames.is_empty() {
            fail!(
                InvalidMedia,
                "ffmpeg gave no frame for that range. The file may be damaged."
            );
        }
        if let (Input::Remote(download), true) = (input, retains) {
            blocking(move || download.retain()).await?;
        }
        Ok(made)
    }

    async fn has_smaller_stream(&self, source: &Source) -> Result<bool> {
        if source.id().is_local() {
            return Ok(false);
        }
        let extraction = self.youtube.extract(source.id()).await?;
        let [small, large] = [SCANNING_LINES, LINES].map(|lines| {
            extraction
                .format(Want::Picture(lines))
                .map_or(0, |format| format.lines())
        });
        Ok(small >= SCANNING_LINES && small * 2 <= large)
    }
}

async fn scan(
    stream: &Stream,
    listing: &Listing,
    spec: &Preparation,
    progress: &(dyn Fn(Micros) + Sync),
) -> Result<Choice> {
    let plan = &spec.plan;
    let (candidates, text_heavy, very_dynamic) = if let Sampling::Fixed {
        scene_threshold: Some(threshold),
        ..
    } = plan.sampling
    {
        let opening = listing.packets.shown_at(plan.range.start().into());
        let cuts = opening.into_iter().chain(
            stream
                .cuts(listing, plan.range, threshold, progress)
                .await?,
        );
        let mut candidates: Vec<Candidate> = cuts
            .map(|time| Candidate {
                time,
                rank: Rank::Scene,
            })
            .collect();
        candidates.extend(frames_at(listing, plan, &asked_times(plan).0));
        candidates.sort_by_key(|candidate| candidate.time);
        candidates.dedup_by_key(|candidate| candidate.time);
        (candidates, None, false)
    } else {
        let starts = spec
            .source
            .video
            .details
            .chapters
            .iter()
            .map(|chapter| chapter.start_time);
        let chapters: Vec<Micros> = starts
            .filter(|&start| plan.range.contains(start))
            .map(Micros::from)
            .collect();
        let found = stream.watch(listing, plan, &chapters, progress).await?;
        (found.candidates, Some(found.text_heavy), found.very_dynamic)
    };
    let frames = spend(&candidates, plan.soft_target(very_dynamic), plan.ceiling);
    Ok(Choice {
        left_out: candidates.len() - frames.len(),
        frames,
        text_heavy,
    })
}

/// The moments that the caller named, and how many of them the ceiling left out.
fn asked_times(plan: &Plan) -> (Vec<Micros>, usize) {
    match &plan.sampling {
        Sampling::Timestamps { times_ms } => {
            (times_ms.iter().map(|&time| time.into()).collect(), 0)
        }
        Sampling::Fixed {
            interval_seconds: Some(interval),
            ..
        } => plan.grid(*interval, plan.ceiling),
        _ => (Vec::new(), 0),
    }
}

fn frames_at(listing: &Listing, plan: &Plan, times: &[Micros]) -> Vec<Candidate> {
    let frame = |&time: &Micros| match plan.sampling {
        Sampling::Timestamps { .. } => listing
            .packets
            .nearest(time)
            .filter(|frame| frame.millis() < plan.range.end())
            .or(listing.packets.shown_at(time)),
        _ => listing.packets.shown_at(time),
    };
    times
        .iter()
        .filter_map(frame)
        .map(|time| Candidate {
            time,
            rank: Rank::Grid,
        })
        .collect()
}

async fn looks_text_heavy(
    stream: &Stream,
    listing: &Arc<Listing>,
    chosen: &[Candidate],
) -> Result<bool> {
    let some = video_mcp_core::frames::thin(chosen, 5);
    let mut keys: Vec<Micros> = some
        .iter()
        .map(|frame| listing.packets.span_to(frame.time).first)
        .collect();
    keys.dedup();
    let votes: Vec<bool> = stream
        .thumbs(listing.clone(), &keys)
        .map_ok(|thumb| thumb.is_text_heavy())
        .try_collect()
        .await?;
    Ok(votes.iter().filter(|&&vote| vote).count() * 3 > votes.len())
}

/// `auto` has dropped its duplicates already, and knows better which parts of the picture count.
fn without_duplicates(
    pictures: impl futures::Stream<Item = Result<(Micros, Picture)>>,
    plan: &Plan,
) -> impl futures::Stream<Item = Result<(Micros, Picture)>> {
    let rule = if matches!(plan.sampling, Sampling::Auto { .. }) {
        Duplicates::Keep
    } else {
        plan.duplicates
    };
    let with_thumb = move |(time, picture): (Micros, Picture)| {
        blocking(move || {
            Ok((
                (rule != Duplicates::Keep)
                    .then(|| picture.thumb())
                    .transpose()?,
                (time, picture),
            ))
        })
    };
    let mut last: Option<Thumb> = None;
    pictures
        .and_then(with_thumb)
        .try_filter_map(move |(thumb, frame)| {
            let repeats = thumb
                .as_ref()
                .zip(last.as_ref())
                .is_some_and(|(thumb, last)| thumb.is_duplicate_of(last, rule));
            if !repeats {
                last = thumb;
            }
            future::ok((!repeats).then_some(frame))
        })
}

async fn write_sheet(
    tiles: Vec<Picture>,
    columns: u32,
    folder: &Path,
    made: &mut Frames,
) -> Result<()> {
    let file = format!(
        "contact_sheets/sheet_{:03}.jpg",
        made.contact_sheets.len() + 1
    );
    super::outputs::write(
        folder,
        &file,
        &blocking(move || Picture::sheet(&tiles, columns).encode(SHEET_ENCODING)).await?,
    )?;
    made.contact_sheets.push(file);
    Ok(())
}
