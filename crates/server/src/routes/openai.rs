//! OpenAI's audio API, so that its clients can use this box unchanged.

use super::HttpError;
use super::api::{broken_form, content_length, form, no_file, receive};
use axum::Json;
use axum::extract::multipart::Field;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Segment, Speakers, Task, render};
use video_mcp_core::{Result, fail, language, text};
use video_mcp_service::operations::{OnceArgs, OnceReply, transcribe_once};
use video_mcp_service::{Service, Upload};

/// Means the configured model.
const DEFAULT_MODEL: &str = "whisper-1";
/// The same. OpenAI's clients must name it to get speakers.
const DIARIZING_MODEL: &str = "gpt-4o-transcribe-diarize";
const FORMATS: [&str; 6] = [
    "json",
    "text",
    "srt",
    "vtt",
    "verbose_json",
    "diarized_json",
];
const MAX_FIELD_BYTES: usize = 64 << 10;

pub async fn models(State(service): State<Arc<Service>>) -> Json<Value> {
    let model =
        |id: String| json!({"id": id, "object": "model", "created": 0, "owned_by": "video-mcp"});
    let names = [DEFAULT_MODEL.to_owned()]
        .into_iter()
        .chain(service.speech.model_names());
    Json(json!({"object": "list", "data": names.map(model).collect::<Vec<_>>()}))
}

pub async fn transcriptions(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, HttpError> {
    Ok(answer(&service, request, Task::Transcribe)
        .await
        .inspect_err(|cause| service.metrics.count_error(cause.code))?)
}

pub async fn translations(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, HttpError> {
    Ok(answer(&service, request, Task::Translate)
        .await
        .inspect_err(|cause| service.metrics.count_error(cause.code))?)
}

/// The fields of the request's form.
#[derive(Default)]
struct Order {
    file: Option<Upload>,
    args: OnceArgs,
    format: Option<String>,
    asked_for_segments: bool,
}

/// The timings that `verbose_json` lists.
struct Granularities {
    segments: bool,
    words: bool,
}

async fn answer(service: &Service, request: Request, task: Task) -> Result<Response> {
    let Service {
        diarizer,
        jobs,
        sources,
        speech,
        ..
    } = service;
    let order = read(service, request).await?;
    let format = order.format.as_deref().unwrap_or("json");
    let words = order.args.word_timestamps;
    if words && format != "verbose_json" {
        fail!(
            InvalidArgument,
            "timestamp_granularities needs response_format verbose_json."
        );
    }
    let file = order.file.ok_or_else(no_file)?;
    let speakers = (format == "diarized_json").then_some(Speakers::ANY);
    let args = OnceArgs {
        task,
        speakers,
        ..order.args
    };
    let heard = transcribe_once(diarizer, jobs, sources, speech, file, args).await?;
    let mut whole = String::new();
    for segment in &heard.transcript.segments {
        text::append(&mut whole, &segment.text);
    }
    let usage = json!({"type": "duration", "seconds": heard.duration.0.div_ceil(1000)});
    let mut reply = json!({"text": whole, "usage": usage});
    if let Some(warning) = &heard.warning {
        reply["warning"] = warning.as_str().into();
    }
    let body = match format {
        "text" => (whole + "\n").into_response(),
        "srt" => render(&heard.transcript, Format::Srt).into_response(),
        "vtt" => render(&heard.transcript, Format::Vtt).into_response(),
        "verbose_json" => {
            let segments = order.asked_for_segments || !words;
            add_details(&mut reply, &heard, task, Granularities { segments, words });
            Json(reply).into_response()
        }
        "diarized_json" => {
            reply["task"] = json!(task);
            reply["duration"] = heard.duration.seconds().into();
            reply["segments"] = heard
                .transcript
                .segments
                .iter()
                .enumerate()
                .map(diarized_segment)
                .collect();
            Json(reply).into_response()
        }
        _ => Json(reply).into_response(),
    };
    Ok((
        heard
            .warning
            .map(|warning| [("x-video-mcp-warning", warning)]),
        body,
    )
        .into_response())
}

async fn read(service: &Service, request: Request) -> Result<Order> {
    let length = content_length(request.headers());
    let mut form = form(request).await?;
    let mut order = Order::default();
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
            ("model", DEFAULT_MODEL | DIARIZING_MODEL) => {}
            ("model", _) => order.args.model = Some(value),
            ("language", _) => order.args.language = Some(value),
            ("prompt", _) => order.args.prompt = Some(value),
            ("response_format", format) if FORMATS.contains(&format) => order.format = Some(value),
            ("response_format", _) => {
                fail!(
                    InvalidArgument,
                    "response_format must be one of {}.",
                    FORMATS.join(", ")
                )
            }
            ("timestamp_granularities", "word") => order.args.word_timestamps = true,
            ("timestamp_granularities", "segment") => order.asked_for_segments = true,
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

fn add_details(reply: &mut Value, heard: &OnceReply, task: Task, wanted: Granularities) {
    let segments = &heard.transcript.segments;
    let spoken = heard
        .transcript
        .language
        .as_deref()
        .filter(|_| task == Task::Transcribe);
    reply["task"] = json!(task);
    reply["language"] = language::name(&language::primary(spoken.unwrap_or("en"))).into();
    reply["duration"] = heard.duration.seconds().into();
    if wanted.segments {
        let numbered = segments.iter().enumerate();
        reply["segments"] = numbered
            .map(|(id, segment)| segment_details(id, segment))
            .collect();
    }
    if wanted.words {
        let words = segments.iter().flat_map(|segment| &segment.words);
        reply["words"] = words.map(|word| json!(word)).collect();
    }
}

fn diarized_segment((id, segment): (usize, &Segment)) -> Value {
    json!({
        "type": "transcript.text.segment",
        "id": format!("seg_{id}"),
        "start": segment.start.seconds(),
        "end": segment.end.seconds(),
        "text": segment.text,
        "speaker": segment.speaker.as_deref().unwrap_or_default(),
    })
}

fn segment_details(id: usize, segment: &Segment) -> Value {
    let mut fields = json!(segment.decoding.clone().unwrap_or_default());
    fields["id"] = id.into();
    fields["text"] = format!(" {}", segment.text).into();
    fields["start"] = segment.start.seconds().into();
    fields["end"] = segment.end.seconds().into();
    // `seek` counts hundredths of a second.
    fields["seek"] = (segment.start.0 / 10).into();
    fields["temperature"] = 0.0.into();
    fields
}
