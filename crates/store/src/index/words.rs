//! Search by words, with FTS5.

use super::Index;
use super::spelling::Speller;
use crate::database::{bad_value, rows};
use rusqlite::{Connection, Row};
use std::cmp::Reverse;
use video_mcp_core::search::{Kind, Query, SEPARATOR};
use video_mcp_core::{Millis, Result, VideoId, digest, text};

/// Ranking costs time for each match, so only this many of the newest matches are ranked.
const MOST_RANKED: i64 = 6000;
/// Put before each word of a passage that matches.
const MARK: &str = "\u{1}";

/// Which passages a search looks at.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// `None` means all.
    pub video: Option<VideoId>,
    /// Empty means all.
    pub kinds: Vec<Kind>,
}

/// A passage, as a search shows it.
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
        let terms = query.phrases.len() + query.words.len();
        if terms == 0 {
            return Ok(Default::default());
        }
        self.query(|db| {
            let complete = with_every_word(db, query, filter, limit)?;
            if complete.len() >= limit || terms == 1 || query.words.is_empty() {
                return Ok([complete, Vec::new()]);
            }
            let partial = unseen(with_some_words(db, query, filter, limit)?, &complete);
            Ok([complete, partial])
        })
    }

    /// The passage with this id, or `None` if it has been deleted.
    pub fn passage(&self, id: i64, query: &Query) -> Result<Option<Found>> {
        let select = "SELECT video_id, title, kind, starts_ms, end_ms, body
            FROM passages JOIN videos USING (video_id) WHERE id = ? AND id NOT IN obsolete";
        self.query(|db| {
            let marks = marks_by_line(db, id, query)?;
            Ok(rows(db, select, [id], |row| found_in(row, &marks))?.pop())
        })
    }
}

fn with_every_word(
    db: &Connection,
    query: &Query,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<i64>> {
    let speller = Speller::of(db)?;
    let mut found = Vec::new();
    // The words in the order given rank above the same words apart.
    if query.whole.contains(|c| c == ' ' || text::is_unspaced(c)) && !query.words.is_empty() {
        found = ranked(db, &speller.quoted([&query.whole])[0], filter, limit)?;
    }
    if found.len() < limit {
        let terms = speller.quoted(query.phrases.iter().chain(&query.words));
        let apart = ranked(db, &terms.join(" AND "), filter, limit)?;
        found.extend(unseen(apart, &found));
    }
    Ok(found)
}

/// Every phrase is still required.
fn with_some_words(
    db: &Connection,
    query: &Query,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<i64>> {
    let speller = Speller::of(db)?;
    let words = speller.quoted(&query.words);
    // A very common word would bury the matches of the rare ones, and adds little to their rank.
    let mut rare = Vec::new();
    for word in &words {
        if oldest_ranked(db, &scoped(word, filter))?.is_none() {
            rare.push(word.clone());
        }
    }
    let telling = if rare.is_empty() { words } else { rare };
    let mut required = speller.quoted(&query.phrases);
    let any = [required.clone(), telling].concat().join(" OR ");
    required.push(format!("({any})"));
    ranked(db, &required.join(" AND "), filter, limit)
}

/// How many matches each line of a passage has, of the strictest part of the query that it matches.
fn marks_by_line(db: &Connection, id: i64, query: &Query) -> Result<Vec<usize>> {
    let mark = "SELECT highlight(words, 0, ?, '') FROM words WHERE words MATCH ? AND rowid = ?";
    let speller = Speller::of(db)?;
    let parts = [
        speller.quoted([&query.whole]),
        speller.quoted(&query.phrases),
        speller.quoted(&query.words),
    ];
    for terms in parts.iter().filter(|terms| !terms.is_empty()) {
        let expression = format!("body: ({})", terms.join(" OR "));
        let marked: Vec<String> = rows(db, mark, (MARK, expression, id), |row| row.get(0))?;
        if let Some(body) = marked.first() {
            return Ok(body
                .lines()
                .map(|line| line.matches(MARK).count())
                .collect());
        }
    }
    Ok(Vec::new())
}

fn found_in(row: &Row<'_>, marks_by_line: &[usize]) -> rusqlite::Result<Found> {
    let video_id = row.get_ref(0)?.as_str()?.parse();
    let kind = Kind::ALL.get(usize::from(row.get::<_, u8>(2)?));
    let starts = starts_in(row, 3)?;
    let lines = starts.iter().zip(marks_by_line);
    let best = lines.min_by_key(|&(_, marks)| Reverse(marks));
    Ok(Found {
        video_id: video_id.map_err(|_| bad_value("a video's id"))?,
        title: row.get(1)?,
        kind: *kind.ok_or_else(|| bad_value("a passage's kind"))?,
        start: best.map_or(starts[0], |(&start, _)| start),
        span: (starts[0], millis_in(row, 4)?),
        text: readable(row.get_ref(5)?.as_str()?),
    })
}

/// The start of each line of a passage. There is at least one.
pub(super) fn starts_in(row: &Row<'_>, column: usize) -> rusqlite::Result<Vec<Millis>> {
    let starts = serde_json::from_str::<Vec<Millis>>(row.get_ref(column)?.as_str()?).ok();
    let starts = starts.filter(|starts| !starts.is_empty());
    starts.ok_or_else(|| bad_value("a passage's times"))
}

pub(super) fn millis_in(row: &Row<'_>, column: usize) -> rusqlite::Result<Millis> {
    Ok(Millis(row.get::<_, i64>(column)? as u64))
}

/// A passage's body as one line, without the separators that were added for indexing.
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
    let query = "SELECT rowid FROM words WHERE words MATCH ? AND rowid >= ?
        ORDER BY bm25(words, 1, 0) LIMIT ?";
    let scoped = scoped(expression, filter);
    let oldest = oldest_ranked(db, &scoped)?.unwrap_or(0);
    rows(db, query, (&scoped, oldest, limit as i64), |row| row.get(0))
}

fn unseen(ids: Vec<i64>, seen: &[i64]) -> Vec<i64> {
    ids.into_iter().filter(|id| !seen.contains(id)).collect()
}
