//! A preparation's folder: what its files hold, how they are written, and how they are read back.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use video_mcp_core::frames::{Encoding, Rank, Size};
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::transcript::{Format, Origin, Transcript, paragraphs, render};
use video_mcp_core::video::Video;
use video_mcp_core::{Millis, Result, TimeRange, TranscriptId, VideoId, error};
use video_mcp_store::shelf::Held;

pub const METADATA: &str = "metadata.json";
pub const TIMELINE: &str = "timeline.tsv";
pub const TRANSCRIPT: &str = "transcript.vtt";
pub const FRAMES: &str = "frames.json";
/// Appears when the frames have been read.
pub const SCREEN_TEXT: &str = "screen_text.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Frame {
    pub frame_id: String,
    pub time_ms: Millis,
    pub reason: Rank,
    #[serde(flatten)]
    pub size: Size,
    pub bytes: usize,
    /// Relative to the folder.
    pub file: String,
}

impl Frame {
    pub fn label(&self) -> String {
        format!("{} {}", self.frame_id, self.time_ms.clock())
    }
}

/// Stored as `frames.json`.
#[derive(Default, Serialize, Deserialize)]
pub struct Frames {
    pub encoding: Encoding,
    pub text_heavy: bool,
    /// Frames that were worth keeping, and that the budget had no room for.
    pub left_out: usize,
    pub broke_off: bool,
    pub contact_sheets: Vec<String>,
    pub frames: Vec<Frame>,
}

/// Stored as `metadata.json`.
#[derive(Serialize, Deserialize)]
pub struct Metadata {
    pub video_id: VideoId,
    pub title: String,
    pub duration_sec: f64,
    pub range: TimeRange,
    pub optimization_profile: video_mcp_core::frames::Profile,
    pub content_profile: video_mcp_core::frames::Content,
    pub frame_count: usize,
    pub frames_left_out: usize,
    pub contact_sheet_count: usize,
    pub transcript_source: TranscriptSource,
    pub transcript_id: Option<TranscriptId>,
    pub language: Option<String>,
    pub ephemeral: bool,
    /// The transcript failed, or the media broke off. The same request will try again.
    pub partial: bool,
    pub warnings: Vec<String>,
    pub extras: Extras,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TranscriptSource {
    None,
    #[serde(untagged)]
    From(Origin),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extras {
    pub context_markdown: bool,
    pub timeline_jsonl: bool,
}

pub fn rows(
    video: &Video,
    range: TimeRange,
    frames: &[Frame],
    transcript: &Transcript,
    segment_timestamps: bool,
) -> Vec<Row> {
    let row = |kind, start: Millis, end: Millis, reference: &str, text: &str| Row {
        start_ms: start.max(range.start()),
        end_ms: end.min(range.end()).max(start),
        kind,
        reference: reference.to_owned(),
        text: text.to_owned(),
    };
    let chapters = video
        .details
        .chapters
        .iter()
        .filter(|chapter| range.overlaps(chapter.start_time, chapter.end_time));
    let mut rows: Vec<Row> = chapters
        .map(|chapter| {
            row(
                Kind::Chapter,
                chapter.start_time,
                chapter.end_time,
                "",
                &chapter.title,
            )
        })
        .collect();
    let ends = frames
        .iter()
        .skip(1)
        .map(|next| next.time_ms)
        .chain([range.end()]);
    rows.extend(
        frames
            .iter()
            .zip(ends)
            .map(|(frame, end)| row(Kind::Frame, frame.time_ms, end, &frame.frame_id, "")),
    );
    let speech = if segment_timestamps {
        transcript.segments.clone()
    } else {
        paragraphs(&transcript.segments, Millis(60_000))
    };
    rows.extend(
        speech
            .iter()
            .map(|segment| row(Kind::Speech, segment.start, segment.end, "", &segment.text)),
    );
    timeline::sort(&mut rows);
    rows
}

/// The name and content of each file that shows the timeline.
pub fn timeline_files(
    metadata: &Metadata,
    encoding: Encoding,
    rows: &[Row],
) -> Result<Vec<(&'static str, String)>> {
    let mut files = vec![(TIMELINE, timeline::to_tsv(rows))];
    if metadata.extras.timeline_jsonl {
        files.push((
            "timeline.jsonl",
            rows.iter()
                .map(|row| Ok(serde_json::to_string(row)? + "\n"))
                .collect::<Result<_>>()?,
        ));
    }
    if metadata.extras.context_markdown {
        files.push((
            "context.md",
            timeline::to_markdown(&metadata.title, rows, |id| {
                format!("frames/{id}.{}", encoding.extension())
            }),
        ));
    }
    Ok(files)
}

pub fn write_all(
    folder: &Path,
    metadata: &Metadata,
    frames: &Frames,
    transcript: &Transcript,
    rows: &[Row],
) -> Result<()> {
    let mut files = timeline_files(metadata, frames.encoding, rows)?;
    files.push((METADATA, serde_json::to_string_pretty(metadata)?));
    files.push((FRAMES, serde_json::to_string_pretty(frames)?));
    files.push((TRANSCRIPT, render(transcript, Format::Vtt)));
    if transcript
        .segments
        .iter()
        .any(|segment| !segment.words.is_empty())
    {
        files.push(("transcript.json", render(transcript, Format::Json)));
    }
    files
        .iter()
        .try_for_each(|(name, text)| write(folder, name, text.as_bytes()))
}

/// Not on another thread, where it could outlive a cancelled job and bring its folder back.
pub fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name);
    tokio::task::block_in_place(|| {
        Ok(std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(&path, bytes))?)
    })
}

/// A published preparation, which stays while this exists. Its methods block.
#[derive(Clone)]
pub struct Published(pub Held);

impl Published {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.folder.join(name)
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        std::fs::read(self.path(name)).map_err(|_| expired())
    }

    pub fn text(&self, name: &str) -> Result<String> {
        std::fs::read_to_string(self.path(name)).map_err(|_| expired())
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.bytes(name)?).map_err(|_| expired())
    }
}

pub fn expired() -> video_mcp_core::Error {
    error!(
        NotFound,
        "This job's frames have expired or been deleted. Call prepare_video again."
    )
}
