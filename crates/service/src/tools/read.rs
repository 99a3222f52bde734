//! `read_transcript`, and the transcript pages that other tools return.

use crate::captions::Obtained;
use crate::envelope::Paging;
use crate::jobs::Spec;
use crate::{Caller, Reply, Service};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::collections::VecDeque;
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Meta, Transcript, render};
use video_mcp_core::{Millis, Result, TimeRange, TranscriptId, VideoId, fail};

const PARSED_KEPT: usize = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadArgs {
    pub video_id: VideoId,
    /// Default txt. timed gives paragraphs that start with [h:mm:ss]: the cheapest form with times.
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

#[derive(Clone, Copy)]
pub struct Selection {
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

/// The latest transcripts that had to be parsed, since a reader asks for page after page.
#[derive(Default)]
pub struct TranscriptCache(Mutex<VecDeque<(Meta, Arc<Transcript>)>>);

impl TranscriptCache {
    pub fn forget(&self, id: &VideoId) {
        self.0.lock().retain(|(meta, _)| meta.video_id != *id);
    }
}

impl Service {
    pub async fn read_transcript(self: &Arc<Self>, args: ReadArgs, _: &Caller) -> Result<Reply> {
        TimeRange::new(args.start_ms, args.end_ms)?;
        let paging = Paging {
            offset: args.offset.unwrap_or(0),
            max_chars: args.max_chars,
        };
        let obtained = self
            .choose_transcript(
                &args.video_id,
                args.transcript_id.as_ref(),
                paging.offset > 0,
            )
            .await?;
        let selection = Selection {
            format: args.format.unwrap_or_default(),
            start: args.start_ms,
            end: args.end_ms,
        };
        self.transcript_page(obtained, selection, paging).await
    }

    /// A stored transcript, or else the words so far of one that is being made.
    pub(crate) async fn choose_transcript(
        self: &Arc<Self>,
        id: &VideoId,
        wanted: Option<&TranscriptId>,
        later_page: bool,
    ) -> Result<Obtained> {
        // Looked up first, so that one which is stored just now is in at least one of the two.
        let works = self.jobs.works_on(id);
        let video = id.clone();
        let stored = self
            .blocking(move |service| service.store.library.transcripts(&video))
            .await?;
        let ids = || {
            stored
                .iter()
                .take(20)
                .map(|meta| meta.transcript_id.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        if wanted.is_none() && later_page && stored.len() > 1 {
            fail!(
                InvalidArgument,
                "This video has several transcripts ({}), so a later page needs the transcript_id of the first.",
                ids()
            );
        }
        let matches = |candidate: &TranscriptId| wanted.is_none_or(|wanted| wanted == candidate);
        if let Some(meta) = stored.iter().find(|meta| matches(&meta.transcript_id)) {
            return Ok(Obtained {
                meta: meta.clone(),
                unstored: None,
            });
        }
        for work in works {
            if let Spec::Transcribe(spec) = &work.spec
                && spec.keep
                && matches(&spec.transcript_id)
            {
                let so_far = work.live.lock().clone();
                return Ok(Obtained {
                    meta: spec.meta(so_far.language.clone(), false),
                    unstored: Some(Arc::new(so_far)),
                });
            }
        }
        if stored.is_empty() {
            fail!(
                NotFound,
                "No transcript of {id} is stored. Call get_subtitles, or transcribe_video if it has no captions."
            );
        }
        fail!(
            NotFound,
            "{id} has no such transcript: it may have been replaced. It has {}.",
            ids()
        )
    }

    pub(crate) async fn transcript_page(
        self: &Arc<Self>,
        obtained: Obtained,
        selection: Selection,
        paging: Paging,
    ) -> Result<Reply> {
        self.blocking(move |service| {
            let (Obtained { meta, unstored }, Selection { format, start, end }) = (obtained, selection);
            let (range, incomplete) = (TimeRange::new(start, end)?, unstored.is_some());
            let text = match unstored {
                Some(so_far) => render(&so_far.during(range), format),
                None if range != TimeRange::ALL => render(&service.parsed(&meta)?.during(range), format),
                None if format == Format::Timed => render(&*service.parsed(&meta)?, format),
                None => service.store.library.text(&meta, format)?,
            };
            let identity = json!({"video_id": meta.video_id, "transcript_id": meta.transcript_id, "format": format});
            let next = Reply::from(identity.clone()).with(json!({"start_ms": start, "end_ms": end})).fields.into();
            let path = (!incomplete).then(|| service.store.library.path(&meta, format));
            let page = service.envelope(&text, paging, path.as_deref(), ("read_transcript", next))?;
            let at_end = page.fields["next_offset"].is_null();
            let about = json!({"source": meta.source, "language": meta.language, "partial": meta.partial, "incomplete": incomplete});
            let reply = Reply::from(identity).with(about).with(page.fields.into());
            Ok(match at_end {
                true if incomplete => reply.with(json!({"note": "Incomplete: the job is still running. Read on from total_chars later."})),
                true if text.is_empty() => reply.with(json!({"note": "No speech was found here, so the transcript is empty."})),
                _ => reply,
            })
        })
        .await
    }

    /// Blocks.
    pub(crate) fn parsed(&self, meta: &Meta) -> Result<Arc<Transcript>> {
        if let Some((_, transcript)) = self
            .parsed
            .0
            .lock()
            .iter()
            .find(|(cached, _)| cached == meta)
        {
            return Ok(transcript.clone());
        }
        let transcript = Arc::new(self.store.library.transcript(meta)?);
        let mut cache = self.parsed.0.lock();
        cache.push_front((meta.clone(), transcript.clone()));
        cache.truncate(PARSED_KEPT);
        Ok(transcript)
    }
}
