//! Cuts stored text into pages that fit a context window.

use crate::{Result, fail};
use serde::Serialize;

pub const MAX_PAGE_CHARS: usize = 45_000;
/// 48 KiB, less room for the fields around the text. Counted as JSON writes it.
const MAX_PAGE_BYTES: usize = 44 * 1024 + 512;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Page {
    pub text: String,
    pub total_chars: usize,
    pub offset: usize,
    pub next_offset: Option<usize>,
    pub truncated: bool,
}

/// The page of `text` that starts `offset` characters in. It ends at a line break if it holds one.
pub fn page(text: &str, offset: usize, max_chars: usize) -> Result<Page> {
    if max_chars == 0 {
        fail!(InvalidArgument, "max_chars must be at least 1.");
    }
    let total_chars = text.chars().count();
    if offset > total_chars {
        fail!(
            InvalidArgument,
            "offset {offset} is past the end: the text has {total_chars} characters."
        );
    }
    let mut rest = text.chars();
    if offset > 0 {
        rest.nth(offset - 1);
    }
    let rest = rest.as_str();
    let (mut end, mut json_bytes) = (0, 0);
    for c in rest.chars().take(max_chars.min(MAX_PAGE_CHARS)) {
        json_bytes += json_length(c);
        if json_bytes > MAX_PAGE_BYTES {
            break;
        }
        end += c.len_utf8();
    }
    let truncated = end < rest.len();
    if truncated && let Some(line_end) = rest[..end].rfind('\n') {
        end = line_end + 1;
    }
    let text = rest[..end].to_owned();
    let next_offset = truncated.then(|| offset + text.chars().count());
    Ok(Page {
        text,
        total_chars,
        offset,
        next_offset,
        truncated,
    })
}

fn json_length(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\t' | '\r' => 2,
        '\0'..='\x1f' => 6,
        _ => c.len_utf8(),
    }
}
