//! Somewhere that tools can be called: this process, the daemon's socket, or a remote box.

use crate::tools;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::Arc;
use tokio::sync::mpsc;
use video_mcp_core::Result;
use video_mcp_service::{Caller, Progress, Reply, Service};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// See [`Caller::impatient`].
    pub impatient: bool,
    #[serde(skip)]
    pub progress: Option<mpsc::Sender<Progress>>,
    #[serde(skip)]
    pub upload_url: Option<String>,
}

impl Call {
    /// `arguments` is a JSON object.
    pub fn new(tool: &str, arguments: Value) -> Self {
        let arguments = if let Value::Object(arguments) = arguments {
            arguments
        } else {
            Map::new()
        };
        Self {
            tool: tool.to_owned(),
            arguments,
            ..Self::default()
        }
    }
}

/// A [`Reply`] in the form in which it travels.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub fields: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<EncodedImage>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EncodedImage {
    pub label: String,
    pub mime_type: String,
    pub base64: String,
}

impl From<Reply> for Answer {
    fn from(Reply { fields, images }: Reply) -> Self {
        let encode = |image: video_mcp_service::Image| EncodedImage {
            label: image.label,
            mime_type: image.mime_type,
            base64: BASE64_STANDARD.encode(image.bytes),
        };
        Self {
            fields,
            images: images.into_iter().map(encode).collect(),
        }
    }
}

pub trait Endpoint: Send + Sync {
    fn call(&self, call: Call) -> BoxFuture<'_, Result<Answer>>;
}

pub struct InProcess(pub Arc<Service>);

impl Endpoint for InProcess {
    fn call(&self, call: Call) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(tools::dispatch(&self.0, call, Caller::default()))
    }
}
