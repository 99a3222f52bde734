//! TTML, which is also called DFXP, and its profiles IMSC, EBU-TT and iTT.

use super::clock;
use super::cue::{Cue, CueBuilder};
use crate::{Error, Millis, Result, error, fail};
use roxmltree::{Document, Node};
use std::collections::HashMap;

/// Real files nest a handful of elements. The XML parser recurses, so this is checked before it runs.
const MAX_DEPTH: usize = 64;
/// How long words stay that are given no end, unless others follow sooner.
const OPEN_ENDED: Millis = Millis(7000);

pub fn is_ttml(text: &str) -> bool {
    let opens_root = |tag: &str| {
        let name = tag.split([' ', '\t', '\n', '>']).next().unwrap_or_default();
        name == "tt" || name.ends_with(":tt")
    };
    text.starts_with('<') && text.split('<').take(32).any(opens_root)
}

pub fn parse(text: &str) -> Result<Vec<Cue>> {
    if depth(text) > MAX_DEPTH {
        fail!(
            InvalidCaptions,
            "The captions nest more than {MAX_DEPTH} elements."
        );
    }
    let document = Document::parse(text)
        .map_err(|cause| error!(InvalidCaptions, "The captions are not valid TTML: {cause}."))?;
    let root = document.root_element();
    let mut reader = Reader {
        rates: Rates::of(root),
        by_id: document
            .descendants()
            .filter_map(|node| Some((attribute(node, "id")?, node)))
            .collect(),
        cues: Vec::new(),
    };
    for body in root.children().filter(|node| name(*node) == "body") {
        reader.read_block(body, Interval::default())?;
    }
    let mut cues = reader.cues;
    cues.sort_by_key(|cue| cue.start);
    let mut next_start = Millis::END;
    for cue in cues.iter_mut().rev() {
        if cue.end == Millis::END {
            cue.end = next_start.min(cue.start + OPEN_ENDED);
        }
        next_start = cue.start;
    }
    Ok(cues)
}

/// No less than how deep the elements nest.
fn depth(text: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    let mut rest = text;
    while let Some((_, tag)) = rest.split_once('<') {
        let skips = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
        if let Some((_, closer)) = skips.iter().find(|(opener, _)| tag.starts_with(opener)) {
            rest = tag.split_once(closer).map_or("", |(_, after)| after);
            continue;
        }
        let mut quote = None;
        let ends_tag = |c: char| {
            match quote {
                None if c == '"' || c == '\'' => quote = Some(c),
                Some(open) if open == c => quote = None,
                _ => {}
            }
            quote.is_none() && c == '>'
        };
        let (inside, after) = tag.split_once(ends_tag).unwrap_or((tag, ""));
        match (inside.starts_with('/'), inside.ends_with('/')) {
            (true, _) => depth = depth.saturating_sub(1),
            (_, false) => depth += 1,
            _ => {}
        }
        (deepest, rest) = (deepest.max(depth), after);
    }
    deepest
}

fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

/// In any namespace, since the drafts that are still in use each have their own.
fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    let found = node.attributes().find(|attribute| attribute.name() == name);
    found.map(|attribute| attribute.value())
}

#[derive(Clone, Copy, Default)]
struct Interval {
    start: Millis,
    end: Option<Millis>,
}

/// For each second.
struct Rates {
    frames: f64,
    ticks: f64,
}

impl Rates {
    fn of(root: Node<'_, '_>) -> Self {
        let number = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|number: &f64| *number > 0.0)
        };
        let ratio = |text: &str| {
            text.split_once(' ')
                .and_then(|(top, bottom)| Some(number(top)? / number(bottom)?))
        };
        let stated = attribute(root, "frameRate").and_then(number);
        let multiplier = attribute(root, "frameRateMultiplier").and_then(ratio);
        let frames = stated.unwrap_or(30.0) * multiplier.unwrap_or(1.0);
        let ticks = attribute(root, "tickRate").and_then(number);
        Self {
            frames,
            ticks: ticks.or(stated.map(|_| frames)).unwrap_or(1.0),
        }
    }

    /// `h:m:s.fraction`, `h:m:s:frames`, or a number with a unit.
    fn time(&self, text: &str) -> Option<Millis> {
        let number = |text: &str| text.parse().ok().filter(|number: &f64| *number >= 0.0);
        if text.matches([':', ';']).count() == 3 {
            let (whole, frames) = text.rsplit_once([':', ';'])?;
            return Some(
                clock::parse(whole)? + Millis::from_seconds(number(frames)? / self.frames),
            );
        }
        let units = [
            ("ms", 1000.0),
            ("h", 1.0 / 3600.0),
            ("m", 1.0 / 60.0),
            ("s", 1.0),
            ("f", self.frames),
            ("t", self.ticks),
            ("", 1.0),
        ];
        let counted = |(unit, rate): (&str, f64)| Some(number(text.strip_suffix(unit)?)? / rate);
        clock::parse(text).or_else(|| {
            units
                .into_iter()
                .find_map(counted)
                .map(Millis::from_seconds)
        })
    }
}

