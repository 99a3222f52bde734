//! A preparation's files, one at a time.

use super::images::{Fitted, frame_by_id};
use super::paging::PageRequest;
use super::prepare::published_by;
use super::timeline::{TimelineRequest, timeline_page};
use super::{Document, Image};
use crate::jobs::Jobs;
use crate::preparations::Preparations;
use crate::tasks::blocking;
use video_mcp_core::paging::{MAX_PAGE_CHARS, page};
use video_mcp_core::{JobId, Result, TimeRange};

/// Begins the address of each of a preparation's files.
pub const RESOURCE_PREFIX: &str = "videoctx://jobs/";

pub struct DocumentPage {
    pub text: String,
    pub next_offset: Option<usize>,
}

/// The largest page that starts at `offset`. The metadata always comes whole.
pub async fn read_document(
    jobs: &Jobs,
    preparations: &Preparations,
    job_id: JobId,
    document: Document,
    offset: usize,
) -> Result<DocumentPage> {
    let published = published_by(jobs, preparations, &job_id).await?;
    match document {
        Document::Metadata => {
            let text = blocking(move || published.text(document)).await?;
            Ok(DocumentPage {
                text,
                next_offset: None,
            })
        }
        Document::Transcript => {
            let page =
                blocking(move || page(&published.text(document)?, offset, MAX_PAGE_CHARS)).await?;
            Ok(DocumentPage {
                text: page.text,
                next_offset: page.next_offset,
            })
        }
        Document::Timeline => {
            let page = PageRequest {
                offset,
                max_chars: Some(MAX_PAGE_CHARS),
            };
            let request = TimelineRequest {
                job_id,
                range: TimeRange::ALL,
                page,
            };
            let page = timeline_page(preparations, published, request).await?.page;
            Ok(DocumentPage {
                text: page.text,
                next_offset: page.next_offset,
            })
        }
    }
}

/// One frame, as it is stored unless that is too large to send.
pub async fn read_frame(
    jobs: &Jobs,
    preparations: &Preparations,
    job_id: JobId,
    frame_id: String,
) -> Result<Image> {
    let published = published_by(jobs, preparations, &job_id).await?;
    blocking(move || {
        let made = published.frames()?;
        let frame = frame_by_id(&made.frames, &frame_id)?;
        Ok(Fitted::stored(&published, frame, made.encoding)?.labelled(frame.label()))
    })
    .await
}
