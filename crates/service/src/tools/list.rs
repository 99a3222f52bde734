//! `list_transcripts`

use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;
use video_mcp_core::transcript::Meta;
use video_mcp_core::{Result, fail};
use video_mcp_store::index::Listed;

const MOST: usize = 100;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListArgs {
    /// Default 20, up to 100.
    pub limit: Option<usize>,
    pub offset: Option<usize>,
    /// Part of a title, uploader or video_id.
    pub query: Option<String>,
}

impl Service {
    pub async fn list_transcripts(self: &Arc<Self>, args: ListArgs, _: &Caller) -> Result<Reply> {
        let (limit, offset) = (args.limit.unwrap_or(20).min(MOST), args.offset.unwrap_or(0));
        if limit == 0 {
            fail!(InvalidArgument, "limit must be from 1 to {MOST}.");
        }
        let warning = self.index_warning().await;
        let (listed, total) = self
            .blocking(move |service| {
                service
                    .store
                    .index
                    .list(&args.query.unwrap_or_default(), limit, offset)
            })
            .await?;
        let row = |listed: &Listed| -> Value {
            let video = json!({"video_id": listed.meta.video_id, "title": listed.title, "duration_sec": listed.duration.seconds()});
            Reply::from(video)
                .with(describe(&listed.meta))
                .fields
                .into()
        };
        let rows = crate::envelope::fitting(listed.iter().map(row));
        let next_offset = Some(offset.saturating_add(rows.len())).filter(|&next| next < total);
        let reply = json!({"transcripts": rows, "total": total, "offset": offset, "next_offset": next_offset, "warnings": warning.as_slice()});
        Ok(Reply::from(reply).untrusted())
    }
}

/// What tells one transcript of a video from another. Marks that do not apply are left out.
pub(crate) fn describe(meta: &Meta) -> Value {
    let mut fields = Reply::from(json!({
        "transcript_id": meta.transcript_id,
        "source": meta.source,
        "model": meta.model,
        "language": meta.language,
        "translated": meta.translated,
        "range": meta.range,
        "partial": meta.partial,
        "created_at": crate::envelope::timestamp(meta.created_at_ms),
    }))
    .fields;
    fields.retain(|_, value| !value.is_null() && *value != false);
    fields.into()
}
