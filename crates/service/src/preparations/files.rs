//! What the files of a preparation hold. Users read them, and later releases must, so a new field
//! needs a default.

use super::Contents;
use super::folder::{Document, FRAMES};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use video_mcp_core::frames::{Content, Encoding, Profile, Rank, Size};
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::transcript::{Format, Origin, Transcript, paragraphs, render};
use video_mcp_core::video::Chapter;
use video_mcp_core::{Millis, Result, TimeRange, TranscriptId, VideoId};

/// Stored as `metadata.json`.
#[derive(Serialize, Deserialize)]
pub struct Metadata {
    /// Of the whole folder.
    #[serde(default = "first_version")]
    pub version: u32,
    pub video_id: VideoId,
    pub title: String,
    pub duration_sec: f64,
    pub range: TimeRange,
    pub optimization_profile: Profile,
    pub content_profile: Content,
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

impl Metadata {
    pub const VERSION: u32 = 1;
}

fn first_version() -> u32 {
    1
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TranscriptSource {
    None,
    Whisper,
    ManualCaptions,
    AutoCaptions,
}

impl From<Option<Origin>> for TranscriptSource {
    fn from(origin: Option<Origin>) -> Self {
        match origin {
            None => Self::None,
            Some(Origin::Whisper) => Self::Whisper,
            Some(Origin::ManualCaptions) => Self::ManualCaptions,
            Some(Origin::AutoCaptions) => Self::AutoCaptions,
        }
    }
}

impl std::fmt::Display for TranscriptSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Further forms of the timeline.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extras {
    pub context_markdown: bool,
    pub timeline_jsonl: bool,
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
    pub fn file_of(frame_id: &str, encoding: Encoding) -> String {
        format!("frames/{frame_id}.{}", encoding.extension())
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.frame_id, self.time_ms.clock())
    }
}

/// The chapters, frames and speech of `range`, in order. Screen text joins them later.
pub fn timeline_rows(
    range: TimeRange,
    chapters: &[Chapter],
    frames: &[Frame],
    speech: Vec<Row>,
) -> Vec<Row> {
    let mut rows = speech;
    let mut add = |kind, start, end, reference: &str, text: &str| {
        rows.push(row(range, kind, start..end, reference, text))
    };
    for Chapter {
        title,
        start_time,
        end_time,
    } in chapters
    {
        if range.overlaps(*start_time, *end_time) {
            add(Kind::Chapter, *start_time, *end_time, "", title);
        }
    }
    let ends = frames
        .iter()
        .skip(1)
        .map(|next| next.time_ms)
        .chain([range.end()]);
    for (frame, end) in frames.iter().zip(ends) {
        add(Kind::Frame, frame.time_ms, end, &frame.frame_id, "");
    }
    timeline::sort(&mut rows);
    rows
}

/// One for each segment, or else for about a minute of them.
pub fn speech_rows(range: TimeRange, transcript: &Transcript, by_segment: bool) -> Vec<Row> {
    let speech = match by_segment {
        true => &transcript.segments,
        false => &paragraphs(&transcript.segments, Millis(60_000)),
    };
    speech
        .iter()
        .map(|one| row(range, Kind::Speech, one.start..one.end, "", &one.labelled()))
        .collect()
}

fn row(range: TimeRange, kind: Kind, time: Range<Millis>, reference: &str, text: &str) -> Row {
    Row {
        start_ms: time.start.max(range.start()),
        end_ms: time.end.min(range.end()).max(time.start),
        kind,
        reference: reference.to_owned(),
        text: text.to_owned(),
    }
}

pub struct TextFile {
    pub name: &'static str,
    pub text: String,
}

/// Every file of a preparation but its images.
pub fn documents(contents: &Contents) -> Result<Vec<TextFile>> {
    let Contents {
        metadata,
        frames,
        transcript,
        timeline,
    } = contents;
    let mut files = timeline_files(metadata, frames.encoding, timeline)?;
    let mut add = |name, text| files.push(TextFile { name, text });
    add(
        Document::Metadata.file_name(),
        serde_json::to_string_pretty(metadata)?,
    );
    add(FRAMES, serde_json::to_string_pretty(frames)?);
    add(
        Document::Transcript.file_name(),
        render(transcript, Format::Vtt),
    );
    if transcript.has_words() && !transcript.hides_words {
        add("transcript.json", render(transcript, Format::Json));
    }
    Ok(files)
}

/// Each file that shows the timeline.
pub fn timeline_files(
    metadata: &Metadata,
    encoding: Encoding,
    rows: &[Row],
) -> Result<Vec<TextFile>> {
    let mut files = Vec::new();
    let mut add = |name, text| files.push(TextFile { name, text });
    add(Document::Timeline.file_name(), timeline::to_tsv(rows));
    if metadata.extras.timeline_jsonl {
        let lines = rows
            .iter()
            .map(|row| Ok(serde_json::to_string(row)? + "\n"));
        add("timeline.jsonl", lines.collect::<Result<String>>()?);
    }
    if metadata.extras.context_markdown {
        let link = |frame_id: &str| Frame::file_of(frame_id, encoding);
        add(
            "context.md",
            timeline::to_markdown(&metadata.title, rows, link),
        );
    }
    Ok(files)
}
