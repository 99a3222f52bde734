//! One video's page: its transcript beside its frames, and its downloads.

use super::html::{PageError, render};
use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Meta, Origin};
use video_mcp_core::{Error, JobId, Millis, TranscriptId, VideoId, youtube_url};
use video_mcp_service::tools::overview::VideoOverview;
use video_mcp_service::tools::resources::{PREFIX, ResourceArgs};
use video_mcp_service::{Caller, Service};

#[derive(Template)]
#[template(path = "video.html")]
struct VideoPage<'a> {
    overview: &'a VideoOverview,
    moments: Vec<Moment<'a>>,
    /// The time of the line or frame that a link points to.
    target: Option<Millis>,
}

/// A frame, and what is said until the next.
#[derive(Default)]
struct Moment<'a> {
    frame: Option<(String, Millis)>,
    /// What the frame shows, for those who cannot see it.
    screen_text: String,
    lines: Vec<(Millis, &'a str)>,
}

#[derive(Deserialize)]
pub struct Viewing {
    transcript: Option<TranscriptId>,
    at: Option<Millis>,
}

pub async fn video(
    State(service): State<Arc<Service>>,
    Path(id): Path<VideoId>,
    Query(viewing): Query<Viewing>,
) -> Result<Response, PageError> {
    let overview = &service.video_overview(id, viewing.transcript).await?;
    let mut moments = Vec::new();
    for (job_id, (frame_id, time)) in overview
        .frames
        .iter()
        .flat_map(|(job_id, frames)| frames.iter().map(move |frame| (job_id, frame)))
    {
        let read = overview
            .screen_text
            .iter()
            .find(|segment| segment.start == *time);
        let screen_text = read.map(|segment| segment.text.clone()).unwrap_or_default();
        moments.push(Moment {
            frame: Some((format!("/jobs/{job_id}/frames/{frame_id}"), *time)),
            screen_text,
            lines: Vec::new(),
        });
    }
    moments.resize_with(moments.len().max(1), Moment::default);
    for paragraph in &overview.paragraphs {
        let middle = Millis(paragraph.start.0.midpoint(paragraph.end.0));
        let place = moments.partition_point(|moment| {
            moment
                .frame
                .as_ref()
                .is_some_and(|(_, time)| *time <= middle)
        });
        moments[place.saturating_sub(1)]
            .lines
            .push((paragraph.start, &paragraph.text));
    }
    let times = moments.iter().flat_map(|moment| {
        moment
            .frame
            .iter()
            .map(|(_, time)| *time)
            .chain(moment.lines.iter().map(|(time, _)| *time))
    });
    let target = viewing
        .at
        .and_then(|at| times.filter(|time| *time <= at).max());
    Ok(render(&VideoPage {
        overview,
        moments,
        target,
    }))
}

impl VideoPage<'_> {
    /// On YouTube, or else on this page.
    fn link(&self, time: &Millis) -> String {
        youtube_url::link(&self.overview.video.video_id, *time)
            .unwrap_or_else(|| format!("?at={}#at", time.0))
    }

    fn describe(&self, meta: &Meta) -> String {
        let maker = match meta.source {
            Origin::Whisper => format!("Whisper {}", meta.model.as_deref().unwrap_or_default()),
            Origin::ManualCaptions => "Captions".to_owned(),
            Origin::AutoCaptions => "Automatic captions".to_owned(),
        };
        let range = meta
            .range
            .map(|range| format!("from {}", range.start().clock()));
        let marks = [
            meta.language.as_deref(),
            meta.translated.then_some("translated"),
            range.as_deref(),
            meta.partial.then_some("partial"),
        ];
        marks
            .into_iter()
            .flatten()
            .fold(maker, |text, mark| format!("{text}, {mark}"))
    }
}

pub async fn download(
    State(service): State<Arc<Service>>,
    Path((id, transcript, format)): Path<(VideoId, TranscriptId, Format)>,
) -> Result<Response, PageError> {
    let name = [(
        header::CONTENT_DISPOSITION,
        format!("attachment; filename=\"{id}.{format}\""),
    )];
    Ok((
        name,
        service.transcript_file(&id, &transcript, format).await?,
    )
        .into_response())
}

pub async fn frame(
    State(service): State<Arc<Service>>,
    Path((job_id, frame_id)): Path<(JobId, String)>,
) -> Result<Response, PageError> {
    let mut reply = service
        .read_resource(
            ResourceArgs {
                uri: format!("{PREFIX}{job_id}/frames/{frame_id}"),
            },
            &Caller::default(),
        )
        .await?;
    let image = reply
        .images
        .pop()
        .ok_or_else(|| Error::internal("A frame came without its image."))?;
    Ok((
        [
            (header::CONTENT_TYPE, image.mime_type),
            (header::CACHE_CONTROL, "private, max-age=900".to_owned()),
        ],
        image.bytes,
    )
        .into_response())
}
