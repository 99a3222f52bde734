//! Uploads, and tool calls as plain JSON, which the command line uses to reach a remote box.

use super::HttpError;
use crate::{Answer, Call, tools};
use axum::Json;
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, Multipart, Query, Request, State};
use axum::http::{HeaderMap, header, request::Parts};
use futures::TryStreamExt;
use serde::Deserialize;
use std::sync::Arc;
use video_mcp_core::{Error, Result, error};
use video_mcp_service::operations::{UploadReply, keep_upload};
use video_mcp_service::{Caller, Service, Upload};

#[derive(Deserialize)]
pub struct Naming {
    name: Option<String>,
}

pub async fn call(
    State(service): State<Arc<Service>>,
    request: Parts,
    call: Result<Json<Call>, JsonRejection>,
) -> Result<Json<Answer>, HttpError> {
    let Json(call) = call.map_err(|cause| error!(InvalidArgument, "{}", cause.body_text()))?;
    let call = Call {
        origin: super::origin(&request),
        ..call
    };
    Ok(Json(
        tools::dispatch(&service, call, Caller::default()).await?,
    ))
}

/// The body is the file, or a form with a field `file`.
pub async fn upload(
    State(service): State<Arc<Service>>,
    Query(Naming { name }): Query<Naming>,
    request: Request,
) -> Result<Json<UploadReply>, HttpError> {
    let length = content_length(request.headers());
    let is_form = request
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/form-data"));
    let (upload, own_name) = if is_form {
        let mut form = form(request).await?;
        loop {
            let field = form
                .next_field()
                .await
                .map_err(broken_form)?
                .ok_or_else(no_file)?;
            if field.name() == Some("file") {
                let name = field.file_name().map(str::to_owned);
                break (receive(&service, length, field).await?, name);
            }
        }
    } else {
        let chunks = request
            .into_body()
            .into_data_stream()
            .map_err(|_| error!(InvalidArgument, "The upload was cut off. Send it again."));
        (service.sources.receive(length, chunks).await?, None)
    };
    let name = name.or(own_name);
    Ok(Json(
        keep_upload(&service.sources, upload, name.as_deref()).await?,
    ))
}

pub fn content_length(headers: &HeaderMap) -> Option<u64> {
    headers
        .get(header::CONTENT_LENGTH)?
        .to_str()
        .ok()?
        .parse()
        .ok()
}

pub async fn form(request: Request) -> Result<Multipart> {
    Multipart::from_request(request, &())
        .await
        .map_err(|_| error!(InvalidArgument, "Send the request as multipart/form-data."))
}

pub async fn receive(service: &Service, length: Option<u64>, field: Field<'_>) -> Result<Upload> {
    service
        .sources
        .receive(length, field.map_err(broken_form))
        .await
}

pub fn broken_form(cause: MultipartError) -> Error {
    error!(
        InvalidArgument,
        "The form could not be read: {}.",
        cause.body_text()
    )
}

pub fn no_file() -> Error {
    error!(InvalidArgument, "The form has no field named file.")
}
