//! Runs one job for each source: several at once, with progress bars, and cancelled on Ctrl-C.

use super::{FAILURE, INTERRUPTED, SUCCESS, print};
use crate::cli::Cli;
use crate::connect;
use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use video_mcp_core::{Error, JobId, SourceKind, VideoId, error, text};
use video_mcp_server::{Call, Endpoint};
use video_mcp_service::Access;
use video_mcp_service::operations::{DeleteJobReply, JobReply};

/// Enough to fill the model's batches from short files.
const AT_ONCE: usize = 8;
const REDRAW_SECONDS: f64 = 0.3;
const BAR_STEPS: u64 = 1000;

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

#[derive(clap::Args)]
pub struct SpeakersFlag {
    /// Label who speaks. Give how many people do, if you know
    #[arg(long, value_name = "COUNT", num_args = 0..=1, require_equals = true)]
    speakers: Option<Option<i64>>,
}

impl SpeakersFlag {
    pub fn argument(&self) -> Value {
        json!(
            self.speakers
                .map(|count| count.map_or(json!(true), Value::from))
        )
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

    pub async fn call<R: DeserializeOwned>(
        &self,
        tool: &str,
        arguments: Value,
    ) -> Result<R, Error> {
        let call = Call {
            interactive: true,
            ..Call::new(tool, arguments)
        };
        self.endpoint.call(call).await?.into_reply()
    }

    pub async fn status(&self, job_id: &JobId, wait_sec: f64) -> Result<JobReply, Error> {
        self.call(
            "get_job_status",
            json!({"job_id": job_id, "wait_sec": wait_sec}),
        )
        .await
    }

    /// Hands each finished job to `deliver`, in the order of `sources`, and prints what that
    /// returns. One failure does not stop the rest. Returns the exit status.
    pub async fn each(
        &self,
        sources: &[String],
        tool: &str,
        arguments: Value,
        mut deliver: impl AsyncFnMut(&str, JobReply) -> Result<String>,
    ) -> Result<i32> {
        let jobs = stream::iter(sources)
            .map(async |source| (source, self.run(source, tool, arguments.clone()).await));
        let mut jobs = std::pin::pin!(jobs.buffered(AT_ONCE));
        let mut status = SUCCESS;
        while let Some((source, reply)) = jobs.next().await {
            let Some(reply) = reply.transpose().filter(|_| !self.is_interrupted()) else {
                continue;
            };
            for warning in reply.iter().flat_map(|reply| &reply.job.warnings) {
                self.bars
                    .suspend(|| eprintln!("warning: {source}: {warning}"));
            }
            match async { deliver(source, reply?).await }.await {
                Ok(output) => self
                    .bars
                    .suspend(|| std::io::stdout().write_all(output.as_bytes()))?,
                Err(cause) => status = self.bars.suspend(|| self.report(source, cause))?,
            }
        }
        Ok(if self.is_interrupted() {
            INTERRUPTED
        } else {
            status
        })
    }

    /// Prints one source's failure, and returns its exit status.
    fn report(&self, source: &str, cause: anyhow::Error) -> Result<i32> {
        if self.json {
            let error = cause.downcast_ref::<Error>().cloned();
            let error = error.unwrap_or_else(|| Error::internal(format!("{cause:#}")));
            print(json!({"source": source, "error": error}))?;
        }
        Ok(super::report(&cause.context(source.to_owned())).max(FAILURE))
    }

    /// `None` after an interruption, which cancels the job.
    pub async fn run(
        &self,
        source: &str,
        tool: &str,
        mut arguments: Value,
    ) -> Result<Option<JobReply>> {
        name_source(&mut arguments, source)?;
        if self.is_interrupted() {
            return Ok(None);
        }
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg:<32}")?;
        let bar = ProgressBar::new(BAR_STEPS).with_style(style);
        let bar = self.bars.add(bar.with_prefix(text::excerpt(source, 30)));
        let mut reply: JobReply = self.call(tool, arguments).await?;
        while reply.job.status.is_unfinished() {
            let job = reply.job;
            if self.is_interrupted() {
                let _: DeleteJobReply = self
                    .call("delete_job", json!({"job_id": job.job_id}))
                    .await?;
                return Ok(None);
            }
            let left = job
                .eta_sec
                .map(|eta| HumanDuration(Duration::from_secs(eta)));
            let left = left.map(|left| format!(", {left:#} left"));
            bar.set_message(job.stage + &left.unwrap_or_default());
            bar.set_position((job.progress * BAR_STEPS as f64) as u64);
            reply = self.status(&job.job_id, REDRAW_SECONDS).await?;
        }
        bar.finish_and_clear();
        match reply.job.error {
            Some(cause) => Err(cause.into()),
            None => Ok(Some(reply)),
        }
    }
}

/// Sets `path`, `video_id` or `url`, whichever the source is.
fn name_source(arguments: &mut Value, source: &str) -> Result<()> {
    if Path::new(source).exists() {
        arguments["path"] = std::path::absolute(source)?.display().to_string().into();
        return Ok(());
    }
    let is_link = ["://", "youtube.com/", "youtu.be/"]
        .iter()
        .any(|mark| source.contains(mark));
    let field = match source.parse::<VideoId>().map(|id| id.kind()) {
        Ok(SourceKind::File) => "video_id",
        Ok(SourceKind::Youtube) => "url",
        Err(_) if is_link => "url",
        Err(_) => bail!(error!(
            NotFound,
            "There is no such file, and it is not a YouTube link."
        )),
    };
    arguments[field] = source.into();
    Ok(())
}
