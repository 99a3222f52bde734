//! `transcribe_video`

use super::read::Selection;
use crate::captions::Obtained;
use crate::envelope::Paging;
use crate::jobs::{Outcome, Spec};
use crate::pipelines::speech::{Transcribed, Transcription};
use crate::source::with_source;
use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Task};
use video_mcp_core::{Millis, RangeArgs, Result, TimeRange, fail, language, text};
use video_mcp_speech::ModelName;
use video_mcp_speech::Options;

const MAX_HOTWORD_CHARS: usize = 1000;

with_source! {
    pub struct TranscribeArgs {
        /// An installed Whisper model. Leave out for the resident one.
        pub model: Option<String>,
        /// The spoken language. Default: detected.
        pub language: Option<String>,
        /// The files whose paths are returned. Default txt and srt. text is txt if that is listed, else the first.
        pub formats: Option<Vec<Format>>,
        /// Run again, although a result is stored.
        pub force: Option<bool>,
        /// translate gives English.
        pub task: Option<Task>,
        /// Adds words to the json format.
        pub word_timestamps: Option<bool>,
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

/// How one caller wants the result shown. It is not part of the work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Presentation {
    formats: Vec<Format>,
    max_chars: Option<usize>,
}

impl Default for Presentation {
    fn default() -> Self {
        Self {
            formats: vec![Format::Txt, Format::Srt],
            max_chars: None,
        }
    }
}

impl Service {
    /// Options for the whole of a recording, from a caller's words.
    pub(crate) fn speech_options(
        &self,
        model: Option<&str>,
        tag: Option<&str>,
        task: Option<Task>,
    ) -> Result<Options> {
        let resident = &self.settings.model;
        Ok(Options {
            model: model
                .filter(|name| *name != resident.to_string())
                .map_or(Ok(resident.clone()), ModelName::listed)?,
            task: task.unwrap_or_default(),
            language: language::from_argument("language", tag)?.map(|tag| language::primary(&tag)),
            range: TimeRange::ALL,
            hotwords: None,
            word_timestamps: false,
        })
    }

    pub async fn transcribe_video(
        self: &Arc<Self>,
        args: TranscribeArgs,
        caller: &Caller,
    ) -> Result<Reply> {
        let hotwords = text::one_line(&match &args.hotwords {
            Some(Hotwords::Text(words)) => words.clone(),
            Some(Hotwords::List(words)) => words.join(", "),
            None => String::new(),
        });
        if hotwords.chars().count() > MAX_HOTWORD_CHARS {
            fail!(
                InvalidArgument,
                "hotwords is longer than {MAX_HOTWORD_CHARS} characters. Keep the terms that matter most."
            );
        }
        let options = Options {
            range: args.range.unwrap_or_default().parse()?,
            hotwords: Some(hotwords).filter(|words| !words.is_empty()),
            word_timestamps: args.word_timestamps.unwrap_or(false),
            ..self.speech_options(args.model.as_deref(), args.language.as_deref(), args.task)?
        };
        let formats = args
            .formats
            .clone()
            .unwrap_or(Presentation::default().formats);
        if formats.is_empty() || formats.len() > 5 {
            fail!(
                InvalidArgument,
                "formats must list some of txt, srt, vtt and json, or be left out."
            );
        }
        let presentation = Presentation {
            formats,
            max_chars: Paging::first(args.max_chars)?.max_chars,
        };
        let source = self
            .within_wait(caller, self.resolve(args.named()?, caller))
            .await?;
        let spec = Transcription {
            force: args.force.unwrap_or(false),
            presentation,
            ..Transcription::new(source, options)
        };
        let (ending, length) = match self.stored_transcription(&spec).await? {
            Some(stored) => {
                self.remember(&spec.source).await?;
                (Some(Ok(Outcome::Transcribed(stored)).into()), Millis::ZERO)
            }
            None => {
                self.require_media(&spec.source)?;
                (None, self.check_transcription(&spec).await?)
            }
        };
        let job = self
            .submit_and_wait(Spec::Transcribe(spec.into()), ending, length, caller)
            .await?;
        self.describe_job(job).await
    }

    pub(crate) async fn describe_transcribed(
        self: &Arc<Self>,
        spec: &Transcription,
        done: &Transcribed,
    ) -> Result<Reply> {
        let (id, key) = (done.meta.video_id.clone(), done.meta.key.clone());
        // A forced run may have replaced it since.
        let meta = self
            .blocking(move |service| service.store.library.find(&id, &key))
            .await?
            .unwrap_or(done.meta.clone());
        let Presentation { formats, max_chars } = &spec.presentation;
        let path = |format: &Format| {
            (
                format.to_string(),
                self.store
                    .library
                    .path(&meta, *format)
                    .display()
                    .to_string()
                    .into(),
            )
        };
        let files: Map<_, _> = formats
            .iter()
            .filter(|format| Format::STORED.contains(format))
            .map(path)
            .collect();
        let reply =
            Reply::from(json!({"model": meta.model, "cached": done.cached, "files": files}));
        let format = if formats.contains(&Format::Txt) {
            Format::Txt
        } else {
            formats[0]
        };
        let paging = Paging {
            offset: 0,
            max_chars: *max_chars,
        };
        Ok(reply.with(
            self.transcript_page(
                Obtained {
                    meta,
                    unstored: None,
                },
                Selection::whole(format),
                paging,
            )
            .await?
            .fields
            .into(),
        ))
    }
}
