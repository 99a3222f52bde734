//! Fetches one file of a repository, resuming where an earlier try stopped.

use crate::{InstallProgress, OnProgress};
use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, StatusCode, Url, header, redirect};
use sha2::{Digest, Sha256};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use video_mcp_core::{Code, Error, Result, digest, error, fail};

const RETRIES: usize = 3;
/// Each later pause is twice as long.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const SHA256_HEX_DIGITS: usize = 64;

/// A file whose bytes are known beforehand.
pub struct Pinned {
    pub repository: &'static str,
    pub revision: &'static str,
    pub file: &'static str,
    pub sha256: &'static str,
}

impl Pinned {
    /// The file's name without its folders.
    pub fn name(&self) -> &'static str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// Blocks.
    pub fn is_in(&self, folder: &Path) -> bool {
        sha256_of(&folder.join(self.name())).is_ok_and(|found| found == self.sha256)
    }
}

/// One revision of a repository on a hub.
pub struct Repository {
    base_url: String,
    following_redirects: Client,
    /// The checksum is on the hub's own reply, not on that of the host it redirects to.
    direct: Client,
}

impl Repository {
    pub fn new(endpoint: &str, name: &str, revision: &str) -> Result<Self> {
        let client = |redirects| {
            Client::builder()
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(READ_TIMEOUT)
                .redirect(redirects)
                .build()
                .map_err(Error::internal)
        };
        Ok(Self {
            base_url: format!(
                "{}/{name}/resolve/{revision}",
                endpoint.trim_end_matches('/')
            ),
            following_redirects: client(redirect::Policy::default())?,
            direct: client(redirect::Policy::none())?,
        })
    }

    /// Puts the file `name` in `folder`, and returns its path. `None` if the hub has no such file.
    /// Without `sha256`, the hub's own checksum is taken.
    pub async fn fetch(
        &self,
        name: &str,
        sha256: Option<&str>,
        folder: &Path,
        on_progress: OnProgress<'_>,
    ) -> Result<Option<PathBuf>> {
        let file = folder.join(name.replace('/', "_"));
        if file.exists() {
            return Ok(Some(file));
        }
        let url = Url::parse(&format!("{}/{name}", self.base_url)).map_err(|cause| {
            error!(
                InvalidArgument,
                "The model hub's setting, such as HF_ENDPOINT, is not an address."
            )
            .caused_by(cause)
        })?;
        let etag = match sha256 {
            Some(pinned) => Some(pinned.to_owned()),
            None => self.etag(&url).await?,
        };
        let Some(etag) = etag else {
            return Ok(None);
        };
        // It is named by version, so that the bytes of two versions are never joined.
        let part = folder.join(format!("{}.part", digest(format!("{name} {etag}"))));
        let pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_times(RETRIES);
        (|| self.append_rest(&url, &part, on_progress))
            .retry(pauses)
            .when(|cause| cause.code == Code::DownloadFailed)
            .notify(|cause, pause| tracing::debug!(name, ?pause, "{}", cause.with_causes()))
            .await?;
        let name = name.to_owned();
        let accept = move || {
            verify(&part, &etag, &name)?;
            fs_err::rename(part, &file)?;
            Ok(Some(file))
        };
        tokio::task::spawn_blocking(accept)
            .await
            .map_err(Error::internal)?
    }

    /// The file's version, which is empty if the hub gives none. `None` if there is no such file.
    async fn etag(&self, url: &Url) -> Result<Option<String>> {
        let request = self.direct.head(url.clone());
        let response = request.send().await.map_err(download_failed)?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let response = response.error_for_status().map_err(download_failed)?;
        let etag = ["x-linked-etag", "etag"]
            .iter()
            .find_map(|name| response.headers().get(*name)?.to_str().ok());
        Ok(Some(etag.unwrap_or_default().trim_matches('"').to_owned()))
    }

    async fn append_rest(&self, url: &Url, part: &Path, on_progress: OnProgress<'_>) -> Result<()> {
        let mut file = fs_err::tokio::OpenOptions::new()
            .create(true)
            .append(true)
            .open(part)
            .await?;
        let mut bytes = file.metadata().await?.len();
        let mut request = self.following_redirects.get(url.clone());
        if bytes > 0 {
            request = request.header(header::RANGE, format!("bytes={bytes}-"));
        }
        let response = request.send().await.map_err(download_failed)?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return Ok(());
        }
        let mut response = response.error_for_status().map_err(download_failed)?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).await?;
            bytes = 0;
        }
        let expected = bytes + response.content_length().unwrap_or(0);
        while let Some(chunk) = response.chunk().await.map_err(download_failed)? {
            file.write_all(&chunk).await?;
            file.flush().await?;
            bytes += chunk.len() as u64;
            let total = expected.max(bytes);
            on_progress(InstallProgress::Downloading { bytes, total });
        }
        Ok(())
    }
}

/// For large files the hub's ETag is their SHA-256. A file that does not match it is removed.
fn verify(part: &Path, etag: &str, name: &str) -> Result<()> {
    if etag.len() != SHA256_HEX_DIGITS {
        return Ok(());
    }
    if sha256_of(part)? != etag {
        fs_err::remove_file(part)?;
        fail!(
            DownloadFailed,
            "{name} arrived damaged: its checksum is wrong. Run the install again."
        );
    }
    Ok(())
}

fn sha256_of(path: &Path) -> Result<String> {
    let mut hasher = digest_io::IoWrapper(Sha256::new());
    let mut input = BufReader::with_capacity(1 << 20, fs_err::File::open(path)?);
    std::io::copy(&mut input, &mut hasher)?;
    Ok(hex::encode(hasher.0.finalize()))
}

fn download_failed(cause: reqwest::Error) -> Error {
    let host = cause
        .url()
        .and_then(Url::host_str)
        .unwrap_or("its hub")
        .to_owned();
    // A redirect's address is signed.
    let cause = cause.without_url();
    error!(
        DownloadFailed,
        "The model could not be downloaded from {host} ({cause}). \
         Check the network, or the hub's setting such as HF_ENDPOINT; the next install resumes."
    )
    .caused_by(cause)
}
