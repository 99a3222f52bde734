//! `get_subtitles`

use super::paging::PageRequest;
use super::read::{Selection, transcript_page};
use super::{TranscriptPage, Untrusted};
use crate::Caller;
use crate::captions::Captions;
use crate::sources::{Sources, with_source};
use crate::transcripts::Transcripts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use video_mcp_core::captions::{self, Kind};
use video_mcp_core::transcript::Format;
use video_mcp_core::{Code, Error, Result, VideoId, language};

with_source! {
    pub struct SubtitlesArgs {
        /// Such as en or pt-BR. Default: the spoken language.
        pub lang: Option<String>,
        /// Page size, up to 45000.
        pub max_chars: Option<usize>,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SubtitlesReply {
    pub video_id: VideoId,
    pub title: String,
    pub untrusted: Untrusted,
    pub available: bool,
    #[serde(flatten)]
    pub subtitles: Subtitles,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Subtitles {
    Found {
        kind: Kind,
        cached: bool,
        #[serde(flatten)]
        transcript: TranscriptPage,
    },
    /// The languages that there are instead.
    Absent {
        subtitles_manual: Vec<String>,
        subtitles_auto: Vec<String>,
        note: String,
    },
}

pub async fn get_subtitles(
    captions: &Arc<Captions>,
    sources: &Sources,
    transcripts: &Transcripts,
    args: SubtitlesArgs,
    caller: &Caller,
) -> Result<SubtitlesReply> {
    let wanted = language::from_argument("lang", args.lang.as_deref())?;
    let page = PageRequest::first(args.max_chars)?;
    let mut source = sources.resolve(args.named()?, None, caller).await?;
    let choose = async {
        Ok(captions
            .candidates(&mut source, wanted.as_deref(), |_| true)
            .await)
    };
    let candidates = caller.within(sources.wait, choose).await?;
    let available = candidates.is_some();
    let subtitles = match candidates {
        Some(candidates) => {
            let stored = caller
                .within(sources.wait, captions.store(source.clone(), candidates))
                .await;
            let stored = stored.map_err(suggest_transcribing)?;
            let selection = Selection::whole(Format::Txt);
            Subtitles::Found {
                kind: stored.kind,
                cached: stored.cached,
                transcript: transcript_page(transcripts, stored.transcript, selection, page)
                    .await?,
            }
        }
        None => {
            sources.remember(&source).await?;
            let tracks = &source.video.details.tracks;
            let language = wanted.as_deref().unwrap_or("the spoken language");
            Subtitles::Absent {
                subtitles_manual: captions::languages(tracks, Kind::Manual),
                subtitles_auto: captions::languages(tracks, Kind::Auto),
                note: format!(
                    "There are no captions in {language}. Pass one of the listed languages as \
                     lang, or call transcribe_video."
                ),
            }
        }
    };
    Ok(SubtitlesReply {
        video_id: source.id().clone(),
        title: source.video.title.clone(),
        untrusted: Untrusted::default(),
        available,
        subtitles,
    })
}

fn suggest_transcribing(mut cause: Error) -> Error {
    if matches!(
        cause.code,
        Code::CaptionsUnavailable | Code::RateLimited | Code::InvalidCaptions
    ) {
        cause.message += " No captions were stored. transcribe_video gets the words without them.";
    }
    cause
}
