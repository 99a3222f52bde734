//! The tools: what clients are told of them, and the operation behind each.

mod catalog;
pub(crate) mod resources;
mod schema;

pub use catalog::INSTRUCTIONS;

use crate::routes::link_to;
use crate::{Answer, Call};
use resources::READ_RESOURCE;
use rmcp::model::Tool;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::sync::LazyLock;
use video_mcp_core::{Code, Error, Result, error, text::excerpt};
use video_mcp_service::operations::*;
use video_mcp_service::{Caller, Service};

static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(catalog::tools);

pub fn definitions() -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter()
}

pub(crate) async fn dispatch(service: &Service, call: Call, caller: Caller) -> Result<Answer> {
    let Call {
        tool,
        arguments,
        interactive,
        progress,
        origin,
    } = call;
    // Checked first, so that a caller cannot fill the metrics with names.
    if tool != READ_RESOURCE && definitions().all(|known| known.name != tool) {
        return Err(no_such_tool(&tool));
    }
    service.metrics.count_call(&tool);
    let upload_url = origin.as_ref().map(|origin| format!("{origin}/v1/videos"));
    let upload_url = upload_url.filter(|_| arguments.get("path").is_some_and(Value::is_string));
    let caller = Caller {
        interactive,
        progress,
        origin,
        ..caller
    };
    Box::pin(run(service, &tool, arguments, &caller))
        .await
        .map_err(|cause| {
            service.metrics.count_error(cause.code);
            suggest_upload(cause, upload_url)
        })
}

async fn run(
    service: &Service,
    tool: &str,
    args: Map<String, Value>,
    caller: &Caller,
) -> Result<Answer> {
    let Service {
        captions,
        clips,
        disk,
        jobs,
        preparations,
        search,
        settings,
        sources,
        speech,
        transcripts,
        ..
    } = service;
    match tool {
        "get_video_info" => Answer::of(
            &get_video_info(
                jobs,
                preparations,
                sources,
                transcripts,
                parse(args)?,
                caller,
            )
            .await?,
        ),
        "get_subtitles" => {
            Answer::of(&get_subtitles(captions, sources, transcripts, parse(args)?, caller).await?)
        }
        "transcribe_video" => Answer::of(
            &transcribe_video(jobs, sources, speech, transcripts, parse(args)?, caller).await?,
        ),
        "read_transcript" => Answer::of(&read_transcript(jobs, transcripts, parse(args)?).await?),
        "edit_transcript" => Answer::of(
            &edit_transcript(jobs, preparations, sources, transcripts, parse(args)?).await?,
        ),
        "get_clip" => Answer::of(&get_clip(clips, jobs, sources, parse(args)?, caller).await?),
        "list_transcripts" => Answer::of(&list_transcripts(search, parse(args)?).await?),
        "get_job_status" => Answer::of(
            &get_job_status(clips, jobs, preparations, transcripts, parse(args)?, caller).await?,
        ),
        "search_videos" => {
            Answer::of(&search_videos(jobs, preparations, search, link_to, parse(args)?).await?)
        }
        "prepare_video" => Answer::of(
            &prepare_video(jobs, preparations, sources, speech, parse(args)?, caller).await?,
        ),
        "read_timeline" => Answer::of(&read_timeline(jobs, preparations, parse(args)?).await?),
        "preview_frames" => {
            let reply = preview_frames(jobs, preparations, parse(args)?).await?;
            Answer::with_images(&reply, &reply.images)
        }
        "get_frames" => {
            let reply = get_frames(jobs, preparations, sources, parse(args)?, caller).await?;
            Answer::with_images(&reply, &reply.images)
        }
        "add_playlist" => {
            let limits = &settings.limits;
            Answer::of(&add_playlist(disk, jobs, limits, speech, parse(args)?, caller).await?)
        }
        "delete_job" => Answer::of(&delete_job(clips, jobs, preparations, parse(args)?).await?),
        "delete_video" => Answer::of(
            &delete_video(disk, jobs, preparations, sources, transcripts, parse(args)?).await?,
        ),
        "doctor" => {
            let DoctorArgs {} = parse(args)?;
            Answer::of(&doctor(jobs, settings, speech).await)
        }
        READ_RESOURCE => resources::read(jobs, preparations, parse(args)?).await,
        _ => Err(no_such_tool(tool)),
    }
}

fn no_such_tool(name: &str) -> Error {
    error!(NotFound, "There is no tool {:?}.", excerpt(name, 60))
}

/// A remote caller's `path` often names a file on its own machine.
fn suggest_upload(mut cause: Error, upload_url: Option<String>) -> Error {
    if let (Code::PathNotAllowed | Code::NotFound, Some(url)) = (cause.code, upload_url) {
        cause.message += &format!(
            " If the file is on your machine, upload it and pass the video_id that comes back: \
             curl -X POST -T FILE '{url}?name=NAME' (with -H 'Authorization: Bearer TOKEN' if you \
             use one)"
        );
    }
    cause
}

fn parse<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|cause| {
        let mut problem = cause.to_string();
        for integer in ["usize", "u64", "u32", "u8"] {
            problem = problem.replace(
                &format!("expected {integer}"),
                "expected a whole number that is not negative",
            );
        }
        error!(
            InvalidArgument,
            "{}",
            excerpt(&problem.replace("expected f64", "expected a number"), 700)
        )
    })
}
