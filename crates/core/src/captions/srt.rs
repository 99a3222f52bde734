//! SRT, WebVTT and SBV, which differ too little to need a parser each.

use super::cue::{Cue, CueBuilder};
use super::{clock, markup};
use crate::{Millis, Result, fail, text};

const VTT_HEADER: &str = "WEBVTT";
/// What people and word processors make of an arrow. SBV has a comma.
const ARROW: [char; 7] = ['-', '–', '—', '=', '>', '→', ' '];

pub fn parse(text: &str) -> Result<Vec<Cue>> {
    let mut cues: Vec<Cue> = Vec::new();
    let mut first_origin = None;
    let mut previous = 0..0;
    for (first_line, piece) in pieces(text) {
        let mut more = parse_piece(&piece, first_line)?;
        let shift = match stream_origin(&piece) {
            Some(origin) => origin - *first_origin.get_or_insert(origin),
            None => Millis::ZERO,
        };
        delay(&mut more, shift);
        // A piece whose clock starts over follows the last one. A stream's pieces repeat the cues
        // that span them.
        let before = &cues[previous.clone()];
        if let (Some(first), Some(last), Some(next)) = (before.first(), before.last(), more.first())
            && next.start <= first.start
            && !before.iter().any(|cue| cue.lines == next.lines)
        {
            delay(&mut more, last.end);
        }
        if !more.is_empty() {
            previous = cues.len()..cues.len() + more.len();
        }
        cues.extend(more);
    }
    Ok(cues)
}

fn delay(cues: &mut [Cue], shift: Millis) {
    for cue in cues {
        (cue.start, cue.end) = (
            (cue.start + shift).min(Millis::END),
            (cue.end + shift).min(Millis::END),
        );
    }
}

/// The lines of each of the WebVTT files that were joined, with the number of its first line.
fn pieces(text: &str) -> Vec<(usize, Vec<&str>)> {
    let mut pieces = vec![(1, Vec::new())];
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.trim_start_matches('\u{feff}');
        // A piece without a last newline has the next header on its last line.
        let glued = line
            .strip_suffix(VTT_HEADER)
            .filter(|words| !words.ends_with(' '));
        let words = glued.or(is_header(line).then_some(""));
        if let Some((_, lines)) = pieces.last_mut() {
            lines.push(words.unwrap_or(line));
        }
        if words.is_some() {
            pieces.push((number, vec![VTT_HEADER]));
        }
    }
    pieces
}

fn is_header(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let first = words.next().unwrap_or_default();
    first == VTT_HEADER || (first.eq_ignore_ascii_case(VTT_HEADER) && words.next().is_none())
}

/// Where the piece's zero lies in its stream, plus an hour, since that can be before the start.
fn stream_origin(lines: &[&str]) -> Option<Millis> {
    let mut header = lines.iter().take_while(|line| !line.trim().is_empty());
    let map = header.find_map(|line| line.strip_prefix("X-TIMESTAMP-MAP="))?;
    let field = |name| {
        map.split(',')
            .find_map(|field| field.trim().strip_prefix(name))
    };
    let ticks: u64 = field("MPEGTS:")?.parse().ok()?;
    Some(Millis(3_600_000 + ticks / 90) - clock::parse(field("LOCAL:")?)?)
}

fn parse_piece(lines: &[&str], first_line: usize) -> Result<Vec<Cue>> {
    let is_vtt = lines.first() == Some(&VTT_HEADER);
    let mut timings = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        match timing(line) {
            Some(times) => timings.push((index, times)),
            None if looks_like_timing(line) => {
                return Err(clock::unreadable(first_line + index, line));
            }
            None => {}
        }
    }
    let Some(&(first, _)) = timings.first() else {
        return Ok(Vec::new());
    };
    let is_text = |line: &&str| !line.trim().is_empty();
    let numbered = lines[..first]
        .iter()
        .copied()
        .rfind(is_text)
        .is_some_and(is_number);
    // The line just above a timing is its label.
    let mut untimed = lines[..first.saturating_sub(1)].iter().copied();
    if let Some(index) = untimed.position(|line| !is_vtt && is_text(&line) && !is_number(line)) {
        let (number, line) = (first_line + index, text::excerpt(lines[index].trim(), 60));
        fail!(
            InvalidCaptions,
            "Line {number} of the captions has no time before it: {line:?}."
        );
    }
    let mut cues = Vec::with_capacity(timings.len());
    for (position, &(index, (start, end))) in timings.iter().enumerate() {
        let mut body = match timings.get(position + 1) {
            Some(&(next, _)) => without_next_label(&lines[index + 1..next], numbered, is_vtt),
            None => &lines[index + 1..],
        };
        if is_vtt {
            body = before_side_blocks(body);
        }
        let mut cue = CueBuilder::default();
        markup::read_tags(&body.join("\n"), &mut cue);
        let fresh = body.first().is_some_and(|line| !is_text(line))
            || body.iter().any(|line| line.contains("><c>"));
        cues.push(Cue {
            fresh,
            ..cue.finish(start, end)
        });
    }
    Ok(cues)
}

fn is_number(line: &str) -> bool {
    line.trim().parse::<u64>().is_ok()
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
    let line = line.trim();
    if let Some((start, rest)) = line.split_once("-->") {
        let end = rest.trim_start_matches(ARROW).split_whitespace().next()?;
        return Some((
            clock::parse(start.trim_end_matches(ARROW).trim())?,
            clock::parse(end)?,
        ));
    }
    let (start, rest) = precise_start(line)?;
    let end = rest.trim_start_matches(ARROW).split_whitespace().next()?;
    Some((start, precise(end)?))
}

/// Without a proper arrow only fractions tell a timing from words, such as `10:00 -> 10:30`.
fn precise(time: &str) -> Option<Millis> {
    clock::parse(time).filter(|_| time.contains([',', '.']))
}

/// The precise time with which the line starts, and what follows its separator.
fn precise_start(line: &str) -> Option<(Millis, &str)> {
    let by = |(start, rest)| Some((precise(start)?, rest));
    let by_comma = line.split_once(',').and_then(by);
    by_comma.or_else(|| line.split_once(ARROW).and_then(by))
}

/// Whether one half of the line is a timing's.
fn looks_like_timing(line: &str) -> bool {
    let line = line.trim();
    let is_clock = |text: &str| {
        text.contains(':')
            && text
                .chars()
                .all(|c| c.is_ascii_digit() || ":,.- ".contains(c))
    };
    let Some((start, rest)) = line.split_once("-->").or(line.split_once("->")) else {
        // Race times are words, but they have no hours.
        let has_hours = line
            .split([',', ' '])
            .next()
            .is_some_and(|time| time.matches(':').count() == 2);
        let has_second_time = |(_, rest): (Millis, &str)| {
            let rest = rest.trim_start_matches(ARROW);
            rest.is_empty() || (rest.contains(':') && !rest.contains(' '))
        };
        return has_hours
            && (precise(line).is_some() || precise_start(line).is_some_and(has_second_time));
    };
    let end = rest.split_whitespace().next().unwrap_or_default();
    (line.contains("-->") && is_clock(start.trim()))
        || precise(start.trim()).or(precise(end)).is_some()
}
