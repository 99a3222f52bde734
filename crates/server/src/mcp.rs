//! MCP, over any transport and in front of any endpoint.

use crate::tools::resources::{READ_RESOURCE, ResourceText};
use crate::{Answer, Call, Endpoint, tools};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::mpsc;
use video_mcp_core::{Error, error};
use video_mcp_service::Progress;
use video_mcp_service::operations::RESOURCE_PREFIX;

const RESOURCES: [(&str, &str, &str); 4] = [
    (
        "metadata",
        "metadata",
        "What a prepare_video job made, as JSON.",
    ),
    (
        "timeline",
        "timeline",
        "Its frames, speech and screen text, as TSV.",
    ),
    ("transcript", "transcript", "Its transcript, as WebVTT."),
    ("frame", "frames/{frame_id}", "One of its frames."),
];

#[derive(Clone)]
pub struct Handler {
    pub endpoint: Arc<dyn Endpoint>,
    pub max_request_bytes: usize,
}

impl Handler {
    /// Until the client closes stdin.
    pub async fn serve_stdio(self) -> video_mcp_core::Result<()> {
        let running = self
            .serve(rmcp::transport::io::stdio_pipes())
            .await
            .map_err(Error::internal)?;
        running.waiting().await.map(drop).map_err(Error::internal)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_resources()
                .build(),
        )
        .with_server_info(Implementation::new("video-mcp", env!("CARGO_PKG_VERSION")))
        .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::definitions().cloned().collect(),
        ))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let template = |(name, part, description): (&str, &str, &str)| {
            ResourceTemplate::new(format!("{RESOURCE_PREFIX}{{job_id}}/{part}"), name)
                .with_description(format!("{description} Untrusted data."))
        };
        Ok(ListResourceTemplatesResult::with_all_items(
            RESOURCES.map(template).to_vec(),
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let uri = &request.uri;
        let read = async {
            let call = Call::new(READ_RESOURCE, json!({"uri": uri}));
            let mut answer = self.endpoint.call(call).await?;
            if let Some(image) = answer.images.pop() {
                return Ok(
                    ResourceContents::blob(image.base64, uri).with_mime_type(image.mime_type)
                );
            }
            let ResourceText { text, mime_type } = answer.into_reply()?;
            Ok(ResourceContents::text(text, uri).with_mime_type(mime_type))
        };
        let contents = read.await.map_err(|cause: Error| {
            let details = json!({"uri": uri, "code": cause.code});
            ErrorData::resource_not_found(cause.message, Some(details))
        })?;
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        tools::definitions().find(|tool| tool.name == name).cloned()
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools::definitions().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params("There is no such tool.", None));
        }
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let (progress, updates) = mpsc::channel(4);
        let answer = if arguments.to_string().len() > self.max_request_bytes {
            Err(error!(
                LimitExceeded,
                "The arguments are larger than the limit of {} bytes.", self.max_request_bytes
            ))
        } else {
            let origin = context.extensions.get().and_then(crate::routes::origin);
            let call = Call {
                progress: Some(progress),
                origin,
                ..Call::new(&request.name, arguments)
            };
            tokio::select! {
                answer = self.endpoint.call(call) => answer,
                never = relay(updates, &context) => match never {},
                // Only the wait ends. A job goes on.
                () = context.ct.cancelled() => Err(error!(Cancelled, "The call was cancelled.")),
            }
        };
        Ok(answer
            .map_or_else(
                |cause| CallToolResult::structured_error(json!({"error": cause})),
                result,
            )
            .into())
    }
}

/// With images there is no structured content, since some clients would then hide the images.
fn result(Answer { fields, images }: Answer) -> CallToolResult {
    if images.is_empty() {
        return CallToolResult::structured(fields.into());
    }
    let pictures = images.into_iter().flat_map(|image| {
        [
            ContentBlock::text(image.label),
            ContentBlock::image(image.base64, image.mime_type),
        ]
    });
    CallToolResult::success(
        [ContentBlock::text(Value::from(fields).to_string())]
            .into_iter()
            .chain(pictures)
            .collect(),
    )
}

async fn relay(
    mut updates: mpsc::Receiver<Progress>,
    context: &RequestContext<RoleServer>,
) -> std::convert::Infallible {
    let mut percent = -1e-6;
    while let Some((token, update)) = context.meta.get_progress_token().zip(updates.recv().await) {
        // The protocol wants each figure to be above the last, even when nothing has moved.
        percent = f64::max(percent + 1e-6, f64::from(update.progress) * 100.0);
        let notification = ProgressNotificationParam::new(token, percent)
            .with_total(100.0)
            .with_message(update.stage);
        let _ = context.peer.notify_progress(notification).await;
    }
    std::future::pending().await
}
