//! `read_transcript`, and the transcript pages that other operations return.

use super::paging::{PageRequest, call_with};
use super::{TextPage, Untrusted};
use crate::jobs::{Jobs, Spec, Work};
use crate::transcripts::{TranscriptRef, Transcripts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Meta, Origin};
use video_mcp_core::{Millis, Result, TimeRange, TranscriptId, VideoId, fail};

const MOST_IDS_NAMED: usize = 20;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadArgs {
    pub video_id: VideoId,
    /// Default txt. timed gives paragraphs that start with [h:mm:ss]: the cheapest form with times.
    /// words gives each word's start and end in ms, for a time range. rttm gives the speakers' turns.
    pub format: Option<Format>,
    /// The previous page's next_offset.
    pub offset: Option<usize>,
    /// Page size, up to 45000.
    pub max_chars: Option<usize>,
    pub start_ms: Option<Millis>,
    pub end_ms: Option<Millis>,
    /// Default: the video's newest whole transcript.
    pub transcript_id: Option<TranscriptId>,
}

impl ReadArgs {
    /// The first page of the video's default transcript.
    pub fn of(video_id: &VideoId) -> Self {
        Self {
            video_id: video_id.clone(),
            format: None,
            offset: None,
            max_chars: None,
            start_ms: None,
            end_ms: None,
            transcript_id: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReadReply {
    pub video_id: VideoId,
    #[serde(flatten)]
    pub transcript: TranscriptPage,
    pub untrusted: Untrusted,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptPage {
    pub transcript_id: TranscriptId,
    pub format: Format,
    pub source: Origin,
    pub language: Option<String>,
    pub translated: bool,
    /// The media broke off, or the captions cover little of it.
    pub partial: bool,
    /// Its job is still running.
    pub incomplete: bool,
    #[serde(flatten)]
    pub page: TextPage,
}

/// Which part of a transcript, in which form.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    format: Format,
    start: Option<Millis>,
    end: Option<Millis>,
}

impl Selection {
    pub fn whole(format: Format) -> Self {
        Self {
            format,
            start: None,
            end: None,
        }
    }
}

pub async fn read_transcript(
    jobs: &Jobs,
    transcripts: &Transcripts,
    args: ReadArgs,
) -> Result<ReadReply> {
    TimeRange::new(args.start_ms, args.end_ms)?;
    let page = PageRequest {
        offset: args.offset.unwrap_or(0),
        max_chars: args.max_chars,
    };
    let available = Available::look_up(jobs, transcripts, &args.video_id).await?;
    if args.transcript_id.is_none() && page.offset > 0 && available.stored.len() > 1 {
        fail!(
            InvalidArgument,
            "This video has several transcripts ({}), so a later page needs the transcript_id of \
             the first.",
            available.stored_ids()
        );
    }
    let chosen = available.choose(args.transcript_id.as_ref())?;
    let selection = Selection {
        format: args.format.unwrap_or_default(),
        start: args.start_ms,
        end: args.end_ms,
    };
    Ok(ReadReply {
        transcript: transcript_page(transcripts, chosen, selection, page).await?,
        video_id: args.video_id,
        untrusted: Untrusted::default(),
    })
}

/// A video's transcripts: those that are stored, and the work that is making more.
pub(super) struct Available {
    video_id: VideoId,
    pub stored: Vec<Meta>,
    works: Vec<Arc<Work>>,
}

impl Available {
    pub async fn look_up(jobs: &Jobs, transcripts: &Transcripts, id: &VideoId) -> Result<Self> {
        // Looked up first, so that one which is stored just now is in at least one of the two.
        let works = jobs.works_on(id);
        Ok(Self {
            video_id: id.clone(),
            stored: transcripts.of_video(id).await?,
            works,
        })
    }

    /// A stored transcript, or else the words so far of one that is being made.
    pub fn choose(&self, wanted: Option<&TranscriptId>) -> Result<TranscriptRef> {
        let matches = |id: &TranscriptId| wanted.is_none_or(|wanted| wanted == id);
        if let Some(meta) = self.stored.iter().find(|meta| matches(&meta.transcript_id)) {
            return Ok(TranscriptRef::stored(meta.clone()));
        }
        for work in &self.works {
            if let Spec::Transcribe(spec) = &work.spec
                && spec.keep
                && spec.options.speakers.is_none()
                && matches(&spec.transcript_id)
            {
                let so_far = work.words.lock().clone();
                let meta = spec.meta(so_far.language.clone(), false);
                return Ok(TranscriptRef {
                    meta,
                    unstored: Some(Arc::new(so_far)),
                });
            }
        }
        let id = &self.video_id;
        if self.stored.is_empty() {
            fail!(
                NotFound,
                "No transcript of {id} is stored. Call get_subtitles, or transcribe_video if it \
                 has no captions."
            );
        }
        let ids = self.stored_ids();
        fail!(
            NotFound,
            "{id} has no such transcript: it may have been replaced. It has {ids}."
        )
    }

    fn stored_ids(&self) -> String {
        let ids = self.stored.iter().map(|meta| meta.transcript_id.as_str());
        ids.take(MOST_IDS_NAMED).collect::<Vec<_>>().join(", ")
    }
}

pub(super) async fn transcript_page(
    transcripts: &Transcripts,
    transcript: TranscriptRef,
    selection: Selection,
    request: PageRequest,
) -> Result<TranscriptPage> {
    let Selection { format, start, end } = selection;
    let text = transcripts
        .text(&transcript, format, TimeRange::new(start, end)?)
        .await?;
    let incomplete = transcript.unstored.is_some();
    let meta = transcript.meta;
    let path = (!incomplete).then(|| transcripts.path(&meta, format));
    let read_on = |offset| {
        let arguments = ReadArgs {
            video_id: meta.video_id.clone(),
            transcript_id: Some(meta.transcript_id.clone()),
            format: Some(format),
            start_ms: start,
            end_ms: end,
            offset: Some(offset),
            max_chars: request.max_chars,
        };
        call_with("read_transcript", &arguments)
    };
    let mut page = request.cut(
        &text,
        transcripts.default_page_chars,
        path.as_deref(),
        read_on,
    )?;
    if incomplete && page.next_offset.is_none() {
        page.note = "Incomplete: the job is still running. Read on from total_chars later.".into();
    } else if meta.partial && meta.source != Origin::Whisper {
        page.note +=
            " These captions cover little of the video: transcribe_video gets all its words.";
    } else if text.is_empty() {
        page.note = "No speech was found here, so the transcript is empty.".into();
    }
    Ok(TranscriptPage {
        transcript_id: meta.transcript_id,
        format,
        source: meta.source,
        language: meta.language,
        translated: meta.translated,
        partial: meta.partial,
        incomplete,
        page,
    })
}
