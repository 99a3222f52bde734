//! `prepare`

use super::jobs::{RangeFlags, Runner};
use super::plain;
use super::transcribe::unique_name;
use crate::cli::Cli;
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
pub struct PrepareArgs {
    /// YouTube links or files
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// Copy each source's frames and files into a folder inside this one, once its screen text is read
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[arg(long, value_parser = ["auto", "token_saver", "balanced", "content_first"])]
    profile: Option<String>,
    /// Where the words come from
    #[arg(long, value_name = "POLICY")]
    #[arg(value_parser = ["creator_captions_then_whisper", "any_captions_then_whisper", "captions_only", "whisper_only", "none"])]
    transcript: Option<String>,
    /// A frame every so many seconds, instead of the ones that matter
    #[arg(long, value_name = "SECONDS")]
    interval: Option<f64>,
    #[command(flatten)]
    range: RangeFlags,
    /// Any arguments of the prepare_video tool, as a JSON object. They replace those of the flags
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<serde_json::Map<String, Value>>(text))]
    options: Option<serde_json::Map<String, Value>>,
}

pub async fn run(cli: &Cli, args: &PrepareArgs) -> Result<i32> {
    if args.output.is_some() && cli.server.is_some() {
        bail!("--output copies files from this machine's daemon, so it does not go with --server.");
    }
    let runner = Runner::new(cli)?;
    let uses_whisper = !matches!(args.transcript.as_deref(), Some("none" | "captions_only"));
    let model = cli
        .settings
        .model
        .as_ref()
        .filter(|_| uses_whisper)
        .map(ToString::to_string);
    let mut arguments = json!({
        "range": args.range.argument(),
        "optimization_profile": args.profile,
        "transcript": {"policy": args.transcript, "model": model},
        "sampling": args.interval.map(|seconds| json!({"mode": "interval", "capture_interval_seconds": seconds})),
    });
    for (name, value) in args.options.clone().unwrap_or_default() {
        arguments[name] = value;
    }
    let mut names = HashSet::new();
    let deliver = async |source: &str, mut job: Value| {
        if let Some(output) = &args.output {
            while job["screen_text"] == "pending" && !runner.is_interrupted() {
                tokio::time::sleep(Duration::from_millis(200)).await;
                job = runner
                    .call("get_job_status", json!({"job_id": job["job_id"]}))
                    .await?;
            }
            let copy = output.join(unique_name(source, &job, &mut names));
            copy_folder(Path::new(&plain(&job["folder"])), &copy)
                .with_context(|| format!("cannot write {}", copy.display()))?;
            job["folder"] = copy.display().to_string().into();
        }
        if cli.json {
            return Ok(format!("{job}\n"));
        }
        let until = if args.output.is_some() {
            String::new()
        } else {
            format!(", kept until {}", plain(&job["expires_at"]))
        };
        eprintln!(
            "{source}: {} frames, transcript: {}{until}",
            job["frame_count"],
            plain(&job["transcript_source"])
        );
        Ok(plain(&job["folder"]) + "\n")
    };
    runner
        .each(&args.sources, ("prepare_video", arguments), deliver)
        .await
}

/// The copies get the user's usual permissions, and not the daemon's private ones.
fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        match entry.file_name().to_str() {
            // The daemon's own.
            Some("label.json" | "source") => {}
            _ if entry.file_type()?.is_dir() => {
                copy_folder(&entry.path(), &to.join(entry.file_name()))?
            }
            _ => std::fs::write(to.join(entry.file_name()), std::fs::read(entry.path())?)?,
        }
    }
    Ok(())
}
