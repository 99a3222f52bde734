//! A daemon on another machine, reached over HTTP. A local file is uploaded first.

use futures::future::BoxFuture;
use reqwest::{RequestBuilder, Url, header};
use serde::Deserialize;
use std::path::Path;
use std::time::Duration;
use video_mcp_core::{Error, Result, error, fail};
use video_mcp_server::{Answer, Call, Endpoint};

use video_mcp_service::Access;

pub struct Remote {
    base: String,
    token: Option<String>,
    /// Which of this machine's files may be uploaded.
    access: Access,
    http: reqwest::Client,
}

#[derive(Deserialize)]
struct Failure {
    error: Error,
}

impl Remote {
    /// The address may be the one that MCP clients are given.
    pub fn new(server: &Url, token: Option<String>, access: Access) -> anyhow::Result<Self> {
        let base = server
            .as_str()
            .trim_end_matches('/')
            .trim_end_matches("/mcp")
            .to_owned();
        Ok(Self {
            base,
            token,
            access,
            http: reqwest::Client::builder()
                .connect_timeout(Duration::from_secs(15))
                .build()?,
        })
    }

    fn post(&self, route: &str) -> RequestBuilder {
        self.token.iter().fold(
            self.http.post(format!("{}{route}", self.base)),
            RequestBuilder::bearer_auth,
        )
    }

    async fn send(&self, request: RequestBuilder) -> Result<Answer> {
        let unreachable = |cause: reqwest::Error| {
            error!(
                DownloadFailed,
                "{} does not answer ({:#}). Check --server.",
                self.base,
                anyhow::Error::from(cause.without_url())
            )
        };
        let response = request.send().await.map_err(unreachable)?;
        let (status, body) = (
            response.status(),
            response.bytes().await.map_err(unreachable)?,
        );
        match (
            serde_json::from_slice::<Failure>(&body),
            serde_json::from_slice(&body),
        ) {
            (_, Ok(answer)) if status.is_success() => Ok(answer),
            (Ok(Failure { error }), _) => Err(error),
            _ => fail!(
                DownloadFailed,
                "{} answered {status}, and not as video-mcp would. Check --server and any proxy \
                 before it.",
                self.base
            ),
        }
    }

    async fn upload(&self, path: &Path) -> Result<serde_json::Value> {
        let file =
            tokio::fs::File::from_std(tokio::task::block_in_place(|| self.access.open(path))?.file);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let request = self
            .post("/v1/videos")
            .query(&[("name", &name)])
            .header(header::CONTENT_LENGTH, file.metadata().await?.len());
        let body =
            reqwest::Body::wrap_stream(tokio_util::io::ReaderStream::with_capacity(file, 1 << 20));
        Ok(self.send(request.body(body)).await?.fields["video_id"].take())
    }
}

impl Endpoint for Remote {
    fn call(&self, mut call: Call) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(async move {
            if let Some(path) = call.arguments.get("path").and_then(|path| path.as_str()) {
                // A refusal in the middle of an upload would show only as a broken connection.
                self.send(self.post("/v1/call").json(&Call::new(
                    "list_transcripts",
                    serde_json::json!({"limit": 1}),
                )))
                .await?;
                let video_id = self.upload(Path::new(path)).await?;
                call.arguments.remove("path");
                call.arguments.insert("video_id".to_owned(), video_id);
            }
            self.send(self.post("/v1/call").json(&call)).await
        })
    }
}
