//! The one shape in which long text is returned.

use crate::{Reply, Service};
use serde_json::{Value, json};
use std::path::Path;
use video_mcp_core::{Result, paging};

#[derive(Clone, Copy, Default)]
pub struct Paging {
    pub offset: usize,
    pub max_chars: Option<usize>,
}

impl Paging {
    /// Checked before any work starts.
    pub fn first(max_chars: Option<usize>) -> Result<Self> {
        paging::page("", 0, max_chars.unwrap_or(1))?;
        Ok(Self {
            offset: 0,
            max_chars,
        })
    }
}

impl Service {
    /// One page of `text`. `tool` and `arguments` make the call that reads on, less its offset.
    pub(crate) fn envelope(
        &self,
        text: &str,
        paging: Paging,
        path: Option<&Path>,
        (tool, mut arguments): (&str, Value),
    ) -> Result<Reply> {
        let page = paging::page(
            text,
            paging.offset,
            paging.max_chars.unwrap_or(self.settings.return_chars),
        )?;
        let note = match page.next_offset {
            Some(offset) => {
                arguments["offset"] = offset.into();
                arguments["max_chars"] = paging.max_chars.into();
                if let Some(arguments) = arguments.as_object_mut() {
                    arguments.retain(|_, value| !value.is_null());
                }
                let pages_left = (page.total_chars - offset).div_ceil(paging::MAX_PAGE_CHARS);
                let is_long = paging.max_chars.is_none()
                    && page.total_chars - offset > 2 * self.settings.return_chars;
                let advice = if is_long {
                    format!(
                        " With max_chars {} the rest takes about {pages_left} more.",
                        paging::MAX_PAGE_CHARS
                    )
                } else {
                    String::new()
                };
                format!("For the next page call {tool} with {arguments}{advice}")
            }
            None => "This is the end of the text.".to_owned(),
        };
        let path = path.map(|path| path.display().to_string());
        Ok(Reply::from(serde_json::to_value(page)?)
            .with(json!({"path": path, "note": note}))
            .untrusted())
    }
}

/// The first rows of a list, as many as fit in one reply.
pub fn fitting(rows: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut bytes = 0;
    let fits = |row: &Value| {
        bytes += row.to_string().len() + 1;
        bytes <= paging::MAX_PAGE_CHARS
    };
    rows.into_iter().take_while(fits).collect()
}

/// RFC 3339, to the second.
pub fn timestamp(unix_ms: i64) -> String {
    jiff::Timestamp::from_second(unix_ms / 1000)
        .unwrap_or_default()
        .to_string()
}
