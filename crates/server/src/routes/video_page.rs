//! One video's page: its transcript beside its frames, and its downloads.

use super::html::{PageError, render};
use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Meta, Origin, Segment};
use video_mcp_core::{JobId, Millis, TranscriptId, VideoId, youtube_url};
use video_mcp_service::Service;
use video_mcp_service::operations::{VideoOverview, read_frame, transcript_file, video_overview};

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
    frame: Option<Figure<'a>>,
    lines: Vec<&'a Segment>,
}

struct Figure<'a> {
    address: String,
    time: Millis,
    /// What the frame shows, for those who cannot see it.
    screen_text: &'a str,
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
    let Service {
        jobs,
        preparations,
        sources,
        transcripts,
        ..
    } = &*service;
    let wanted = viewing.transcript;
    let overview = &video_overview(jobs, preparations, sources, transcripts, id, wanted).await?;
    let moments = moments(overview);
    let frame_times = moments
        .iter()
        .flat_map(|moment| &moment.frame)
        .map(|frame| frame.time);
    let times = frame_times.chain(overview.paragraphs.iter().map(|line| line.start));
    let target = viewing
        .at
        .and_then(|at| times.filter(|time| *time <= at).max());
    Ok(render(&VideoPage {
        overview,
        moments,
        target,
    }))
}

/// The address of a moment on a video's page.
pub fn link_to(id: &VideoId, time: Millis) -> String {
    format!("/videos/{id}?at={}#at", time.0)
}

/// There is always one, even without frames.
fn moments(overview: &VideoOverview) -> Vec<Moment<'_>> {
    let mut moments = Vec::new();
    if let Some(preparation) = &overview.preparation {
        for frame in &preparation.frames {
            let read = overview
                .screen_text
                .iter()
                .find(|read| read.start == frame.time_ms);
            let figure = Figure {
                address: format!("/jobs/{}/frames/{}", preparation.job_id, frame.frame_id),
                time: frame.time_ms,
                screen_text: read.map_or("", |read| &read.text),
            };
            moments.push(Moment {
                frame: Some(figure),
                lines: Vec::new(),
            });
        }
    }
    moments.resize_with(moments.len().max(1), Moment::default);
    for paragraph in &overview.paragraphs {
        let middle = Millis(paragraph.start.0.midpoint(paragraph.end.0));
        let has_begun =
            |moment: &Moment<'_>| moment.frame.as_ref().is_some_and(|it| it.time <= middle);
        let place = moments.partition_point(has_begun).saturating_sub(1);
        moments[place].lines.push(paragraph);
    }
    moments
}

impl VideoPage<'_> {
    /// On YouTube, or else on this page.
    fn link(&self, time: &Millis) -> String {
        youtube_url::link(&self.overview.video.video_id, *time)
            .unwrap_or_else(|| format!("?at={}#at", time.0))
    }

    fn describe(&self, meta: &Meta) -> String {
        let maker = match meta.source {
            Origin::Whisper => format!("Model {}", meta.model.as_deref().unwrap_or_default()),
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
            meta.speakers.map(|_| "with speakers"),
            meta.edited.then_some("corrected"),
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
    let text = transcript_file(
        &service.jobs,
        &service.transcripts,
        &id,
        &transcript,
        format,
    )
    .await?;
    Ok((name, text).into_response())
}

pub async fn frame(
    State(service): State<Arc<Service>>,
    Path((job_id, frame_id)): Path<(JobId, String)>,
) -> Result<Response, PageError> {
    let image = read_frame(&service.jobs, &service.preparations, job_id, frame_id).await?;
    let headers = [
        (header::CONTENT_TYPE, image.mime_type),
        (header::CACHE_CONTROL, "private, max-age=900"),
    ];
    Ok((headers, image.bytes).into_response())
}
