//! Makes a preparation's images: opens the streams, has the frames chosen, and encodes them.

use super::choose::{self, Choice};
use super::programs::PictureStream;
use super::{FrameOrder, Programs};
use crate::preparations::{Frame, Frames, RETAINED_SOURCE, StagedFolder};
use crate::tasks::blocking;
use futures::{TryStreamExt, future};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use video_mcp_core::frames::{
    Candidate, ContactSheets, Content, Duplicates, Encoding, Micros, Plan, Sampling, Size, Sizing,
    Thumb, frame_id,
};
use video_mcp_core::{Result, SourceKind, fail};
use video_mcp_media::Input;
use video_mcp_media::picture::Picture;
use video_mcp_media::video::{Listing, Stream};

/// Code on screen is readable at this size.
const FULL_LINES: u32 = 1080;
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

pub async fn make(programs: &Programs, order: FrameOrder<'_>) -> Result<Frames> {
    let plan = order.plan;
    let retains = match order.source.id().kind() {
        SourceKind::Youtube => order.retain_source,
        SourceKind::File => false,
    };
    let scratch = programs.disk.scratch_folder()?;
    let downloads = if retains {
        order.folder.path()
    } else {
        scratch.path()
    }
    .join(RETAINED_SOURCE);
    fs_err::create_dir_all(&downloads)?;
    let PictureStream { stream, input } = programs
        .picture_stream(order.source, FULL_LINES, &downloads)
        .await?;

    let (listing, mut choice) =
        choose_frames(programs, &order, &stream, &downloads, retains).await?;
    let listing = Arc::new(listing);
    choice.frames.dedup_by_key(|frame| frame.time);
    let text_heavy = match choice.text_heavy {
        _ if !plan.depends_on_content() => plan.content == Content::TextHeavy,
        Some(judged) => judged,
        None => choose::looks_text_heavy(&stream, &listing, &choice.frames).await?,
    };
    let (encoding, sizing) = plan.look(text_heavy);
    let (_, canvas) = sizing.apply(stream.size());
    programs
        .disk
        .ensure_space(choice.frames.len() as u64 * encoding.estimate_bytes(canvas))?;

    let mut made = Frames {
        text_heavy,
        encoding,
        left_out: choice.left_out,
        broke_off: listing.broke_off,
        ..Frames::default()
    };
    let times: Vec<Micros> = choice.frames.iter().map(|frame| frame.time).collect();
    let pictures = without_duplicates(stream.pictures(listing, &times, sizing), plan);
    write_images(pictures, &choice.frames, sizing, &order, &mut made).await?;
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

/// The frames of `stream` to keep, and a listing that covers them. With `fetch_all` the listing
/// reads the whole range, so that a retained download holds it.
async fn choose_frames(
    programs: &Programs,
    order: &FrameOrder<'_>,
    stream: &Stream,
    downloads: &Path,
    fetch_all: bool,
) -> Result<(Listing, Choice)> {
    let FrameOrder {
        source,
        plan,
        progress,
        ..
    } = *order;
    let whole = [plan.range.start().into()..plan.range.end().into()];
    if !choose::needs_scan(plan) {
        let asked = choose::asked_times(plan);
        let listing = match fetch_all {
            true => stream.packets(&whole).await?,
            false => stream.packets_around(asked.times.iter().copied()).await?,
        };
        let frames = choose::frames_at(&listing, plan, &asked.times);
        return Ok((
            listing,
            Choice {
                frames,
                left_out: asked.left_out,
                text_heavy: None,
            },
        ));
    }

    let chapters = &source.video.details.chapters;
    let scanning = |time: Micros| progress(CHOOSING * plan.range.share(time.millis()));
    if fetch_all
        || !programs
            .has_smaller_stream(source.id(), SCANNING_LINES, FULL_LINES)
            .await?
    {
        let listing = stream.packets(&whole).await?;
        let choice = choose::scan(stream, &listing, plan, chapters, &scanning).await?;
        return Ok((listing, choice));
    }

    let small = programs
        .picture_stream(source, SCANNING_LINES, downloads)
        .await?
        .stream;
    let small_listing = small.packets(&whole).await?;
    let mut choice = choose::scan(&small, &small_listing, plan, chapters, &scanning).await?;
    let listing = stream
        .packets_around(choice.frames.iter().map(|frame| frame.time))
        .await?;
    for frame in &mut choice.frames {
        frame.time = listing.packets.nearest(frame.time).unwrap_or(frame.time);
    }
    Ok((listing, choice))
}

/// Which of the sorted frames that were `asked` for a decoded picture stands for. In a damaged file
/// it can come a little after.
pub fn place_of(time: Micros, asked: &[Micros]) -> usize {
    asked
        .partition_point(|&frame| frame <= time)
        .saturating_sub(1)
}

struct Written {
    frame: Frame,
    /// For the contact sheet.
    tile: Option<Picture>,
    /// Among the chosen frames.
    place: usize,
}

async fn write_images(
    pictures: impl futures::Stream<Item = Result<(Micros, Picture)>>,
    chosen: &[Candidate],
    sizing: Sizing,
    order: &FrameOrder<'_>,
    made: &mut Frames,
) -> Result<()> {
    let times: Vec<Micros> = chosen.iter().map(|frame| frame.time).collect();
    let encoding = made.encoding;
    let sheets = order.plan.contact_sheets;
    let overlay = order.plan.timestamp_overlay;
    let mut count = 0;
    let write = |(time, picture): (Micros, Picture)| {
        let place = place_of(time, &times);
        let canvas = match sizing {
            Sizing::Exact { frame, .. } => frame,
            _ => picture.size(),
        };
        let id = frame_id(count);
        count += 1;
        let mut frame = Frame {
            file: Frame::file_of(&id, encoding),
            frame_id: id,
            // A frame that began before the range is on screen when the range starts.
            time_ms: time.millis().max(order.plan.range.start()),
            reason: chosen[place].rank,
            size: canvas,
            bytes: 0,
        };
        let folder = order.folder.clone();
        blocking(move || {
            let mut picture = picture.padded(canvas);
            let tile = sheets
                .map(|sheets| tile_of(&picture, &frame, sheets))
                .transpose()?;
            if overlay {
                picture.label(&frame.time_ms.stamp('.'));
            }
            let bytes = picture.encode(encoding)?;
            folder.write(&frame.file, &bytes)?;
            frame.bytes = bytes.len();
            Ok(Written { frame, tile, place })
        })
    };
    let mut written = pin!(pictures.map_ok(write).try_buffered(ENCODED_AT_ONCE));
    let mut tiles = Vec::new();
    while let Some(Written { frame, tile, place }) = written.try_next().await? {
        made.frames.push(frame);
        tiles.extend(tile);
        if let Some(sheets) = sheets.filter(|sheets| tiles.len() == sheets.frames_per_sheet) {
            write_sheet(std::mem::take(&mut tiles), sheets, order.folder, made).await?;
        }
        (order.progress)(CHOOSING + (1.0 - CHOOSING) * (place + 1) as f32 / times.len() as f32);
    }
    if let Some(sheets) = sheets.filter(|_| !tiles.is_empty()) {
        write_sheet(tiles, sheets, order.folder, made).await?;
    }
    Ok(())
}

fn tile_of(picture: &Picture, frame: &Frame, sheets: ContactSheets) -> Result<Picture> {
    let mut tile = picture.resized(picture.size().fitted(TILE, false))?;
    if sheets.labels {
        tile.label(&frame.label());
    }
    Ok(tile)
}

async fn write_sheet(
    tiles: Vec<Picture>,
    sheets: ContactSheets,
    folder: &StagedFolder,
    made: &mut Frames,
) -> Result<()> {
    let file = format!(
        "contact_sheets/sheet_{:03}.jpg",
        made.contact_sheets.len() + 1
    );
    made.contact_sheets.push(file.clone());
    let folder = folder.clone();
    blocking(move || {
        let sheet = Picture::sheet(&tiles, sheets.columns);
        folder.write(&file, &sheet.encode(SHEET_ENCODING)?)
    })
    .await
}

/// `auto` has dropped its duplicates already, and knows better which parts of the picture count.
fn without_duplicates(
    pictures: impl futures::Stream<Item = Result<(Micros, Picture)>>,
    plan: &Plan,
) -> impl futures::Stream<Item = Result<(Micros, Picture)>> {
    let rule = match plan.sampling {
        Sampling::Auto { .. } => Duplicates::Keep,
        _ => plan.duplicates,
    };
    let with_thumb = move |(time, picture): (Micros, Picture)| {
        blocking(move || {
            let thumb = (rule != Duplicates::Keep)
                .then(|| picture.thumb())
                .transpose()?;
            Ok((time, picture, thumb))
        })
    };
    let mut last_kept: Option<Thumb> = None;
    pictures
        .and_then(with_thumb)
        .try_filter_map(move |(time, picture, thumb)| {
            if let (Some(thumb), Some(last)) = (&thumb, &last_kept)
                && thumb.is_duplicate_of(last, rule)
            {
                return future::ok(None);
            }
            last_kept = thumb;
            future::ok(Some((time, picture)))
        })
}
