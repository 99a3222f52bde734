//! The calls that we make to yt-dlp.

use super::extraction::{Extraction, Format};
use super::failure;
use crate::process::{Exit, Program, Tool};
use serde_json::{Value, json};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;
use tokio::sync::Semaphore;
use video_mcp_core::captions::{self, Track};
use video_mcp_core::{Result, SourceKind, VideoId, error, fail, text};

/// Where Python finds its packages, certificates and proxy.
const INHERITED: [&str; 10] = [
    "HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];
const MAX_REPORT_BYTES: u64 = 64 << 20;
const AT_ONCE: usize = 4;

#[derive(Clone, Debug)]
pub struct Settings {
    pub command: PathBuf,
    /// Used if it exists.
    pub cookies: PathBuf,
    pub proxy: Option<String>,
    /// Where yt-dlp keeps solved player data.
    pub cache: PathBuf,
    /// Where each call gets a private folder.
    pub scratch: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Playlist {
    pub title: String,
    pub videos: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: VideoId,
    pub title: String,
    /// Set if the list itself shows that the video cannot be had.
    pub unavailable: Option<video_mcp_core::Error>,
}

pub struct YtDlp {
    settings: Settings,
    running: Semaphore,
}

impl YtDlp {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            running: Semaphore::new(AT_ONCE),
        }
    }

    pub fn program(&self) -> Program {
        Program::YtDlp(self.settings.command.clone())
    }

    pub async fn extract(&self, id: &VideoId) -> Result<Extraction> {
        let (mut tool, _folder) = self.command().await?;
        tool.flags("--no-playlist --use-extractors youtube -J --")
            .args([id.as_str()]);
        Extraction::parse(id, &self.report(tool).await?)
    }

    pub async fn playlist(&self, url: &str, max_videos: usize) -> Result<Playlist> {
        let (mut tool, _folder) = self.command().await?;
        tool.flags("--use-extractors youtube:tab --flat-playlist -J -I")
            .args([&format!("1:{max_videos}"), "--", url]);
        let report: Value = serde_json::from_slice(&self.report(tool).await?)?;
        let title = |item: &Value| {
            text::excerpt(
                &text::one_line(item["title"].as_str().unwrap_or_default()),
                200,
            )
        };
        let entry = |item: &Value| {
            let reason = match item["title"]
                .as_str()
                .filter(|_| item["duration"].is_null())
            {
                Some("[Private video]") => Some("ERROR: Private video"),
                Some("[Deleted video]") => Some("ERROR: Video unavailable"),
                _ => None,
            };
            Some(Entry {
                id: item["id"].as_str()?.parse().ok()?,
                title: title(item),
                unavailable: reason.map(failure::explain),
            })
        };
        let mut videos: Vec<Entry> = report["entries"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(entry)
            .collect();
        let mut seen = std::collections::HashSet::new();
        videos.retain(|entry| match entry.id.kind() {
            SourceKind::Youtube => seen.insert(entry.id.clone()),
            // A list from outside must not name what is in this library.
            SourceKind::File => false,
        });
        Ok(Playlist {
            title: title(&report),
            videos,
        })
    }

    /// Through yt-dlp, since YouTube wants caption requests to look like a browser's.
    pub async fn captions(&self, extraction: &Extraction, track: &Track) -> Result<Vec<u8>> {
        let undelivered = |reason: &str| {
            error!(
                CaptionsUnavailable,
                "YouTube did not deliver the captions: {reason}."
            )
        };
        let mut reason = "it lists none that can be read".to_owned();
        for entry in extraction.caption_entries(track) {
            let (mut tool, folder) = self
                .replaying(json!({"subtitles": {"track": [entry]}}))
                .await?;
            // Only with --ignore-errors does it say why a caption failed.
            tool.flags("--ignore-errors --ignore-no-formats-error --skip-download")
                .flags("--write-subs --sub-langs track --retries 1");
            let (_, exit) = self
                .run(
                    tool.args(["--paths".as_ref(), folder.path()])
                        .flags("-o captions"),
                )
                .await?;
            let file = folder.path().join(format!(
                "captions.track.{}",
                entry["ext"].as_str().unwrap_or_default()
            ));
            match fs_err::tokio::metadata(&file).await {
                Ok(found) if found.len() <= captions::MAX_BYTES => {
                    return Ok(fs_err::tokio::read(file).await?);
                }
                Ok(_) => reason = "they are too large".to_owned(),
                Err(_) if exit.log.contains("HTTP Error 429") => {
                    return Err(failure::rate_limited());
                }
                Err(_) if failure::is_outage(&exit.log) => {
                    return Err(undelivered(&exit.reason()).transient());
                }
                Err(_) if exit.log.contains("any data blocks") => {
                    reason = "its reply was empty".to_owned()
                }
                Err(_) => reason = exit.reason(),
            }
            // Another format is worth a request only if this one does not exist.
            if !exit.log.contains("HTTP Error 404") {
                break;
            }
        }
        Err(undelivered(&reason))
    }

    /// Downloads a whole stream. For those that come in fragments, which cannot be read by range.
    pub async fn download(&self, format: &Format, to: &Path, max_bytes: u64) -> Result<()> {
        let (mut tool, folder) = self.replaying(json!({"formats": [format.raw]})).await?;
        tool.flags("--abort-on-unavailable-fragments --fixup never --no-progress")
            .flags("-f b* -o media --max-filesize");
        tool.args([max_bytes.to_string()])
            .args(["--paths".as_ref(), folder.path()])
            .patience(Duration::from_secs(3600));
        let (_, exit) = tool.output(1 << 20).await?;
        if !exit.success {
            return Err(failure::explain(&exit.log));
        }
        let downloaded = folder.path().join("media");
        // Past --max-filesize it exits 0 and writes nothing.
        if !downloaded.exists() {
            fail!(
                LimitExceeded,
                "The stream is larger than {max_bytes} bytes (VIDEO_MCP_MAX_SOURCE_GIB)."
            );
        }
        Ok(fs_err::tokio::rename(downloaded, to).await?)
    }

    /// A command that works from part of an earlier report. With no `webpage_url` in it, yt-dlp
    /// cannot answer a failure by extracting again.
    async fn replaying(&self, mut report: Value) -> Result<(Tool, TempDir)> {
        let (mut tool, folder) = self.command().await?;
        for key in ["id", "title", "extractor", "extractor_key"] {
            report[key] = "youtube".into();
        }
        let file = folder.path().join("report.json");
        fs_err::tokio::write(&file, report.to_string()).await?;
        tool.flags("--use-extractors youtube --load-info-json")
            .args([file]);
        Ok((tool, folder))
    }

    async fn command(&self) -> Result<(Tool, TempDir)> {
        let folder = TempDir::new_in(&self.settings.scratch)?;
        let mut tool = Tool::new(self.program());
        tool.inherit(&INHERITED).env("TMPDIR", folder.path());
        tool.flags(
            "--ignore-config --no-plugin-dirs --no-remote-components --color never --cache-dir",
        )
        .args([&self.settings.cache]);
        if let Some(proxy) = &self.settings.proxy {
            // Not an argument, which every user of the machine could read.
            tool.env("http_proxy", proxy)
                .env("https_proxy", proxy)
                .env("no_proxy", "");
        }
        match fs_err::tokio::read(&self.settings.cookies).await {
            // A copy, since yt-dlp rewrites the file. It also rejects a byte-order mark.
            Ok(cookies) => {
                let copy = folder.path().join("cookies.txt");
                fs_err::tokio::write(
                    &copy,
                    cookies
                        .strip_prefix(b"\xef\xbb\xbf")
                        .unwrap_or(&cookies)
                        .trim_ascii_start(),
                )
                .await?;
                tool.args(["--cookies".as_ref(), copy.as_path()]);
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => {
                let unreadable = error!(
                    DownloadFailed,
                    "The cookies file cannot be read ({}): the operator should check COOKIES_FILE.",
                    cause.kind()
                );
                return Err(unreadable.caused_by(cause));
            }
        }
        Ok((tool, folder))
    }

    async fn run(&self, tool: &mut Tool) -> Result<(Vec<u8>, Exit)> {
        let _turn = self.running.acquire().await;
        tool.output(MAX_REPORT_BYTES).await
    }

    async fn report(&self, mut tool: Tool) -> Result<Vec<u8>> {
        let (json, exit) = self.run(&mut tool).await?;
        if exit.success {
            Ok(json)
        } else {
            Err(failure::explain(&exit.log))
        }
    }
}
