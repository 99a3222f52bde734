//! Reads the text of a cue out of its tags: HTML's in SRT and WebVTT, and the braces of ASS.

use super::clock;
use super::cue::CueBuilder;

const LONGEST_TAG: usize = 200;
const STYLES: [&str; 14] = [
    "b", "c", "div", "em", "font", "i", "lang", "p", "rb", "ruby", "s", "span", "strong", "u",
];

/// For SRT, WebVTT and SBV. Anything in brackets that is no tag, such as `Vec<String>`, is text.
pub fn read_tags(body: &str, cue: &mut CueBuilder) {
    let (mut is_drawing, mut is_reading) = (false, false);
    let mut rest = body;
    let mut from = 0;
    loop {
        let open = rest[from..].find(['<', '{', '[']).map(|at| from + at);
        let tag = open.and_then(|open| tag_at(&rest[open..]));
        if let (Some(open), None) = (open, &tag) {
            from = open + 1;
            continue;
        }
        let words = &rest[..open.unwrap_or(rest.len())];
        if !is_drawing && !is_reading {
            cue.push(&html_escape::decode_html_entities(&without_ass_spaces(
                words,
            )));
        }
        let Some((tag, after)) = tag else { return };
        match tag {
            Tag::Style(style) => cue.style(style),
            Tag::Overrides(codes) => {
                cue.style(codes);
                is_drawing = draws(codes).unwrap_or(is_drawing);
            }
            Tag::Reading(begins) => is_reading = begins,
            Tag::Voice(name) => cue.speaker(&html_escape::decode_html_entities(name)),
            Tag::Break => cue.push(" "),
            Tag::Silent => {}
        }
        (rest, from) = (after, 0);
    }
}

enum Tag<'a> {
    Style(&'a str),
    Overrides(&'a str),
    /// The start or the end of the small letters that say how to pronounce a word.
    Reading(bool),
    Voice(&'a str),
    Break,
    Silent,
}

/// The tag with which `text` starts, and what follows it.
fn tag_at(text: &str) -> Option<(Tag<'_>, &str)> {
    if let Some(after) = text.strip_prefix("[br]") {
        return Some((Tag::Break, after));
    }
    // Override codes can hold a long clipping path.
    let (closer, reach) = match text.as_bytes() {
        [b'<', ..] => (b'>', LONGEST_TAG),
        [b'{', b'\\', ..] => (b'}', usize::MAX),
        [b'{', b'y' | b'Y' | b'c' | b'C', b':', ..] => (b'}', LONGEST_TAG),
        _ => return None,
    };
    let ends = |byte: u8| byte == closer || byte == text.as_bytes()[0];
    let close = 1 + text.bytes().skip(1).take(reach).position(ends)?;
    let (inside, after) = (&text[1..close], text[close..].strip_prefix(closer as char)?);
    if closer == b'}' {
        return Some((Tag::Overrides(inside), after));
    }
    let closes = inside.starts_with('/');
    let name = inside
        .trim_start_matches('/')
        .split([' ', '\t', '.', '/'])
        .next()?;
    let tag = match name.to_ascii_lowercase().as_str() {
        "br" => Tag::Break,
        "rt" | "rp" => Tag::Reading(!closes),
        "ruby" => Tag::Reading(false),
        "v" if closes => Tag::Silent,
        "v" => Tag::Voice(inside.split_once([' ', '\t']).map_or("", |(_, name)| name)),
        name if STYLES.contains(&name) => Tag::Style(inside),
        _ => clock::parse(inside).map(|_| Tag::Silent)?,
    };
    Some((tag, after))
}

/// Converters leave ASS's `\h` in SRT. In a path such as `C:\home` it is text.
fn without_ass_spaces(words: &str) -> String {
    let mut pieces = words.split("\\h");
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_text = piece.starts_with(char::is_lowercase) && !out.ends_with(' ');
        out += if is_text { "\\h" } else { " " };
        out += piece;
    }
    out
}

/// For ASS, which shows nothing that is in braces.
pub fn read_overrides(body: &str, cue: &mut CueBuilder) {
    let mut is_drawing = false;
    let mut words = String::new();
    let mut rest = body;
    let last_close = body.rfind('}').map_or(0, |at| body.len() - at);
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        let (shown, next) = match (c, after.chars().next()) {
            ('\\', Some('N')) => ('\n', &after[1..]),
            ('\\', Some('n' | 'h')) => (' ', &after[1..]),
            ('\\', Some(brace @ ('{' | '}'))) => (brace, &after[1..]),
            ('{', _) if (1..=after.len()).contains(&last_close) => {
                let (codes, next) = after.split_once('}').unwrap_or_default();
                cue.push(&std::mem::take(&mut words));
                cue.style(codes);
                is_drawing = draws(codes).unwrap_or(is_drawing);
                rest = next;
                continue;
            }
            _ => (c, after),
        };
        if !is_drawing {
            words.push(shown);
        }
        rest = next;
    }
    cue.push(&words);
}

/// Whether what follows these override codes is a drawing, if they say.
fn draws(codes: &str) -> Option<bool> {
    let scale = |code: &str| code.strip_prefix('p')?.trim().parse::<u32>().ok();
    codes
        .split('\\')
        .skip(1)
        .filter_map(scale)
        .last()
        .map(|scale| scale > 0)
}
