//! Fetches one file of a Hugging Face repository, resuming where an earlier try stopped.

use reqwest::{Client, StatusCode, Url, header, redirect};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use video_mcp_core::{Error, Result, digest, error, fail};

const ATTEMPTS: usize = 4;

pub struct Hub {
    base: String,
    following: Client,
    /// The checksum is on the hub's own reply, not on that of the host it redirects to.
    direct: Client,
}

impl Hub {
    pub fn new(endpoint: &str, repository: &str) -> Result<Self> {
        let client = |redirects| {
            let builder = Client::builder()
                .connect_timeout(Duration::from_secs(30))
                .read_timeout(Duration::from_secs(300));
            builder.redirect(redirects).build().map_err(Error::internal)
        };
        Ok(Self {
            base: format!(
                "{}/{repository}/resolve/main",
                endpoint.trim_end_matches('/')
            ),
            following: client(redirect::Policy::default())?,
            direct: client(redirect::Policy::none())?,
        })
    }

    /// Puts `name` in `folder`, and reports bytes held and expected. `None` if there is no such file.
    pub async fn fetch(
        &self,
        name: &str,
        folder: &Path,
        report: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Option<PathBuf>> {
        let file = folder.join(name.replace('/', "_"));
        if file.exists() {
            return Ok(Some(file));
        }
        let url: Url = format!("{}/{name}", self.base)
            .parse()
            .map_err(|_| error!(InvalidArgument, "HF_ENDPOINT is not an address."))?;
        let head = self
            .direct
            .head(url.clone())
            .send()
            .await
            .map_err(unreachable_hub)?;
        if head.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let head = head.error_for_status().map_err(unreachable_hub)?;
        let etag = ["x-linked-etag", "etag"]
            .iter()
            .find_map(|name| head.headers().get(*name)?.to_str().ok());
        let etag = etag.unwrap_or_default().trim_matches('"').to_owned();
        // Named by version, so that the bytes of two versions are never joined.
        let part = folder.join(format!("{}.part", digest(format!("{name} {etag}"))));
        let mut attempt = 1;
        while let Err(cause) = self.append_rest(&url, &part, report).await {
            if cause.code != video_mcp_core::Code::DownloadFailed || attempt == ATTEMPTS {
                return Err(cause);
            }
            attempt += 1;
        }
        let (checked, name) = (part.clone(), name.to_owned());
        tokio::task::spawn_blocking(move || verify(&checked, &etag, &name))
            .await
            .map_err(Error::internal)??;
        tokio::fs::rename(part, &file).await?;
        Ok(Some(file))
    }

    async fn append_rest(
        &self,
        url: &Url,
        part: &Path,
        report: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<()> {
        let mut file = tokio::fs::File::options()
            .create(true)
            .append(true)
            .open(part)
            .await?;
        let mut held = file.metadata().await?.len();
        let request = self.following.get(url.clone());
        let request = if held > 0 {
            request.header(header::RANGE, format!("bytes={held}-"))
        } else {
            request
        };
        let response = request.send().await.map_err(unreachable_hub)?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return Ok(());
        }
        let mut response = response.error_for_status().map_err(unreachable_hub)?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).await?;
            held = 0;
        }
        let total = held + response.content_length().unwrap_or(0);
        while let Some(chunk) = response.chunk().await.map_err(unreachable_hub)? {
            file.write_all(&chunk).await?;
            file.flush().await?;
            held += chunk.len() as u64;
            report(held, total.max(held));
        }
        Ok(())
    }
}

/// For large files the hub's ETag is their SHA-256.
fn verify(part: &Path, etag: &str, name: &str) -> Result<()> {
    if etag.len() != 64 {
        return Ok(());
    }
    let mut hasher = Sha256::new();
    std::io::copy(
        &mut std::io::BufReader::with_capacity(1 << 20, std::fs::File::open(part)?),
        &mut hasher,
    )?;
    if hex::encode(hasher.finalize()) != etag {
        std::fs::remove_file(part)?;
        fail!(
            DownloadFailed,
            "{name} arrived damaged: its checksum is wrong. Run the install again."
        );
    }
    Ok(())
}

fn unreachable_hub(cause: reqwest::Error) -> Error {
    let cause = cause.without_url();
    error!(
        DownloadFailed,
        "The model could not be downloaded ({cause}). Check the network or HF_ENDPOINT; the next install resumes."
    )
}
