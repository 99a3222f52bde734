//! `read_timeline`

use crate::envelope::Paging;
use crate::pipelines::outputs::{Published, TIMELINE};
use crate::{Caller, Reply, Service};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::collections::VecDeque;
use std::sync::Arc;
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::{JobId, Millis, Result, TimeRange};

#[derive(Deserialize, JsonSchema)]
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

/// The jobs whose latest first page came before their screen text. Their later pages leave it out too,
/// since new rows would move every offset.
#[derive(Default)]
pub struct EarlyReaders(Mutex<VecDeque<JobId>>);

impl EarlyReaders {
    const MOST: usize = 1000;

    fn is_early(&self, job_id: &JobId, first_page: bool, pending: bool) -> bool {
        let mut readers = self.0.lock();
        if first_page {
            readers.retain(|reader| reader != job_id);
            if pending {
                readers.push_front(job_id.clone());
                readers.truncate(Self::MOST);
            }
        }
        readers.contains(job_id)
    }
}

impl Service {
    pub async fn read_timeline(self: &Arc<Self>, args: TimelineArgs, _: &Caller) -> Result<Reply> {
        TimeRange::new(args.start_ms, args.end_ms)?;
        let paging = Paging {
            offset: args.offset.unwrap_or(0),
            max_chars: args.max_chars,
        };
        let page = self
            .timeline_page(
                &args.job_id,
                self.published(&args.job_id).await?,
                (args.start_ms, args.end_ms),
                paging,
            )
            .await?;
        Ok(Reply::from(json!({"job_id": args.job_id})).with(page.fields.into()))
    }

    pub(crate) async fn timeline_page(
        self: &Arc<Self>,
        job_id: &JobId,
        (name, published): (String, Published),
        (start, end): (Option<Millis>, Option<Millis>),
        paging: Paging,
    ) -> Result<Reply> {
        let job_id = job_id.clone();
        self.blocking(move |service| {
            let status = service.screen_text_status(&name, &published);
            let early = service.early_readers.is_early(&job_id, paging.offset == 0, status == "pending");
            let (mut text, range) = (published.text(TIMELINE)?, TimeRange::new(start, end)?);
            if early || range != TimeRange::ALL {
                let wanted = |row: &&Row| {
                    range.overlaps(row.start_ms, row.end_ms) && !(early && row.kind == Kind::ScreenText)
                };
                text = timeline::to_tsv(timeline::from_tsv(&text).iter().filter(wanted));
            }
            let next = ("read_timeline", json!({"job_id": job_id, "start_ms": start, "end_ms": end}));
            let mut page = service.envelope(&text, paging, Some(&published.path(TIMELINE)), next)?;
            let advice = if early {
                " Text on screen is still being read: start again at offset 0 later to get it."
            } else {
                ""
            };
            page.fields["note"] = format!(
                "{} To look, use preview_frames or get_frames.{advice}",
                page.fields["note"].as_str().unwrap_or_default()
            )
            .into();
            Ok(Reply::from(
                json!({"screen_text": if early { "pending" } else { status }, "columns": timeline::COLUMNS}),
            )
            .with(page.fields.into()))
        })
        .await
    }
}
