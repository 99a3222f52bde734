//! Runs one job for each source: several at once, with progress bars, and cancelled on Ctrl-C.

use super::{FAILURE, INTERRUPTED, SUCCESS, plain, print, rows};
use crate::cli::Cli;
use crate::connect;
use anyhow::Result;
use futures::{StreamExt, stream};
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use video_mcp_core::{Error, VideoId, error, text};
use video_mcp_server::{Call, Endpoint};
use video_mcp_service::Access;

/// Enough to fill the model's batches from short files.
const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct RangeFlags {
    /// Start here, in seconds or [h:]m:s
    #[arg(long, value_parser = seconds)]
    start: Option<f64>,
    /// End here, in seconds or [h:]m:s
    #[arg(long, value_parser = seconds)]
    end: Option<f64>,
}

impl RangeFlags {
    pub fn argument(&self) -> Value {
        json!({"start_time_seconds": self.start, "end_time_seconds": self.end})
    }
}

fn seconds(text: &str) -> Result<f64, std::num::ParseFloatError> {
    text.split(':')
        .try_fold(0.0, |total, part| Ok(total * 60.0 + part.parse::<f64>()?))
}

pub struct Runner {
    pub endpoint: Arc<dyn Endpoint>,
    json: bool,
    bars: MultiProgress,
    interrupted: CancellationToken,
}

impl Runner {
    /// A file named on the command line needs no allowed folder.
    pub fn new(cli: &Cli) -> Result<Self> {
        let interrupted = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, interrupted) = (signal(kind)?, interrupted.clone());
            tokio::spawn(async move {
                signals.recv().await;
                interrupted.cancel();
                signals.recv().await;
                std::process::exit(INTERRUPTED);
            });
        }
        Ok(Self {
            endpoint: connect::endpoint(cli, Access::anywhere())?,
            json: cli.json,
            bars: MultiProgress::new(),
            interrupted,
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.is_cancelled()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Error> {
        Ok(self
            .endpoint
            .call(Call {
                impatient: true,
                ..Call::new(tool, arguments)
            })
            .await?
            .fields
            .into())
    }

    /// Hands each finished job to `deliver`, in the order of `sources`, and prints what that returns.
    /// One failure does not stop the rest. Returns the exit status.
    pub async fn each(
        &self,
        sources: &[String],
        (tool, arguments): (&str, Value),
        mut deliver: impl AsyncFnMut(&str, Value) -> Result<String>,
    ) -> Result<i32> {
        let jobs = stream::iter(sources)
            .map(async |source| (source, self.run(source, tool, arguments.clone()).await));
        let (mut jobs, mut status) = (std::pin::pin!(jobs.buffered(AT_ONCE)), SUCCESS);
        while let Some((source, job)) = jobs.next().await {
            if self.interrupted.is_cancelled() {
                continue;
            }
            for warning in job.iter().flat_map(|job| rows(&job["warnings"])) {
                self.bars
                    .suspend(|| eprintln!("warning: {source}: {}", plain(warning)));
            }
            match async { deliver(source, job?).await }.await {
                Ok(output) => self.bars.suspend(|| {
                    std::io::Write::write_all(&mut std::io::stdout(), output.as_bytes())
                })?,
                Err(cause) => {
                    if self.json {
                        let error = cause
                            .downcast_ref::<Error>()
                            .cloned()
                            .unwrap_or_else(|| Error::internal(format!("{cause:#}")));
                        self.bars
                            .suspend(|| print(json!({"source": source, "error": error})))?;
                    }
                    status = self
                        .bars
                        .suspend(|| super::report(&cause.context(source.clone())))
                        .max(FAILURE);
                }
            }
        }
        Ok(if self.interrupted.is_cancelled() {
            INTERRUPTED
        } else {
            status
        })
    }

    async fn run(&self, source: &str, tool: &str, mut arguments: Value) -> Result<Value> {
        let is_link = source.contains("://")
            || source.contains("youtube.com/")
            || source.contains("youtu.be/");
        match source.parse::<VideoId>() {
            _ if Path::new(source).exists() => {
                arguments["path"] = std::path::absolute(source)?.display().to_string().into()
            }
            Ok(id) if id.is_local() => arguments["video_id"] = source.into(),
            Err(_) if !is_link => {
                return Err(error!(
                    NotFound,
                    "There is no such file, and it is not a YouTube link."
                )
                .into());
            }
            _ => arguments["url"] = source.into(),
        }
        if self.interrupted.is_cancelled() {
            return Ok(Value::Null);
        }
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg:<32}")?;
        let bar = self.bars.add(
            ProgressBar::new(1000)
                .with_style(style)
                .with_prefix(text::excerpt(source, 30)),
        );
        let mut job = self.call(tool, arguments).await?;
        while job["status"] == "queued" || job["status"] == "running" {
            if self.interrupted.is_cancelled() {
                return Ok(self
                    .call("delete_job", json!({"job_id": job["job_id"]}))
                    .await?);
            }
            let left = job["eta_sec"]
                .as_u64()
                .map(|eta| format!(", {:#} left", HumanDuration(Duration::from_secs(eta))));
            bar.set_message(plain(&job["stage"]) + &left.unwrap_or_default());
            bar.set_position((job["progress"].as_f64().unwrap_or_default() * 1000.0) as u64);
            job = self
                .call(
                    "get_job_status",
                    json!({"job_id": job["job_id"], "wait_sec": 0.3}),
                )
                .await?;
        }
        bar.finish_and_clear();
        serde_json::from_value::<Option<Error>>(job["error"].clone())?
            .map_or(Ok(job), |cause| Err(cause.into()))
    }
}
