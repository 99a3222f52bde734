//! Reads a `videoctx://` address.

use crate::Answer;
use serde::{Deserialize, Serialize};
use serde_json::Map;
use video_mcp_core::{Error, Result, error};
use video_mcp_service::operations::{Document, RESOURCE_PREFIX, read_document, read_frame};
use video_mcp_service::{Jobs, Preparations};

/// Not a tool, but it reaches the service the same way.
pub const READ_RESOURCE: &str = "read_resource";

#[derive(Deserialize)]
pub struct ResourceArgs {
    uri: String,
}

#[derive(Serialize, Deserialize)]
pub struct ResourceText {
    pub text: String,
    pub mime_type: String,
}

/// One image, or a [`ResourceText`]. Long text ends with the address of its next page.
pub async fn read(jobs: &Jobs, preparations: &Preparations, args: ResourceArgs) -> Result<Answer> {
    let (address, offset) = args.uri.split_once("?offset=").unwrap_or((&args.uri, "0"));
    let rest = address.strip_prefix(RESOURCE_PREFIX).ok_or_else(unknown)?;
    let (job_id, part) = rest.split_once('/').ok_or_else(unknown)?;
    let job_id = job_id.parse()?;
    let offset = offset.parse().map_err(|_| unknown())?;
    if let Some(frame_id) = part.strip_prefix("frames/") {
        let image = read_frame(jobs, preparations, job_id, frame_id.to_owned()).await?;
        return Answer::with_images(&Map::new(), &[image]);
    }
    let (document, mime_type, comment_mark) = match part {
        "metadata" => (Document::Metadata, "application/json", ""),
        "timeline" => (Document::Timeline, "text/tab-separated-values", "#"),
        "transcript" => (Document::Transcript, "text/vtt", "\nNOTE"),
        _ => return Err(unknown()),
    };
    let mut page = read_document(jobs, preparations, job_id, document, offset).await?;
    if let Some(next) = page.next_offset {
        page.text += &format!("{comment_mark} continues at {address}?offset={next}\n");
    }
    Answer::of(&ResourceText {
        text: page.text,
        mime_type: mime_type.to_owned(),
    })
}

fn unknown() -> Error {
    error!(
        NotFound,
        "There is no such resource. They are {RESOURCE_PREFIX}JOB_ID/ and metadata, timeline, \
         transcript or frames/FRAME_ID."
    )
}
