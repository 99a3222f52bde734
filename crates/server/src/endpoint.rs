//! Somewhere that tools can be called: this process, the daemon's socket, or a remote box.

use crate::tools;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::Arc;
use tokio::sync::mpsc;
use video_mcp_core::{Error, Result};
use video_mcp_service::operations::Image;
use video_mcp_service::{Caller, Progress, Service};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// See [`Caller::interactive`].
    #[serde(rename = "impatient")]
    pub interactive: bool,
    #[serde(skip)]
    pub progress: Option<mpsc::Sender<Progress>>,
    /// See [`Caller::origin`].
    #[serde(skip)]
    pub origin: Option<String>,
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

/// An operation's reply in the form in which it travels.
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

impl Answer {
    pub(crate) fn of(reply: &impl Serialize) -> Result<Self> {
        Self::with_images(reply, &[])
    }

    pub(crate) fn with_images(reply: &impl Serialize, images: &[Image]) -> Result<Self> {
        let encode = |image: &Image| EncodedImage {
            label: image.label.clone(),
            mime_type: image.mime_type.to_owned(),
            base64: BASE64_STANDARD.encode(&image.bytes),
        };
        let Value::Object(fields) = serde_json::to_value(reply)? else {
            return Err(Error::internal("A reply is not a JSON object."));
        };
        Ok(Self {
            fields,
            images: images.iter().map(encode).collect(),
        })
    }

    /// The reply as its own type again, without its images.
    pub fn into_reply<R: DeserializeOwned>(self) -> Result<R> {
        Ok(serde_json::from_value(self.fields.into())?)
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
