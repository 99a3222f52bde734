//! The `videoctx://` resources of a preparation.

use crate::envelope::Paging;
use crate::pictures::{Fitted, by_ids};
use crate::pipelines::outputs::{FRAMES, Frames, METADATA, TRANSCRIPT};
use crate::{Caller, Reply, Service};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use video_mcp_core::paging::{MAX_PAGE_CHARS, page};
use video_mcp_core::{Result, error};

pub const PREFIX: &str = "videoctx://jobs/";

#[derive(Deserialize)]
pub struct ResourceArgs {
    pub uri: String,
}

impl Service {
    /// One image, or `text` with its `mime_type`. Long text ends with the address of its next page.
    pub async fn read_resource(self: &Arc<Self>, args: ResourceArgs, _: &Caller) -> Result<Reply> {
        let unknown = || {
            error!(
                NotFound,
                "There is no such resource. They are {PREFIX}JOB_ID/ and metadata, timeline, transcript or frames/FRAME_ID."
            )
        };
        let (address, offset) = args.uri.split_once("?offset=").unwrap_or((&args.uri, "0"));
        let (job_id, part) = address
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once('/'))
            .ok_or_else(unknown)?;
        let (job_id, offset, part) = (
            job_id.parse()?,
            offset.parse().map_err(|_| unknown())?,
            part.to_owned(),
        );
        let (name, published) = self.published(&job_id).await?;
        let (page, mime_type, comment) = match part.as_str() {
            "timeline" => {
                let paging = Paging {
                    offset,
                    max_chars: Some(MAX_PAGE_CHARS),
                };
                (
                    self.timeline_page(&job_id, (name, published), (None, None), paging)
                        .await?
                        .fields
                        .into(),
                    "text/tab-separated-values",
                    "#",
                )
            }
            "transcript" => (
                json!(
                    self.blocking(move |_| page(
                        &published.text(TRANSCRIPT)?,
                        offset,
                        MAX_PAGE_CHARS
                    ))
                    .await?
                ),
                "text/vtt",
                "\nNOTE",
            ),
            "metadata" => (
                json!({"text": self.blocking(move |_| published.text(METADATA)).await?}),
                "application/json",
                "",
            ),
            _ => {
                let id = part.strip_prefix("frames/").ok_or_else(unknown)?.to_owned();
                let image = self.blocking(move |_| {
                    let Frames {
                        frames, encoding, ..
                    } = published.json(FRAMES)?;
                    let frame = &by_ids(&frames, &[id])?[0];
                    Ok(
                        Fitted::stored(published.bytes(&frame.file)?, frame.size, encoding)?
                            .labelled(frame.label()),
                    )
                });
                return Ok(Reply {
                    images: vec![image.await?],
                    ..Reply::default()
                });
            }
        };
        let more = page["next_offset"]
            .as_u64()
            .map(|next| format!("{comment} continues at {address}?offset={next}\n"));
        Ok(json!({"text": page["text"].as_str().unwrap_or_default().to_owned() + &more.unwrap_or_default(), "mime_type": mime_type}).into())
    }
}
