//! The page at `/`: the queue, a way to add a video, and the library with its search.

use super::html::{PageError, render};
use super::link_to;
use crate::{Call, tools};
use askama::Template;
use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use video_mcp_core::{JobId, Millis, Result, youtube_url};
use video_mcp_service::operations::{
    DeleteJobArgs, Hit, JobSummary, ListArgs, ListReply, SearchArgs, delete_job, list_transcripts,
    queue, search_videos,
};
use video_mcp_service::{Caller, JobStatus, Service};

const HITS_SHOWN: usize = 30;

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    device: String,
    jobs: Vec<JobSummary>,
    query: String,
    hits: Vec<Hit>,
    library: ListReply,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct Queue {
    jobs: Vec<JobSummary>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Browsing {
    q: String,
    offset: usize,
}

#[derive(Deserialize)]
pub struct Addition {
    url: Option<String>,
    video_id: Option<String>,
}

pub async fn home(
    State(service): State<Arc<Service>>,
    Query(Browsing { q, offset }): Query<Browsing>,
) -> Result<Response, PageError> {
    let Service {
        jobs,
        preparations,
        search,
        ..
    } = &*service;
    let query = q.trim().to_owned();
    let mut hits = Vec::new();
    if !query.is_empty() {
        let args = SearchArgs {
            query: query.clone(),
            limit: Some(HITS_SHOWN),
            ..SearchArgs::default()
        };
        hits = search_videos(jobs, preparations, search, link_to, args)
            .await?
            .hits;
    }
    let listed = ListArgs {
        offset: Some(offset),
        ..ListArgs::default()
    };
    Ok(render(&Home {
        device: describe_device(&service),
        jobs: queue(jobs).await?,
        library: list_transcripts(search, listed).await?,
        query,
        hits,
    }))
}

fn describe_device(service: &Service) -> String {
    let device = service.speech.device();
    let gpus: Vec<&str> = device.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
    let hardware = if gpus.is_empty() {
        device.device.to_uppercase()
    } else {
        gpus.join(", ")
    };
    format!(
        "Whisper {} on {hardware}, {}",
        service.speech.resident(),
        device.compute
    )
}

pub async fn jobs(State(service): State<Arc<Service>>) -> Result<Response, PageError> {
    Ok(render(&Queue {
        jobs: queue(&service.jobs).await?,
    }))
}

pub async fn add(
    State(service): State<Arc<Service>>,
    Form(Addition { url, video_id }): Form<Addition>,
) -> Result<Redirect, PageError> {
    let is_playlist =
        |url: &str| youtube_url::video_id(url).is_err() && youtube_url::playlist_url(url).is_ok();
    let call = match url.as_deref().is_some_and(is_playlist) {
        true => Call::new("add_playlist", json!({"url": url})),
        false => Call::new("prepare_video", json!({"url": url, "video_id": video_id})),
    };
    tools::dispatch(
        &service,
        Call {
            interactive: true,
            ..call
        },
        Caller::default(),
    )
    .await?;
    Ok(Redirect::to("/"))
}

pub async fn cancel(
    State(service): State<Arc<Service>>,
    Path(job_id): Path<JobId>,
) -> Result<Redirect, PageError> {
    // A job that ended while the button was on screen keeps its frames.
    let is_unfinished = |job: &JobSummary| job.job_id == job_id && job.status.is_unfinished();
    if queue(&service.jobs).await?.iter().any(is_unfinished) {
        delete_job(
            &service.clips,
            &service.jobs,
            &service.preparations,
            DeleteJobArgs { job_id },
        )
        .await?;
    }
    Ok(Redirect::to("/"))
}

pub async fn script() -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")],
        include_str!("../../assets/page.js"),
    )
}
