//! What a job is asked to do, and how it ends.

use crate::preparations::Extras;
use crate::sources::Source;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::frames::Plan;
use video_mcp_core::transcript::{Format, Meta, Origin, Task};
use video_mcp_core::{Error, Result, TimeRange, TranscriptId, VideoId};
use video_mcp_speech::Options;
use video_mcp_store::now_ms;

#[derive(Clone)]
pub enum Spec {
    Transcribe(Box<Transcription>),
    Prepare(Box<Preparation>),
    Playlist(Ingestion),
    Clip(Clipping),
}

impl Spec {
    /// The video that the job is about. A playlist has none.
    pub fn source(&self) -> Option<&Source> {
        match self {
            Self::Transcribe(spec) => Some(&spec.source),
            Self::Prepare(spec) => Some(&spec.source),
            Self::Clip(spec) => Some(&spec.source),
            Self::Playlist(_) => None,
        }
    }

    pub fn source_mut(&mut self) -> Option<&mut Source> {
        match self {
            Self::Transcribe(spec) => Some(&mut spec.source),
            Self::Prepare(spec) => Some(&mut spec.source),
            Self::Clip(spec) => Some(&mut spec.source),
            Self::Playlist(_) => None,
        }
    }

    pub fn video_id(&self) -> Option<&VideoId> {
        self.source().map(Source::id)
    }
}

#[derive(Clone)]
pub struct Transcription {
    pub source: Source,
    pub options: Options,
    /// Chosen ahead, so that the words can be read under it while the job runs.
    pub transcript_id: TranscriptId,
    pub force: bool,
    /// Whether the transcript goes into the library.
    pub keep: bool,
    pub presentation: Presentation,
}

impl Transcription {
    /// One that is kept, and that a stored transcript may answer.
    pub fn new(source: Source, mut options: Options) -> Self {
        options.range = options.range.open_past(source.video.duration);
        Self {
            source,
            options,
            transcript_id: TranscriptId::random(),
            force: false,
            keep: true,
            presentation: Presentation::default(),
        }
    }

    /// What the library will say of the transcript.
    pub fn meta(&self, language: Option<String>, partial: bool) -> Meta {
        Meta {
            transcript_id: self.transcript_id.clone(),
            video_id: self.source.id().clone(),
            key: self.transcript_key(),
            source: Origin::Whisper,
            model: Some(self.options.model.to_string()),
            language: self.options.language_of_text(language),
            translated: self.options.task == Task::Translate,
            range: Some(self.options.range).filter(|range| *range != TimeRange::ALL),
            partial,
            created_at_ms: now_ms(),
            made_from: None,
            edited: false,
            speakers: None,
        }
    }

    /// The transcription whose words this one adds speakers to.
    pub fn without_speakers(&self) -> Self {
        let mut spec = self.clone();
        spec.options.speakers = None;
        spec
    }
}

/// How one caller wants a transcript shown. It is no part of the work.
#[derive(Clone)]
pub struct Presentation {
    pub formats: Vec<Format>,
    pub max_chars: Option<usize>,
}

impl Default for Presentation {
    fn default() -> Self {
        Self {
            formats: vec![Format::Txt, Format::Srt],
            max_chars: None,
        }
    }
}

#[derive(Clone)]
pub struct Preparation {
    pub source: Source,
    pub plan: Plan,
    pub words: WordsWanted,
    pub segment_timestamps: bool,
    pub extras: Extras,
    pub retain_source: bool,
    /// The hashes of the caption files beside the video, so that an edit makes a new preparation.
    pub sidecars: Vec<String>,
}

#[derive(Clone)]
pub struct Clipping {
    pub source: Source,
    pub range: TimeRange,
    pub has_picture: bool,
    /// The end of its link. It is chosen ahead, so that each request has its own.
    pub name: String,
}

/// A playlist or a channel to take in.
#[derive(Clone)]
pub struct Ingestion {
    pub url: String,
    pub max_videos: usize,
    pub words: WordsWanted,
}

/// Where a video's words may come from.
#[derive(Clone)]
pub struct WordsWanted {
    pub policy: Policy,
    pub options: Options,
    /// Whether what is obtained goes into the library.
    pub keep: bool,
    /// Nobody is waiting: speech takes only spare room, and a rate limit is waited out.
    pub background: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    #[default]
    CreatorCaptionsThenWhisper,
    AnyCaptionsThenWhisper,
    CaptionsOnly,
    WhisperOnly,
    None,
}

impl Policy {
    pub(crate) fn allows_whisper(self) -> bool {
        !matches!(self, Self::CaptionsOnly | Self::None)
    }
}

/// How a piece of work ended.
#[derive(Clone)]
pub struct Ending {
    pub result: Result<Outcome>,
    pub warnings: Vec<String>,
}

impl From<Result<Outcome>> for Ending {
    fn from(result: Result<Outcome>) -> Self {
        Self {
            result,
            warnings: Vec::new(),
        }
    }
}

#[derive(Clone)]
pub enum Outcome {
    Transcribed(Transcribed),
    Prepared(Prepared),
    Ingested(Ingested),
    Clipped,
}

#[derive(Clone)]
pub struct Transcribed {
    pub meta: Meta,
    pub cached: bool,
}

#[derive(Clone, Copy)]
pub struct Prepared {
    pub partial: bool,
    pub cached: bool,
}

#[derive(Clone)]
pub struct Ingested {
    pub title: String,
    pub videos: Vec<VideoOutcome>,
}

/// What became of one video of a playlist.
#[derive(Clone)]
pub struct VideoOutcome {
    pub video_id: VideoId,
    pub title: String,
    pub status: VideoStatus,
    pub source: Option<Origin>,
    pub error: Option<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VideoStatus {
    Added,
    AlreadyStored,
    NoTranscript,
    Failed,
    // Not tried, because YouTube stopped answering.
    Skipped,
}
