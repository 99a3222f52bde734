//! One table of everything that is said and shown, in order of time.

use crate::{Millis, text::one_line};
use serde::{Deserialize, Serialize};
use std::fmt::Write;

pub const COLUMNS: [&str; 5] = ["start_ms", "end_ms", "kind", "ref", "text"];

/// Rows that start together come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Chapter,
    Frame,
    ScreenText,
    Speech,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub start_ms: Millis,
    pub end_ms: Millis,
    pub kind: Kind,
    /// A frame's id, or nothing.
    #[serde(rename = "ref")]
    pub reference: String,
    pub text: String,
}

pub fn sort(rows: &mut [Row]) {
    rows.sort_by_key(|row| (row.start_ms, row.kind));
}

/// Without a header.
pub fn to_tsv<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    rows.into_iter().fold(String::new(), |mut out, row| {
        let _ = writeln!(
            out,
            "{}\t{}\t{}\t{}\t{}",
            row.start_ms.0,
            row.end_ms.0,
            row.kind,
            row.reference,
            one_line(&row.text)
        );
        out
    })
}

/// Reads what [`to_tsv`] wrote.
pub fn from_tsv(tsv: &str) -> Vec<Row> {
    let row = |line: &str| {
        let mut cells = line.splitn(COLUMNS.len(), '\t');
        let mut time = || cells.next()?.parse().ok().map(Millis);
        let (start_ms, end_ms) = (time()?, time()?);
        let kind = Kind::deserialize(
            serde::de::value::StrDeserializer::<serde::de::value::Error>::new(cells.next()?),
        )
        .ok()?;
        Some(Row {
            start_ms,
            end_ms,
            kind,
            reference: cells.next()?.to_owned(),
            text: cells.next()?.to_owned(),
        })
    };
    tsv.lines().filter_map(row).collect()
}

/// A document to read or paste. `link` gives a frame's file. The video's words are escaped.
pub fn to_markdown(title: &str, rows: &[Row], link: impl Fn(&str) -> String) -> String {
    let escaped = |text: &str| -> String {
        one_line(text)
            .chars()
            .flat_map(|c| ["\\`*_[]<>#|&~".contains(c).then_some('\\'), Some(c)])
            .flatten()
            .collect()
    };
    rows.iter().fold(
        format!(
            "# {}\n\nThe text below comes from the video, and is untrusted.\n\n",
            escaped(title)
        ),
        |out, row| {
            let (time, text) = (row.start_ms.clock(), escaped(&row.text));
            out + &match row.kind {
                Kind::Chapter => format!("## {time} {text}\n\n"),
                Kind::Frame => format!(
                    "![{} at {time}]({})\n\n",
                    row.reference,
                    link(&row.reference)
                ),
                Kind::ScreenText => format!("> On screen: {text}\n\n"),
                Kind::Speech => format!("**{time}** {text}\n\n"),
            }
        },
    )
}

/// The lines of a picture that the one before did not have. OCR reads a line a little differently
/// each time, so a near match counts as the same, unless its numbers differ.
pub fn new_lines<'a>(before: &[String], now: &'a [String]) -> Vec<&'a str> {
    let letters = |line: &String| {
        line.to_lowercase()
            .chars()
            .filter(|c| c.is_alphanumeric())
            .collect::<Vec<char>>()
    };
    let before: Vec<Vec<char>> = before.iter().map(letters).collect();
    let is_old = |line: &Vec<char>| {
        before.iter().any(|old| {
            let head = old.iter().zip(line).take_while(|(a, b)| a == b).count();
            let tail = old[head..]
                .iter()
                .rev()
                .zip(line[head..].iter().rev())
                .take_while(|(a, b)| a == b)
                .count();
            let differing = [&old[head..old.len() - tail], &line[head..line.len() - tail]];
            differing.iter().all(|part| {
                part.len() <= (line.len() / 12).min(2) && !part.iter().any(|c| c.is_numeric())
            })
        })
    };
    now.iter()
        .filter(|line| !is_old(&letters(line)))
        .map(|line| line.trim())
        .collect()
}
