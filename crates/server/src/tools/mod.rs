//! The table of tools, from which both the list and the dispatch are made.

mod catalog;
mod schema;

pub use catalog::INSTRUCTIONS;

use crate::{Answer, Call};
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::sync::{Arc, LazyLock};
use video_mcp_core::{Result, error, text::excerpt};
use video_mcp_service::{Caller, Reply, Service};

type Handler =
    for<'a> fn(&'a Arc<Service>, Map<String, Value>, &'a Caller) -> BoxFuture<'a, Result<Reply>>;

struct Entry {
    definition: rmcp::model::Tool,
    handler: Handler,
}

/// Not a tool, but it reaches the service the same way.
pub const READ_RESOURCE: &str = "read_resource";

static TOOLS: LazyLock<Vec<Entry>> = LazyLock::new(catalog::tools);

pub fn definitions() -> impl Iterator<Item = &'static rmcp::model::Tool> {
    TOOLS.iter().map(|entry| &entry.definition)
}

pub(crate) async fn dispatch(service: &Arc<Service>, call: Call, caller: Caller) -> Result<Answer> {
    let Call {
        tool,
        arguments,
        impatient,
        progress,
        upload_url,
    } = call;
    let handler: Handler = match TOOLS.iter().find(|entry| entry.definition.name == tool) {
        Some(entry) => entry.handler,
        None if tool == READ_RESOURCE => |service, arguments, caller| {
            Box::pin(async move { service.read_resource(parse(arguments)?, caller).await })
        },
        None => {
            return Err(error!(
                NotFound,
                "There is no tool {:?}.",
                excerpt(&tool, 60)
            ));
        }
    };
    service.count_call(&tool);
    let reply = handler(
        service,
        arguments,
        &Caller {
            impatient,
            progress,
            upload_url,
            ..caller
        },
    )
    .await;
    reply
        .map(Answer::from)
        .inspect_err(|cause| service.count_error(cause.code))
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
