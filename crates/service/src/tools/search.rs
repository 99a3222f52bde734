//! `search_videos`

use crate::jobs::{Ending, Spec};
use crate::pipelines::outputs::{FRAMES, Frames, Published};
use crate::pipelines::prepare::NAME_PREFIX;
use crate::source::not_in_library;
use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use video_mcp_core::search::{Kind, Query};
use video_mcp_core::{JobId, Result, VideoId, fail, youtube_url};
use video_mcp_store::index::{Filter, Found};

/// Below this cosine a passage is seldom about the query.
const LEAST_COSINE: f32 = 0.3;
/// The constant of reciprocal rank fusion.
const FUSION: f32 = 20.0;

#[derive(Deserialize, JsonSchema)]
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

/// How a passage was found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Match {
    AllWords,
    SomeWords,
    Meaning,
}

impl Service {
    pub async fn search_videos(self: &Arc<Self>, args: SearchArgs, _: &Caller) -> Result<Reply> {
        let (query, limit) = (
            Query::parse(&args.query)?,
            super::count("limit", args.limit, 10, 50)?,
        );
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
        let mut warnings: Vec<&str> = self.index_warning().await.into_iter().collect();
        if self.readings.are_under_way() {
            warnings.push(
                "Text on screen is still being read for a recent video. Search again shortly to include it.",
            );
        }
        let hits = self
            .blocking(move |service| service.hits(&query, &filter, limit))
            .await?;
        let note = match hits.is_empty() {
            true => {
                "Nothing matches. Only stored videos are searched: add one with get_subtitles or prepare_video."
            }
            false => {
                "For context, call read_transcript with start_ms and end_ms. To see a hit, call get_frames with video_id and timestamps_ms."
            }
        };
        Ok(Reply::from(json!({"hits": hits, "warnings": warnings, "note": note})).untrusted())
    }

    fn hits(&self, query: &Query, filter: &Filter, limit: usize) -> Result<Vec<Value>> {
        if let Some(id) = &filter.video {
            self.store
                .library
                .video(id)?
                .ok_or_else(|| not_in_library(id))?;
        }
        let mut found: Vec<(Found, Match)> = Vec::new();
        // Passages overlap, and a video may have several transcripts, so more are ranked than are wanted.
        for (id, how) in self.ranking(query, filter, 4 * limit)? {
            let Some(passage) = self.store.index.passage(id, query)? else {
                continue;
            };
            if !found
                .iter()
                .any(|(earlier, _)| is_same_moment(earlier, &passage))
            {
                found.push((passage, how));
            }
            if found.len() == limit {
                break;
            }
        }
        let mut prepared = HashMap::new();
        let hit = |(passage, how): (Found, Match)| {
            let frames = prepared
                .entry(passage.video_id.clone())
                .or_insert_with(|| self.prepared_frames(&passage.video_id));
            let frames = frames.iter().flat_map(|(job_id, frames)| {
                frames.frames.iter().map(move |frame| (job_id, frame))
            });
            let nearest = frames.min_by_key(|(_, frame)| frame.time_ms.0.abs_diff(passage.start.0));
            json!({
                "video_id": passage.video_id,
                "title": passage.title,
                "start_ms": passage.start,
                "end_ms": passage.span.1,
                "kind": passage.kind,
                "match": how,
                "text": passage.text,
                "link": youtube_url::link(&passage.video_id, passage.start)
                    .unwrap_or_else(|| format!("/videos/{}?at={}#at", passage.video_id, passage.start.0)),
                "nearest_frame": nearest.map(|(job_id, frame)| json!({"job_id": job_id, "frame_id": frame.frame_id, "time_ms": frame.time_ms})),
            })
        };
        Ok(crate::envelope::fitting(found.into_iter().map(hit)))
    }

    /// Passages with every word come first. The rest are fused from the words' ranking and the meaning's.
    fn ranking(&self, query: &Query, filter: &Filter, limit: usize) -> Result<Vec<(i64, Match)>> {
        let index = &self.store.index;
        let [complete, partial] = index.by_words(query, filter, limit)?;
        let wants_more =
            complete.len() < limit && query.phrases.is_empty() && !query.words.is_empty();
        let vector = if wants_more {
            self.vector(&query.whole)?
        } else {
            None
        };
        let near = vector
            .map(|vector| index.by_meaning(&vector, LEAST_COSINE, filter, limit))
            .transpose()?
            .unwrap_or_default();
        let mut rest: Vec<(i64, Match, f32)> = Vec::new();
        for (how, ids) in [(Match::SomeWords, partial), (Match::Meaning, near)] {
            for (rank, id) in ids
                .into_iter()
                .filter(|id| !complete.contains(id))
                .enumerate()
            {
                // A passage with only some of the words is weaker evidence than a near one.
                let score = if how == Match::Meaning { 1.5 } else { 1.0 } / (FUSION + rank as f32);
                match rest.iter_mut().find(|(seen, ..)| *seen == id) {
                    Some((.., total)) => *total += score,
                    None => rest.push((id, how, score)),
                }
            }
        }
        rest.sort_by(|one, other| other.2.total_cmp(&one.2));
        Ok(complete
            .iter()
            .map(|&id| (id, Match::AllWords))
            .chain(rest.into_iter().map(|(id, how, _)| (id, how)))
            .collect())
    }

    /// The video's preparations that anyone may see, each with a job by which to ask for it. Blocks.
    pub(crate) fn prepared_frames(&self, id: &VideoId) -> Vec<(JobId, Frames)> {
        let shared = |(name, _): (String, _)| {
            let jobs = self
                .store
                .journal
                .of_work::<Spec, Ending>(name.starts_with(NAME_PREFIX).then_some(&name)?)
                .ok()?;
            let succeeded = |ending: &Ending| ending.result.is_ok();
            let job = jobs.into_iter().rfind(|job| {
                matches!(&job.spec, Spec::Prepare(spec) if spec.words.keep)
                    && job.ending.as_ref().is_some_and(succeeded)
            })?;
            Some((
                job.job_id,
                Published(self.store.shelf.peek(&name)?).json(FRAMES).ok()?,
            ))
        };
        self.store
            .shelf
            .of_video(id)
            .into_iter()
            .filter_map(shared)
            .collect()
    }
}

fn is_same_moment(earlier: &Found, later: &Found) -> bool {
    let is_spoken = |found: &Found| matches!(found.kind, Kind::Speech | Kind::Captions);
    earlier.video_id == later.video_id
        && is_spoken(earlier)
        && is_spoken(later)
        && (earlier.span.0..earlier.span.1).contains(&later.start)
}
