//! `transcribe_video`

use super::paging::PageRequest;
use super::read::{Selection, transcript_page};
use super::{JobReply, JobResult, TranscriptPage};
use crate::Caller;
use crate::jobs::{Job, Jobs, Outcome, Presentation, Spec, Transcription};
use crate::pipelines::transcription;
use crate::sources::{Sources, with_source};
use crate::speech::Speech;
use crate::transcripts::{TranscriptRef, Transcripts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Speakers, Task};
use video_mcp_core::{RangeArgs, Result, fail, text};
use video_mcp_speech::Options;

const MOST_HOTWORD_CHARS: usize = 1000;
/// As many as there are.
const MOST_FORMATS: usize = 7;

with_source! {
    pub struct TranscribeArgs {
        /// An installed model, such as auto, parakeet or small. Leave out for the resident one.
        pub model: Option<String>,
        /// The spoken language. Default: detected.
        pub language: Option<String>,
        /// One of get_video_info's audio_tracks. Default: the original, or the one in language.
        pub audio_track: Option<u32>,
        /// The files whose paths are returned. Default txt and srt. text is txt if that is listed,
        /// else the first.
        pub formats: Option<Vec<Format>>,
        /// Run again, although a result is stored.
        pub force: Option<bool>,
        /// translate gives English.
        pub task: Option<Task>,
        /// Adds words to the json format.
        pub word_timestamps: Option<bool>,
        /// Labels who speaks: true, or how many people do. Stored words are not transcribed again.
        pub speakers: Option<SpeakersArg>,
        /// Names and terms to expect, spelt as wanted.
        pub hotwords: Option<Hotwords>,
        pub range: Option<RangeArgs>,
        /// Page size, up to 45000.
        pub max_chars: Option<usize>,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a string or a list of strings")]
pub enum Hotwords {
    Text(String),
    List(Vec<String>),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "true, false or a whole number")]
pub enum SpeakersArg {
    Wanted(bool),
    Count(i64),
}

impl SpeakersArg {
    pub(super) fn parse(argument: Option<Self>) -> Result<Option<Speakers>> {
        match argument {
            None | Some(Self::Wanted(false)) => Ok(None),
            Some(Self::Wanted(true)) => Ok(Some(Speakers::ANY)),
            Some(Self::Count(count)) => Speakers::exactly(count).map(Some),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TranscribeResult {
    pub model: Option<String>,
    pub cached: bool,
    /// The path of each format that was asked for.
    pub files: BTreeMap<String, String>,
    #[serde(flatten)]
    pub transcript: TranscriptPage,
}

pub async fn transcribe_video(
    jobs: &Arc<Jobs>,
    sources: &Sources,
    speech: &Speech,
    transcripts: &Transcripts,
    args: TranscribeArgs,
    caller: &Caller,
) -> Result<JobReply> {
    let options = Options {
        range: args.range.unwrap_or_default().parse()?,
        hotwords: args
            .hotwords
            .as_ref()
            .map(Hotwords::line)
            .transpose()?
            .flatten(),
        audio_track: args.audio_track,
        word_timestamps: args.word_timestamps.unwrap_or(false),
        speakers: SpeakersArg::parse(args.speakers)?,
        ..speech.options(args.model.as_deref(), args.language.as_deref(), args.task)?
    };
    let presentation = Presentation {
        formats: args
            .formats
            .clone()
            .unwrap_or(Presentation::default().formats),
        max_chars: PageRequest::first(args.max_chars)?.max_chars,
    };
    if !(1..=MOST_FORMATS).contains(&presentation.formats.len()) {
        fail!(
            InvalidArgument,
            "formats must list some of txt, srt, vtt and json, or be left out."
        );
    }
    if presentation.formats.contains(&Format::Rttm) && options.speakers.is_none() {
        fail!(InvalidArgument, "The format rttm needs speakers.");
    }
    let source = sources
        .resolve(args.named()?, Some(options.range), caller)
        .await?;
    let spec = Box::new(Transcription {
        force: args.force.unwrap_or(false),
        presentation,
        ..Transcription::new(source, options)
    });
    let job = match transcription::stored(transcripts, &spec).await? {
        Some(stored) => {
            sources.remember(&spec.source).await?;
            let ending = Ok(Outcome::Transcribed(stored)).into();
            jobs.record_answered(Spec::Transcribe(spec), ending).await?
        }
        None => {
            spec.source.ensure_readable()?;
            let length = speech.check(&spec.source, &spec.options).await?;
            jobs.submit(Spec::Transcribe(spec), length, caller).await?
        }
    };
    JobReply::new(jobs, &job, result_of(transcripts, &job).await?)
}

/// `None` unless the job is a transcription that has succeeded.
pub(super) async fn result_of(transcripts: &Transcripts, job: &Job) -> Result<Option<JobResult>> {
    let (Spec::Transcribe(spec), Some(Ok(Outcome::Transcribed(done)))) = (&job.spec, job.result())
    else {
        return Ok(None);
    };
    // A forced run may have replaced it since.
    let current = transcripts
        .find(&done.meta.video_id, &done.meta.key)
        .await?;
    let meta = current.unwrap_or_else(|| done.meta.clone());
    let formats = &spec.presentation.formats;
    let mut files = BTreeMap::new();
    for &format in formats
        .iter()
        .filter(|format| Format::STORED.contains(format))
    {
        files.insert(
            format.to_string(),
            transcripts.path(&meta, format).display().to_string(),
        );
    }
    let shown = formats.first().filter(|_| !formats.contains(&Format::Txt));
    let selection = Selection::whole(shown.copied().unwrap_or(Format::Txt));
    let page = PageRequest {
        offset: 0,
        max_chars: spec.presentation.max_chars,
    };
    Ok(Some(JobResult::Transcribed(TranscribeResult {
        model: meta.model.clone(),
        cached: done.cached,
        files,
        transcript: transcript_page(transcripts, TranscriptRef::stored(meta), selection, page)
            .await?,
    })))
}

impl Hotwords {
    /// `None` if there are none.
    fn line(&self) -> Result<Option<String>> {
        let line = match self {
            Self::Text(words) => text::one_line(words),
            Self::List(words) => text::one_line(&words.join(", ")),
        };
        if line.chars().count() > MOST_HOTWORD_CHARS {
            fail!(
                InvalidArgument,
                "hotwords is longer than {MOST_HOTWORD_CHARS} characters. Keep the terms that \
                 matter most."
            );
        }
        Ok(Some(line).filter(|line| !line.is_empty()))
    }
}
