//! The page at `/`: the queue, a way to add a video, and the library with its search.

use super::html::{PageError, render};
use crate::{Call, tools};
use askama::Template;
use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::sync::Arc;
use video_mcp_core::{Error, Millis, Result, youtube_url};
use video_mcp_service::{Caller, Service};

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    device: String,
    jobs: Vec<Job>,
    query: String,
    hits: Vec<Hit>,
    library: Library,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    job_id: String,
    status: String,
    stage: String,
    progress: f32,
    eta_sec: Option<u64>,
    error: Option<Error>,
    video_id: Option<String>,
    title: Option<String>,
}

#[derive(Deserialize)]
struct Hit {
    video_id: String,
    title: String,
    start_ms: Millis,
    kind: String,
    text: String,
}

#[derive(Deserialize)]
struct Library {
    transcripts: Vec<Listed>,
    total: usize,
    offset: usize,
    next_offset: Option<usize>,
}

#[derive(Deserialize)]
struct Listed {
    video_id: String,
    transcript_id: String,
    title: String,
    duration_sec: f64,
    source: String,
    model: Option<String>,
    language: Option<String>,
    created_at: String,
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

/// The page asks through the same tools as everyone else.
async fn call(service: &Arc<Service>, tool: &str, arguments: Value) -> Result<Value> {
    Ok(tools::dispatch(
        service,
        Call {
            impatient: true,
            ..Call::new(tool, arguments)
        },
        Caller::default(),
    )
    .await?
    .fields
    .into())
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    Ok(serde_json::from_value(value)?)
}

async fn queue(service: &Arc<Service>) -> Result<Vec<Job>> {
    service
        .job_summaries()
        .await?
        .into_iter()
        .map(|job| typed(job.fields.into()))
        .collect()
}

pub async fn home(
    State(service): State<Arc<Service>>,
    Query(Browsing { q, offset }): Query<Browsing>,
) -> Result<Response, PageError> {
    let query = q.trim().to_owned();
    let hits = match query.is_empty() {
        true => Vec::new(),
        false => typed(
            call(
                &service,
                "search_videos",
                json!({"query": query, "limit": 30}),
            )
            .await?["hits"]
                .take(),
        )?,
    };
    let device = service.device();
    let hardware = if device.gpus.is_empty() {
        device.device.to_uppercase()
    } else {
        device
            .gpus
            .iter()
            .map(|gpu| &*gpu.name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    Ok(render(&Home {
        device: format!(
            "Whisper {} on {hardware}, {}",
            service.settings.model, device.compute
        ),
        jobs: queue(&service).await?,
        library: typed(call(&service, "list_transcripts", json!({"offset": offset})).await?)?,
        query,
        hits,
    }))
}

pub async fn jobs(State(service): State<Arc<Service>>) -> Result<Response, PageError> {
    Ok(render(&Jobs {
        jobs: queue(&service).await?,
    }))
}

pub async fn add(
    State(service): State<Arc<Service>>,
    Form(Addition { url, video_id }): Form<Addition>,
) -> Result<Redirect, PageError> {
    match url
        .as_deref()
        .filter(|url| youtube_url::video_id(url).is_err() && youtube_url::playlist_url(url).is_ok())
    {
        Some(playlist) => call(&service, "add_playlist", json!({"url": playlist})).await?,
        None => {
            call(
                &service,
                "prepare_video",
                json!({"url": url, "video_id": video_id}),
            )
            .await?
        }
    };
    Ok(Redirect::to("/"))
}

pub async fn cancel(
    State(service): State<Arc<Service>>,
    Path(job_id): Path<String>,
) -> Result<Redirect, PageError> {
    // A job that ended while the button was on screen keeps its frames.
    if queue(&service)
        .await?
        .iter()
        .any(|job| job.job_id == job_id && job.is_unfinished())
    {
        call(&service, "delete_job", json!({"job_id": job_id})).await?;
    }
    Ok(Redirect::to("/"))
}

pub async fn script() -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")],
        include_str!("../../assets/page.js"),
    )
}

impl Job {
    fn is_unfinished(&self) -> bool {
        matches!(self.status.as_str(), "queued" | "running")
    }
}
