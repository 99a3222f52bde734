//! Ranks passages: those with every word first, then a fusion of the words' order and the
//! meaning's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::Result;
use video_mcp_core::search::{Kind, Query};
use video_mcp_store::index::{Filter, Found, Index, Vector};

/// Below this cosine a passage is seldom about the query.
const LEAST_COSINE: f32 = 0.3;
/// The constant of reciprocal rank fusion.
const FUSION_OFFSET: f32 = 20.0;
/// A passage that is near in meaning is stronger evidence than one with only some of the words.
const MEANING_WEIGHT: f32 = 1.5;
/// Passages overlap, and a video may have several transcripts, so more are ranked than are wanted.
const RANKED_FOR_EACH_HIT: usize = 4;

/// How a passage was found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    AllWords,
    SomeWords,
    Meaning,
}

pub struct Ranked {
    pub passage: Found,
    pub how: Match,
}

struct Candidate {
    passage_id: i64,
    how: Match,
    score: f32,
}

/// Blocks. `embed` gives the vector of a text, if it can.
pub fn best(
    index: &Index,
    embed: impl Fn(&str) -> Result<Option<Vector>>,
    query: &Query,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Ranked>> {
    let depth = RANKED_FOR_EACH_HIT * limit;
    let [all_words, some_words] = index.by_words(query, filter, depth)?;
    let wants_more = all_words.len() < depth && query.phrases.is_empty() && !query.words.is_empty();
    let near = match wants_more
        .then(|| embed(&query.whole))
        .transpose()?
        .flatten()
    {
        Some(vector) => index.by_meaning(&vector, LEAST_COSINE, filter, depth)?,
        None => Vec::new(),
    };
    let mut hits: Vec<Ranked> = Vec::new();
    for Candidate {
        passage_id, how, ..
    } in fuse(&all_words, &some_words, &near)
    {
        if hits.len() == limit {
            break;
        }
        if let Some(passage) = index.passage(passage_id, query)?
            && !hits
                .iter()
                .any(|earlier| is_same_moment(&earlier.passage, &passage))
        {
            hits.push(Ranked { passage, how });
        }
    }
    Ok(hits)
}

fn fuse(all_words: &[i64], some_words: &[i64], near: &[i64]) -> Vec<Candidate> {
    let mut fused: Vec<Candidate> = Vec::new();
    let rankings = [
        (Match::SomeWords, 1.0, some_words),
        (Match::Meaning, MEANING_WEIGHT, near),
    ];
    for (how, weight, ids) in rankings {
        let others = ids.iter().filter(|id| !all_words.contains(id));
        for (rank, &passage_id) in others.enumerate() {
            let score = weight / (FUSION_OFFSET + rank as f32);
            match fused.iter_mut().find(|seen| seen.passage_id == passage_id) {
                Some(seen) => seen.score += score,
                None => fused.push(Candidate {
                    passage_id,
                    how,
                    score,
                }),
            }
        }
    }
    fused.sort_by(|one, other| other.score.total_cmp(&one.score));
    let complete = |&passage_id| Candidate {
        passage_id,
        how: Match::AllWords,
        score: f32::MAX,
    };
    all_words.iter().map(complete).chain(fused).collect()
}

fn is_same_moment(earlier: &Found, later: &Found) -> bool {
    let is_spoken = |found: &Found| matches!(found.kind, Kind::Speech | Kind::Captions);
    earlier.video_id == later.video_id
        && is_spoken(earlier)
        && is_spoken(later)
        && (earlier.span.0..earlier.span.1).contains(&later.start)
}
