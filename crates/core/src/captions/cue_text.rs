//! SRT and WebVTT, which differ too little to need two parsers.

use crate::{Millis, Result, fail, text};

pub struct Cue {
    pub start: Millis,
    pub end: Millis,
    /// Without markup or blank lines.
    pub lines: Vec<String>,
    /// Marked as fresh speech, the way YouTube does: by word times, or by a blank line above.
    pub fresh: bool,
}

pub fn parse(text: &str) -> Result<Vec<Cue>> {
    let text = text
        .replace("\r\r\n", "\n")
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let lines: Vec<&str> = text.lines().collect();
    let is_vtt = text
        .trim_start()
        .get(..6)
        .is_some_and(|head| head.eq_ignore_ascii_case("WEBVTT"));
    let mut timings = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        match timing(line) {
            Some(times) => timings.push((index, times)),
            None if looks_like_timing(line) => {
                let line = text::excerpt(line, 60);
                fail!(
                    InvalidCaptions,
                    "Line {} of the captions has an unreadable time: {line:?}.",
                    index + 1
                );
            }
            None => {}
        }
    }
    let numbered = timings.first().is_some_and(|&(first, _)| {
        lines[..first]
            .iter()
            .rfind(|line| !line.trim().is_empty())
            .is_some_and(|line| is_number(line))
    });
    let mut cues = Vec::with_capacity(timings.len());
    for (position, &(index, (start, end))) in timings.iter().enumerate() {
        let body = match timings.get(position + 1) {
            Some(&(next, _)) => without_next_label(&lines[index + 1..next], numbered, is_vtt),
            None => &lines[index + 1..],
        };
        let body = if is_vtt {
            before_side_blocks(body)
        } else {
            body
        };
        let lines = body
            .iter()
            .map(|line| plain(line))
            .filter(|line| !line.is_empty())
            .collect();
        let fresh = body.first().is_some_and(|line| line.trim().is_empty())
            || body.iter().any(|line| line.contains("><c>"));
        cues.push(Cue {
            start,
            end: end.max(start),
            lines,
            fresh,
        });
    }
    Ok(cues)
}

fn is_number(line: &str) -> bool {
    line.trim()
        .trim_start_matches('\u{feff}')
        .parse::<u64>()
        .is_ok()
}

/// Drops the number or name that introduces the following cue.
fn without_next_label<'a>(body: &'a [&'a str], numbered: bool, is_vtt: bool) -> &'a [&'a str] {
    let Some(last) = body.iter().rposition(|line| !line.trim().is_empty()) else {
        return body;
    };
    let touches_timing = last + 1 == body.len();
    let follows_blank = last > 0 && body[last - 1].trim().is_empty();
    let is_label = if is_number(body[last]) {
        (touches_timing && (numbered || follows_blank)) || (numbered && follows_blank)
    } else {
        is_vtt && touches_timing && follows_blank
    };
    if is_label { &body[..last] } else { body }
}

fn before_side_blocks<'a>(body: &'a [&'a str]) -> &'a [&'a str] {
    let opens_block = |pair: &[&str]| {
        let keyword = pair[1].split_whitespace().next();
        pair[0].trim().is_empty() && matches!(keyword, Some("NOTE" | "STYLE" | "REGION"))
    };
    &body[..body.windows(2).position(opens_block).unwrap_or(body.len())]
}

fn timing(line: &str) -> Option<(Millis, Millis)> {
    let (start, rest) = line.split_once("-->")?;
    Some((
        timestamp(start.trim())?,
        timestamp(rest.split_whitespace().next()?)?,
    ))
}

fn looks_like_timing(line: &str) -> bool {
    line.split_once("-->").is_some_and(|(start, _)| {
        start.contains(':')
            && start
                .trim()
                .chars()
                .all(|c| c.is_ascii_digit() || ":,.- ".contains(c))
    })
}

/// `[h:]m:s[.fraction]`, with a comma or a dot.
fn timestamp(text: &str) -> Option<Millis> {
    let (clock, fraction) = text.split_once([',', '.']).unwrap_or((text, "0"));
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = clock.split(':').collect();
    if !(2..=3).contains(&parts.len())
        || !digits(fraction)
        || !parts.iter().all(|part| digits(part))
    {
        return None;
    }
    let seconds = parts.iter().try_fold(0.0, |sum, part| {
        Some(sum * 60.0 + part.parse::<f64>().ok()?)
    })?;
    Some(Millis::from_seconds(
        seconds + format!("0.{fraction}").parse::<f64>().ok()?,
    ))
}

/// Removes markup. Anything else in angle brackets, such as `Vec<String>`, is text.
fn plain(line: &str) -> String {
    const LONGEST_TAG: usize = 200;
    let mut out = String::with_capacity(line.len());
    let mut rest = line;
    while let Some(open) = rest.find(['<', '{']) {
        out.push_str(&rest[..open]);
        rest = &rest[open..];
        let closer = if rest.starts_with('<') { b'>' } else { b'}' };
        let close = rest
            .bytes()
            .take(LONGEST_TAG)
            .position(|byte| byte == closer);
        match close.and_then(|close| Some((close, replacement(&rest[..close])?))) {
            Some((close, text)) => {
                out.push_str(text);
                rest = &rest[close + 1..];
            }
            None => {
                out.push_str(&rest[..1]);
                rest = &rest[1..];
            }
        }
    }
    out.push_str(rest);
    text::one_line(&html_escape::decode_html_entities(&out))
}

/// What stands for a tag, given without its closing bracket, or `None` if it is no tag.
fn replacement(tag: &str) -> Option<&'static str> {
    const STYLES: [&str; 13] = [
        "b", "c", "em", "font", "i", "lang", "rt", "ruby", "s", "span", "strong", "u", "v",
    ];
    let Some(inside) = tag.strip_prefix('<') else {
        return tag.starts_with("{\\").then_some("");
    };
    let name = inside
        .trim_start_matches('/')
        .split([' ', '.', '/'])
        .next()?
        .to_ascii_lowercase();
    if name == "br" {
        return Some(" ");
    }
    (STYLES.contains(&name.as_str()) || timestamp(inside).is_some()).then_some("")
}
