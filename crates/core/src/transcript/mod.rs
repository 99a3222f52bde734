//! Timed words, wherever they came from.

pub mod breaks;
mod cues;
pub mod edit;
mod lineage;
mod render;
mod speakers;

pub use lineage::Lineage;
pub use render::{Format, paragraphs, render, render_named};
pub use speakers::{Speakers, Turn};

use crate::{Millis, TimeRange, TranscriptId, VideoId, captions::Kind, time::as_seconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::{Not, Range};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    #[serde(with = "as_seconds")]
    pub start: Millis,
    #[serde(with = "as_seconds")]
    pub end: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// One line.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<Word>,
    /// The model did badly here, so the words may be wrong.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub doubtful: bool,
    /// Known while Whisper runs, and never stored.
    #[serde(skip)]
    pub decoding: Option<Box<Decoding>>,
}

/// A segment's tokens, and the scores of the window that they came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Decoding {
    pub tokens: Vec<usize>,
    pub avg_logprob: f32,
    pub compression_ratio: f32,
    pub no_speech_prob: f32,
}

impl Segment {
    pub fn new(start: Millis, end: Millis, text: impl Into<String>) -> Self {
        Self {
            start,
            end,
            speaker: None,
            text: text.into(),
            words: Vec::new(),
            doubtful: false,
            decoding: None,
        }
    }

    /// Another stretch of the same speaker's words.
    pub fn with_text(&self, start: Millis, end: Millis, text: impl Into<String>) -> Self {
        Self {
            speaker: self.speaker.clone(),
            doubtful: self.doubtful,
            ..Self::new(start, end, text)
        }
    }

    /// The text, after the speaker's name if that is known.
    pub fn labelled(&self) -> String {
        match &self.speaker {
            Some(name) => format!("{name}: {}", self.text),
            None => self.text.clone(),
        }
    }

    /// Where each timed word lies in the text. `None` unless all are there.
    pub fn word_bytes(&self) -> Option<Vec<Range<usize>>> {
        let mut end = 0;
        let place = |word: &Word| {
            let start = end + self.text[end..].find(&word.word)?;
            end = start + word.word.len();
            Some(start..end)
        };
        self.words.iter().map(place).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Word {
    #[serde(with = "as_seconds")]
    pub start: Millis,
    #[serde(with = "as_seconds")]
    pub end: Millis,
    pub word: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    pub language: Option<String>,
    /// In order of their start.
    pub segments: Vec<Segment>,
    /// Who speaks when, if that was found in the sound. In order of their start.
    #[serde(skip)]
    pub turns: Vec<Turn>,
    /// The json format leaves the words' times out, since nobody asked for them.
    #[serde(skip)]
    pub hides_words: bool,
}

impl Transcript {
    pub fn new(language: Option<String>, segments: Vec<Segment>) -> Self {
        Self {
            language,
            segments,
            ..Self::default()
        }
    }

    pub fn has_words(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| !segment.words.is_empty())
    }

    pub fn has_speakers(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.speaker.is_some())
    }

    /// The segments that overlap `range`.
    pub fn during(&self, range: TimeRange) -> Self {
        let inside = self
            .segments
            .iter()
            .filter(|segment| range.overlaps(segment.start, segment.end));
        let turns = self
            .turns
            .iter()
            .filter(|turn| range.overlaps(turn.start, turn.end));
        Self {
            language: self.language.clone(),
            segments: inside.cloned().collect(),
            turns: turns.cloned().collect(),
            hides_words: self.hides_words,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    #[default]
    Transcribe,
    Translate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Whisper,
    ManualCaptions,
    AutoCaptions,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl From<Kind> for Origin {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Manual => Self::ManualCaptions,
            Kind::Auto => Self::AutoCaptions,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Meta {
    pub transcript_id: TranscriptId,
    pub video_id: VideoId,
    /// A digest of everything that changes the words. A video has one transcript per key.
    pub key: String,
    pub source: Origin,
    pub model: Option<String>,
    pub language: Option<String>,
    pub translated: bool,
    pub range: Option<TimeRange>,
    /// The media broke off. Such a transcript never answers a repeat request.
    pub partial: bool,
    /// Unix milliseconds.
    pub created_at_ms: i64,
    /// The transcript that this one corrects, or adds speakers to.
    pub made_from: Option<TranscriptId>,
    /// It is a caller's correction of that one.
    pub edited: bool,
    /// What was asked for when its speakers were found.
    pub speakers: Option<Speakers>,
}

impl Meta {
    /// Orders a video's transcripts so that the greatest is its default.
    pub fn precedence(&self) -> (bool, i64) {
        (self.is_whole_original(), self.created_at_ms)
    }

    /// Whether it covers the whole video, in the language that is spoken.
    pub fn is_whole_original(&self) -> bool {
        self.range.is_none() && !self.partial && !self.translated
    }
}