struct Reader<'a, 'input> {
    rates: Rates,
    by_id: HashMap<&'a str, Node<'a, 'input>>,
    cues: Vec<Cue>,
}

impl<'a, 'input> Reader<'a, 'input> {
    /// An element's times count from its parent's start.
    fn interval(&self, node: Node<'_, '_>, parent: Interval) -> Result<Interval> {
        let time = |field| {
            let read = |text: &str| {
                self.rates
                    .time(text.trim())
                    .ok_or_else(|| unreadable(node, text))
            };
            attribute(node, field).map(read).transpose()
        };
        let later = |from: Millis, by: Millis| (from + by).min(Millis::END - Millis(1));
        let start = later(parent.start, time("begin")?.unwrap_or_default());
        let end = time("end")?.map(|end| later(parent.start, end));
        let end = end.or(time("dur")?.map(|length| later(start, length)));
        Ok(Interval {
            start,
            end: end.or(parent.end),
        })
    }

    /// Returns where the block ends.
    fn read_block(&mut self, node: Node<'a, 'input>, parent: Interval) -> Result<Millis> {
        let mut own = self.interval(node, parent)?;
        if name(node) == "p" {
            return self.read_paragraph(node, own);
        }
        let mut end = own.start;
        for child in node
            .children()
            .filter(|child| matches!(name(*child), "div" | "p"))
        {
            end = end.max(self.read_block(child, own)?);
            if attribute(node, "timeContainer") == Some("seq") {
                own.start = end;
            }
        }
        Ok(own.end.unwrap_or(end))
    }

    fn read_paragraph(&mut self, node: Node<'a, 'input>, own: Interval) -> Result<Millis> {
        let mut cue = CueBuilder::default();
        let mut shown = Vec::new();
        self.read_inline(node, own, &mut cue, &mut shown)?;
        // Its spans may have the times in its place.
        let start = shown
            .iter()
            .map(|words| words.start)
            .min()
            .unwrap_or(own.start);
        let end = shown
            .iter()
            .map(|words| words.end.unwrap_or(Millis::END))
            .max()
            .unwrap_or(start);
        self.cues.push(cue.finish(start, end));
        Ok(if end == Millis::END { start } else { end })
    }

    fn read_inline(
        &self,
        node: Node<'a, 'input>,
        own: Interval,
        cue: &mut CueBuilder,
        shown: &mut Vec<Interval>,
    ) -> Result<()> {
        let speaker = node.ancestors().find_map(|node| attribute(node, "agent"));
        for child in node.children() {
            match (child.text().filter(|_| child.is_text()), name(child)) {
                (Some(words), _) => {
                    if !words.trim().is_empty() {
                        shown.push(own);
                        cue.speaker(&speaker.map(|id| self.name_of(id)).unwrap_or_default());
                    }
                    cue.push(&words.replace('\n', " "));
                }
                (_, "br") => cue.push("\n"),
                (_, "span") if !self.is_reading(child) => {
                    let style: String = child
                        .attributes()
                        .map(|attribute| attribute.value())
                        .collect();
                    cue.style(&style);
                    self.read_inline(child, self.interval(child, own)?, cue, shown)?;
                    cue.style("/");
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An agent's name. One that has none is a voice that a player does not name either.
    fn name_of(&self, id: &str) -> String {
        let names = self
            .by_id
            .get(id)
            .into_iter()
            .flat_map(|agent| agent.children());
        let found = names
            .filter(|node| name(*node) == "name")
            .find_map(|node| node.text());
        found.unwrap_or_default().to_owned()
    }

    /// Whether the span says how to pronounce the one before it.
    fn is_reading(&self, span: Node<'a, 'input>) -> bool {
        let ids = attribute(span, "style")
            .unwrap_or_default()
            .split_whitespace();
        let mut styles = ids
            .filter_map(|id| self.by_id.get(id).copied())
            .chain([span]);
        styles.any(|style| {
            matches!(
                attribute(style, "ruby"),
                Some("text" | "textContainer" | "delimiter")
            )
        })
    }
}

fn unreadable(node: Node<'_, '_>, time: &str) -> Error {
    let row = node.document().text_pos_at(node.range().start).row;
    clock::unreadable(row as usize, time)
}
