//! ASS and SSA.

use super::cue::{Cue, CueBuilder};
use super::{clock, markup};
use crate::{Result, fail, text};

const USUAL_FIELDS: &str = "layer,start,end,style,name,marginl,marginr,marginv,effect,text";
/// What editors and typesetters write where a speaker's name goes.
const NOBODY: [&str; 12] = [
    "-",
    "caption",
    "default",
    "ed",
    "ntp",
    "on-screen",
    "op",
    "sign",
    "signs",
    "text",
    "title",
    "ts",
];

pub fn is_ass(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(';'));
    let opens = |section: &str| first.is_some_and(|line| line.eq_ignore_ascii_case(section));
    ["[Script Info]", "[V4+ Styles]", "[V4 Styles]", "[Events]"]
        .into_iter()
        .any(opens)
}

pub fn parse(text: &str) -> Result<Vec<Cue>> {
    let mut fields = field_names(USUAL_FIELDS);
    let mut in_events = false;
    // A karaoke template keeps each sung line as a comment, and draws it in syllables.
    let (mut cues, mut sung, mut syllables) = (Vec::new(), Vec::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if line.starts_with('[') && line.ends_with(']') {
            in_events = line.eq_ignore_ascii_case("[Events]");
            continue;
        }
        let (kind, values) = line.split_once(':').unwrap_or((line, ""));
        let event = || Event::new(&fields, values);
        let read = || event().cue().ok_or_else(|| clock::unreadable(number, line));
        match kind.trim().to_ascii_lowercase().as_str() {
            "dialogue" if event().get("effect") == Some("fx") => syllables.push(read()?),
            "dialogue" => cues.push(read()?),
            "comment" if event().get("effect") == Some("karaoke") => sung.push(read()?),
            "format" if in_events => fields = field_names(values),
            "" | "command" | "comment" | "movie" | "picture" | "sound" => {}
            _ if !in_events || line.starts_with([';', '!']) => {}
            _ => fail!(
                InvalidCaptions,
                "Line {number} of the captions is no event: {:?}.",
                text::excerpt(line, 60)
            ),
        }
    }
    cues.extend(if sung.is_empty() { syllables } else { sung });
    // Events may stand in any order.
    cues.sort_by_key(|cue| cue.start);
    Ok(cues)
}

fn field_names(format: &str) -> Vec<String> {
    format
        .split(',')
        .map(|name| name.trim().to_ascii_lowercase())
        .collect()
}

/// The values of a line, each with its field's name.
struct Event<'a>(Vec<(&'a String, &'a str)>);

impl<'a> Event<'a> {
    fn new(fields: &'a [String], values: &'a str) -> Self {
        Self(
            fields
                .iter()
                .zip(values.splitn(fields.len(), ','))
                .collect(),
        )
    }

    fn get(&self, field: &str) -> Option<&'a str> {
        let found = self.0.iter().find(|(name, _)| *name == field);
        found.map(|(_, value)| value.trim())
    }

    fn cue(&self) -> Option<Cue> {
        let mut cue = CueBuilder::default();
        let name = self.get("name").or(self.get("actor")).unwrap_or_default();
        if !NOBODY.contains(&name.to_lowercase().as_str()) {
            cue.speaker(name);
        }
        markup::read_overrides(self.get("text")?, &mut cue);
        let time = |field| clock::parse(self.get(field)?);
        Some(cue.finish(time("start")?, time("end")?))
    }
}
