//! `read_timeline`

use super::paging::{PageRequest, call_with};
use super::prepare::published_by;
use super::{TextPage, Untrusted};
use crate::jobs::Jobs;
use crate::preparations::{Document, Preparations, Published, ScreenTextStatus};
use crate::tasks::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::{JobId, Millis, Result, TimeRange};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimelineArgs {
    pub job_id: JobId,
    pub start_ms: Option<Millis>,
    pub end_ms: Option<Millis>,
    /// The previous page's next_offset.
    pub offset: Option<usize>,
    /// Page size, up to 45000.
    pub max_chars: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TimelineReply {
    pub job_id: JobId,
    #[serde(flatten)]
    pub timeline: TimelinePage,
    pub untrusted: Untrusted,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TimelinePage {
    pub screen_text: ScreenTextStatus,
    pub columns: Vec<String>,
    #[serde(flatten)]
    pub page: TextPage,
}

pub(super) struct TimelineRequest {
    pub job_id: JobId,
    pub range: TimeRange,
    pub page: PageRequest,
}

pub async fn read_timeline(
    jobs: &Jobs,
    preparations: &Preparations,
    args: TimelineArgs,
) -> Result<TimelineReply> {
    let request = TimelineRequest {
        job_id: args.job_id.clone(),
        range: TimeRange::new(args.start_ms, args.end_ms)?,
        page: PageRequest {
            offset: args.offset.unwrap_or(0),
            max_chars: args.max_chars,
        },
    };
    let published = published_by(jobs, preparations, &args.job_id).await?;
    Ok(TimelineReply {
        job_id: args.job_id,
        timeline: timeline_page(preparations, published, request).await?,
        untrusted: Untrusted::default(),
    })
}

pub(super) async fn timeline_page(
    preparations: &Preparations,
    published: Published,
    request: TimelineRequest,
) -> Result<TimelinePage> {
    let TimelineRequest {
        job_id,
        range,
        page,
    } = request;
    let status = preparations.screen_reader.status(&published);
    if page.offset == 0 {
        preparations
            .early_readers
            .begin(&job_id, status == ScreenTextStatus::Pending);
    }
    let is_early = preparations.early_readers.contains(&job_id);
    let path = published.path(Document::Timeline);
    let text = blocking(move || {
        if !is_early && range == TimeRange::ALL {
            return published.text(Document::Timeline);
        }
        let is_wanted = |row: &&Row| {
            range.overlaps(row.start_ms, row.end_ms) && !(is_early && row.kind == Kind::ScreenText)
        };
        Ok(timeline::to_tsv(
            published.timeline()?.iter().filter(is_wanted),
        ))
    });
    let read_on = |offset| {
        let arguments = TimelineArgs {
            job_id,
            start_ms: Some(range.start()).filter(|&start| start > Millis::ZERO),
            end_ms: Some(range.end()).filter(|&end| end < Millis::END),
            offset: Some(offset),
            max_chars: page.max_chars,
        };
        call_with("read_timeline", &arguments)
    };
    let mut page = page.cut(
        &text.await?,
        preparations.default_page_chars,
        Some(&path),
        read_on,
    )?;
    page.note += " To look, use preview_frames or get_frames.";
    if is_early {
        page.note +=
            " Text on screen is still being read: start again at offset 0 later to get it.";
    }
    Ok(TimelinePage {
        screen_text: if is_early {
            ScreenTextStatus::Pending
        } else {
            status
        },
        columns: timeline::COLUMNS.map(str::to_owned).to_vec(),
        page,
    })
}
