//! Search by words, with FTS5.

use super::Index;
use crate::database::rows;
use rusqlite::Connection;
use video_mcp_core::search::{Kind, Query, SEPARATOR, separated};
use video_mcp_core::{Millis, Result, VideoId, digest, text};

/// Ranking costs time for each match, so only this many of the newest matches are ranked.
const MOST_RANKED: i64 = 6000;
const MARK: char = '\u{1}';

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub video: Option<VideoId>,
    /// Empty means all.
    pub kinds: Vec<Kind>,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub video_id: VideoId,
    pub title: String,
    pub kind: Kind,
    /// The start of the line that matches best.
    pub start: Millis,
    /// The whole passage's first and last moment.
    pub span: (Millis, Millis),
    pub text: String,
}

impl Index {
    /// Passage ids, best first, in two lists: those with every word, and those with only some.
    pub fn by_words(&self, query: &Query, filter: &Filter, limit: usize) -> Result<[Vec<i64>; 2]> {
        let (phrases, words) = (quoted(&query.phrases), quoted(&query.words));
        if phrases.is_empty() && words.is_empty() {
            return Ok(Default::default());
        }
        self.read(|db| {
            let mut complete = Vec::new();
            // The words in the order given rank above the same words apart.
            if query.whole.contains(|c| c == ' ' || text::is_unspaced(c)) && !words.is_empty() {
                complete = ranked(db, &quoted([&query.whole])[0], filter, limit)?;
            }
            if complete.len() < limit {
                let all = ranked(
                    db,
                    &[&phrases[..], &words].concat().join(" AND "),
                    filter,
                    limit,
                )?;
                complete.extend(unseen(all, &complete));
            }
            if complete.len() >= limit || phrases.len() + words.len() < 2 || words.is_empty() {
                return Ok([complete, Vec::new()]);
            }
            // A very common word would bury the matches of the rare ones, and adds little to their rank.
            let mut rare = Vec::new();
            for word in &words {
                rare.extend(
                    oldest_ranked(db, &scoped(word, filter))?
                        .is_none()
                        .then(|| word.clone()),
                );
            }
            let any = [&phrases[..], if rare.is_empty() { &words } else { &rare }]
                .concat()
                .join(" OR ");
            let some = ranked(
                db,
                &[phrases.clone(), vec![format!("({any})")]]
                    .concat()
                    .join(" AND "),
                filter,
                limit,
            )?;
            let some = unseen(some, &complete);
            Ok([complete, some])
        })
    }

    /// `None` if the passage has been deleted.
    pub fn passage(&self, id: i64, query: &Query) -> Result<Option<Found>> {
        let select = "SELECT video_id, title, kind, starts_ms, end_ms, body FROM passages JOIN videos USING (video_id) WHERE id = ?";
        let mark =
            "SELECT highlight(words, 0, char(1), '') FROM words WHERE words MATCH ? AND rowid = ?";
        self.read(|db| {
            let found: Option<(String, String, u8, String, i64, String)> =
                rows(db, select, [id], |row| row.try_into())?.pop();
            let Some((video_id, title, kind, starts, end, body)) = found else {
                return Ok(None);
            };
            let mut marked = None;
            for terms in [
                quoted([&query.whole]),
                quoted(&query.phrases),
                quoted(&query.words),
            ] {
                if marked.is_none() && !terms.is_empty() {
                    marked = rows(
                        db,
                        mark,
                        (format!("body: ({})", terms.join(" OR ")), id),
                        |row| row.get::<_, String>(0),
                    )?
                    .pop();
                }
            }
            let starts: Vec<Millis> = serde_json::from_str(&starts)?;
            let marks = marked
                .iter()
                .flat_map(|body| body.lines())
                .map(|line| line.matches(MARK).count());
            let best = marks
                .zip(&starts)
                .min_by_key(|&(marks, _)| std::cmp::Reverse(marks))
                .map_or(starts[0], |(_, &start)| start);
            Ok(Some(Found {
                video_id: video_id.parse()?,
                title,
                kind: Kind::ALL[usize::from(kind)],
                start: best,
                span: (starts[0], Millis(end as u64)),
                text: readable(&body),
            }))
        })
    }
}

pub(super) fn readable(body: &str) -> String {
    let mut joined = String::new();
    body.replace(SEPARATOR, "")
        .lines()
        .for_each(|line| text::append(&mut joined, line));
    joined
}

pub(super) fn video_word(id: &VideoId) -> String {
    format!("v{}0", &digest(id.as_str())[..16])
}

pub(super) fn kind_word(kind: Kind) -> String {
    format!("k{}", kind as u8)
}

/// Inside quotes FTS5 reads no operator, so a user's text stays text.
fn quoted<'a>(terms: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    terms
        .into_iter()
        .map(|term| format!("\"{}\"", separated(term).replace('"', "\"\"")))
        .collect()
}

fn scoped(expression: &str, filter: &Filter) -> String {
    let mut scoped = format!("body: ({expression})");
    if let Some(id) = &filter.video {
        scoped += &format!(" AND scope: {}", video_word(id));
    }
    if !filter.kinds.is_empty() {
        let kinds = Kind::ALL
            .into_iter()
            .filter(|kind| filter.kinds.contains(kind));
        scoped += &format!(
            " AND scope: ({})",
            kinds.map(kind_word).collect::<Vec<_>>().join(" OR ")
        );
    }
    scoped
}

/// `None` if there are few enough matches to rank them all.
fn oldest_ranked(db: &Connection, scoped: &str) -> Result<Option<i64>> {
    let query = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT 1 OFFSET ?";
    Ok(rows(db, query, (scoped, MOST_RANKED), |row| row.get(0))?.pop())
}

fn ranked(db: &Connection, expression: &str, filter: &Filter, limit: usize) -> Result<Vec<i64>> {
    let query = "SELECT rowid FROM words WHERE words MATCH ? AND rowid >= ? ORDER BY bm25(words, 1, 0) LIMIT ?";
    let scoped = scoped(expression, filter);
    rows(
        db,
        query,
        (
            &scoped,
            oldest_ranked(db, &scoped)?.unwrap_or(0),
            limit as i64,
        ),
        |row| row.get(0),
    )
}

fn unseen(ids: Vec<i64>, seen: &[i64]) -> Vec<i64> {
    ids.into_iter().filter(|id| !seen.contains(id)).collect()
}
