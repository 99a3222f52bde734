//! Bounds replies: long text by pages, and long lists by what fits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::Path;
use video_mcp_core::Result;
use video_mcp_core::paging::{self, MAX_PAGE_CHARS};

/// The one shape in which long text is returned.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TextPage {
    pub text: String,
    pub total_chars: usize,
    pub offset: usize,
    pub next_offset: Option<usize>,
    pub truncated: bool,
    /// The file that holds the whole text.
    pub path: Option<String>,
    pub note: String,
}

/// Which page a caller wants.
#[derive(Clone, Copy, Default)]
pub struct PageRequest {
    pub offset: usize,
    pub max_chars: Option<usize>,
}

impl PageRequest {
    /// Checks the size before any work starts.
    pub fn first(max_chars: Option<usize>) -> Result<Self> {
        paging::page("", 0, max_chars.unwrap_or(1))?;
        Ok(Self {
            offset: 0,
            max_chars,
        })
    }

    /// Cuts the page out of `text`. `read_on` words the call that gets the page at an offset.
    pub fn cut(
        self,
        text: &str,
        default_chars: usize,
        path: Option<&Path>,
        read_on: impl FnOnce(usize) -> Result<String>,
    ) -> Result<TextPage> {
        let page = paging::page(text, self.offset, self.max_chars.unwrap_or(default_chars))?;
        let mut note = "This is the end of the text.".to_owned();
        if let Some(offset) = page.next_offset {
            note = format!("For the next page {}", read_on(offset)?);
            let chars_left = page.total_chars - offset;
            if self.max_chars.is_none() && chars_left > 2 * default_chars {
                let pages = chars_left.div_ceil(MAX_PAGE_CHARS);
                note +=
                    &format!(" With max_chars {MAX_PAGE_CHARS} the rest takes about {pages} more.");
            }
        }
        Ok(TextPage {
            text: page.text,
            total_chars: page.total_chars,
            offset: page.offset,
            next_offset: page.next_offset,
            truncated: page.truncated,
            path: path.map(|path| path.display().to_string()),
            note,
        })
    }
}

/// Words a call for a note, as in `call read_timeline with {"job_id":"…"}`.
pub fn call_with(tool: &str, arguments: &impl Serialize) -> Result<String> {
    let mut arguments = serde_json::to_value(arguments)?;
    if let Some(arguments) = arguments.as_object_mut() {
        arguments.retain(|_, value| !value.is_null());
    }
    Ok(format!("call {tool} with {arguments}"))
}

/// The first rows of a list, as many as fit in one reply.
pub fn fitting<T: Serialize>(rows: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut bytes = 0;
    let fits = |row: &T| {
        bytes += serde_json::to_vec(row).map_or(0, |json| json.len() + ",".len());
        bytes <= MAX_PAGE_CHARS
    };
    rows.into_iter().take_while(fits).collect()
}
