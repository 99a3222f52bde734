//! OpenAI's audio API, so that its clients can use this box unchanged.

use super::HttpError;
use super::api::{broken_form, content_length, form, no_file, receive};
use axum::Json;
use axum::extract::multipart::Field;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Segment, Task, Transcript, render};
use video_mcp_core::{Millis, Result, fail, language, text};
use video_mcp_service::Service;
use video_mcp_service::tools::upload::{Dictation, Upload};

/// Means the configured model.
const DEFAULT_MODEL: &str = "whisper-1";
const FORMATS: [&str; 5] = ["json", "text", "srt", "vtt", "verbose_json"];
const MAX_FIELD_BYTES: usize = 64 << 10;

pub async fn models(State(service): State<Arc<Service>>) -> Json<Value> {
    let model =
        |id: String| json!({"id": id, "object": "model", "created": 0, "owned_by": "video-mcp"});
    let names = [DEFAULT_MODEL.to_owned()]
        .into_iter()
        .chain(service.model_names());
    Json(json!({"object": "list", "data": names.map(model).collect::<Vec<_>>()}))
}

pub async fn transcriptions(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, HttpError> {
    Ok(answer(&service, request, Task::Transcribe)
        .await
        .inspect_err(|cause| service.count_error(cause.code))?)
}

pub async fn translations(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, HttpError> {
    Ok(answer(&service, request, Task::Translate)
        .await
        .inspect_err(|cause| service.count_error(cause.code))?)
}

#[derive(Default)]
struct Order {
    file: Option<Upload>,
    dictation: Dictation,
    format: Option<String>,
    segments: bool,
}

async fn answer(service: &Arc<Service>, request: Request, task: Task) -> Result<Response> {
    let Order {
        file,
        dictation,
        format,
        segments,
    } = read(service, request).await?;
    let (format, words) = (
        format.as_deref().unwrap_or("json"),
        dictation.word_timestamps,
    );
    if words && format != "verbose_json" {
        fail!(
            InvalidArgument,
            "timestamp_granularities needs response_format verbose_json."
        );
    }
    let (transcript, duration) = service
        .dictate(file.ok_or_else(no_file)?, Dictation { task, ..dictation })
        .await?;
    let mut whole = String::new();
    transcript
        .segments
        .iter()
        .for_each(|segment| text::append(&mut whole, &segment.text));
    let mut reply =
        json!({"text": whole, "usage": {"type": "duration", "seconds": duration.0.div_ceil(1000)}});
    Ok(match format {
        "text" => (whole + "\n").into_response(),
        "srt" => render(&transcript, Format::Srt).into_response(),
        "vtt" => render(&transcript, Format::Vtt).into_response(),
        "verbose_json" => {
            add_details(
                &mut reply,
                &transcript,
                (task, duration),
                (segments || !words, words),
            );
            Json(reply).into_response()
        }
        _ => Json(reply).into_response(),
    })
}

async fn read(service: &Service, request: Request) -> Result<Order> {
    let length = content_length(request.headers());
    let (mut form, mut order) = (form(request).await?, Order::default());
    while let Some(field) = form.next_field().await.map_err(broken_form)? {
        let name = field
            .name()
            .unwrap_or_default()
            .trim_end_matches("[]")
            .to_owned();
        if name == "file" {
            order.file = Some(receive(service, length, field).await?);
            continue;
        }
        let value = short_text(field).await?;
        match (name.as_str(), value.as_str()) {
            ("model", DEFAULT_MODEL) => {}
            ("model", _) => order.dictation.model = Some(value),
            ("language", _) => order.dictation.language = Some(value),
            ("prompt", _) => order.dictation.prompt = Some(value),
            ("response_format", format) if FORMATS.contains(&format) => order.format = Some(value),
            ("response_format", _) => {
                fail!(
                    InvalidArgument,
                    "response_format must be one of {}.",
                    FORMATS.join(", ")
                )
            }
            ("timestamp_granularities", "word") => order.dictation.word_timestamps = true,
            ("timestamp_granularities", "segment") => order.segments = true,
            ("timestamp_granularities", _) => {
                fail!(
                    InvalidArgument,
                    "timestamp_granularities must be word or segment."
                )
            }
            // As with whisper-1, `stream` is ignored. So is `temperature`: nothing here is sampled.
            _ => {}
        }
    }
    Ok(order)
}

async fn short_text(mut field: Field<'_>) -> Result<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await.map_err(broken_form)? {
        bytes.extend(chunk);
        if bytes.len() > MAX_FIELD_BYTES {
            fail!(
                LimitExceeded,
                "A field other than file is longer than {MAX_FIELD_BYTES} bytes."
            );
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn add_details(
    reply: &mut Value,
    transcript: &Transcript,
    (task, duration): (Task, Millis),
    (segments, words): (bool, bool),
) {
    let spoken = transcript
        .language
        .as_deref()
        .filter(|_| task == Task::Transcribe);
    (reply["task"], reply["language"], reply["duration"]) = (
        json!(task),
        language::name(spoken.unwrap_or("en")).into(),
        duration.seconds().into(),
    );
    let segment = |(id, segment): (usize, &Segment)| {
        let mut fields = json!(segment.decoding.clone().unwrap_or_default());
        (fields["id"], fields["text"]) = (id.into(), format!(" {}", segment.text).into());
        (fields["start"], fields["end"]) =
            (segment.start.seconds().into(), segment.end.seconds().into());
        // `seek` counts hundredths of a second.
        (fields["seek"], fields["temperature"]) = ((segment.start.0 / 10).into(), 0.0.into());
        fields
    };
    if segments {
        reply["segments"] = transcript
            .segments
            .iter()
            .enumerate()
            .map(segment)
            .collect();
    }
    if words {
        reply["words"] = transcript
            .segments
            .iter()
            .flat_map(|segment| &segment.words)
            .map(|word| json!(word))
            .collect();
    }
}
