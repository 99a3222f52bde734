//! `get_subtitles`

use super::read::Selection;
use crate::envelope::Paging;
use crate::source::with_source;
use crate::{Caller, Reply, Service};
use serde_json::json;
use std::sync::Arc;
use video_mcp_core::captions::{self, Kind};
use video_mcp_core::transcript::Format;
use video_mcp_core::{Code, Result, language};

with_source! {
    pub struct SubtitlesArgs {
        /// Such as en or pt-BR. Default: the spoken language.
        pub lang: Option<String>,
        /// Page size, up to 45000.
        pub max_chars: Option<usize>,
    }
}

impl Service {
    pub async fn get_subtitles(
        self: &Arc<Self>,
        args: SubtitlesArgs,
        caller: &Caller,
    ) -> Result<Reply> {
        let (wanted, paging) = (
            language::from_argument("lang", args.lang.as_deref())?,
            Paging::first(args.max_chars)?,
        );
        let mut source = self
            .within_wait(caller, self.resolve(args.named()?, caller))
            .await?;
        let track = self
            .within_wait(caller, async {
                Ok(self
                    .choose_track(&mut source, wanted.as_deref(), |_| true)
                    .await)
            })
            .await?;
        let reply =
            Reply::from(json!({"video_id": source.id(), "title": source.video.title})).untrusted();
        let Some(track) = track else {
            self.remember(&source).await?;
            let tracks = &source.video.details.tracks;
            return Ok(reply.with(json!({
                "available": false,
                "subtitles_manual": captions::languages(tracks, Kind::Manual),
                "subtitles_auto": captions::languages(tracks, Kind::Auto),
                "note": format!(
                    "There are no captions in {}. Pass one of the listed languages as lang, or call transcribe_video.",
                    wanted.as_deref().unwrap_or("the spoken language")
                ),
            })));
        };
        let (service, chosen) = (self.clone(), track.clone());
        // Its own task, so that a repeat finds the captions stored even if this call gave up.
        let fetch = self
            .tasks
            .spawn(self.stopping.clone().run_until_cancelled_owned(async move {
                service.captions(&source, &chosen, true).await
            }));
        let fetched = self
            .within_wait(caller, async {
                fetch
                    .await
                    .ok()
                    .flatten()
                    .ok_or_else(crate::jobs::cancelled)?
            })
            .await;
        let (obtained, cached) = fetched.map_err(|mut cause| {
            if matches!(
                cause.code,
                Code::CaptionsUnavailable | Code::RateLimited | Code::InvalidCaptions
            ) {
                cause.message +=
                    " No captions were stored. transcribe_video gets the words without them.";
            }
            cause
        })?;
        let translated = obtained.meta.translated;
        let page = self
            .transcript_page(obtained, Selection::whole(Format::Txt), paging)
            .await?;
        Ok(reply
            .with(json!({"available": true, "kind": track.kind, "translated": translated, "cached": cached}))
            .with(page.fields.into()))
    }
}
