//! `search_videos`

use super::paging::fitting;
use super::prepare::{SharedPreparation, shared_preparations};
use super::{Match, Untrusted, checked_count};
use crate::jobs::Jobs;
use crate::preparations::Preparations;
use crate::search::{Ranked, Search};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use video_mcp_core::search::{Kind, Query};
use video_mcp_core::{JobId, Millis, Result, VideoId, fail, youtube_url};
use video_mcp_store::index::Filter;

const DEFAULT_LIMIT: usize = 10;
const MOST: usize = 50;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchArgs {
    /// Plain words. Put an exact phrase in double quotes.
    pub query: String,
    /// Default: the whole library.
    pub video_id: Option<VideoId>,
    /// Default: all. speech includes captions.
    pub kinds: Option<Vec<Kind>>,
    /// Default 10, up to 50.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchReply {
    pub hits: Vec<Hit>,
    pub warnings: Vec<String>,
    pub note: String,
    pub untrusted: Untrusted,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    pub video_id: VideoId,
    pub title: String,
    pub start_ms: Millis,
    pub end_ms: Millis,
    pub kind: Kind,
    #[serde(rename = "match")]
    pub how: Match,
    pub text: String,
    pub link: String,
    pub nearest_frame: Option<NearestFrame>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NearestFrame {
    pub job_id: JobId,
    pub frame_id: String,
    pub time_ms: Millis,
}

/// `own_link` gives the link to a moment of a video that has no site of its own.
pub async fn search_videos(
    jobs: &Jobs,
    preparations: &Preparations,
    search: &Arc<Search>,
    own_link: fn(&VideoId, Millis) -> String,
    args: SearchArgs,
) -> Result<SearchReply> {
    let query = Query::parse(&args.query)?;
    let limit = checked_count("limit", args.limit.unwrap_or(DEFAULT_LIMIT), MOST)?;
    if args.query.trim().is_empty() {
        fail!(
            InvalidArgument,
            "query is empty. Give the words to look for."
        );
    }
    let mut filter = Filter {
        video: args.video_id,
        kinds: args.kinds.unwrap_or_default(),
    };
    if filter.kinds.contains(&Kind::Speech) {
        filter.kinds.push(Kind::Captions);
    }
    let text_is_pending = preparations.is_reading_screens();
    let ranked = search.find(query, filter, limit).await?;

    let mut prepared = HashMap::new();
    let mut hits = Vec::new();
    for Ranked { passage, how } in ranked.found {
        let id = passage.video_id;
        let shared = match prepared.entry(id.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(shared_preparations(jobs, preparations, &id).await?),
        };
        hits.push(Hit {
            link: youtube_url::link(&id, passage.start)
                .unwrap_or_else(|| own_link(&id, passage.start)),
            nearest_frame: nearest_frame(shared, passage.start),
            video_id: id,
            title: passage.title,
            start_ms: passage.start,
            end_ms: passage.span.1,
            kind: passage.kind,
            how,
            text: passage.text,
        });
    }
    let mut warnings: Vec<String> = ranked.warning.into_iter().collect();
    if text_is_pending {
        let warning = "Text on screen is still being read for a recent video. Search again \
                       shortly to include it.";
        warnings.push(warning.to_owned());
    }
    let note = if hits.is_empty() {
        "Nothing matches. Only stored videos are searched: add one with get_subtitles or \
         prepare_video."
    } else {
        "For context, call read_transcript with start_ms and end_ms. To see a hit, call \
         get_frames with video_id and timestamps_ms."
    };
    Ok(SearchReply {
        hits: fitting(hits),
        warnings,
        note: note.to_owned(),
        untrusted: Untrusted::default(),
    })
}

fn nearest_frame(preparations: &[SharedPreparation], time: Millis) -> Option<NearestFrame> {
    let frames = preparations
        .iter()
        .flat_map(|shared| shared.frames.iter().map(|frame| (&shared.job_id, frame)));
    let (job_id, frame) = frames.min_by_key(|(_, frame)| frame.time_ms.0.abs_diff(time.0))?;
    Some(NearestFrame {
        job_id: job_id.clone(),
        frame_id: frame.frame_id.clone(),
        time_ms: frame.time_ms,
    })
}
