//! `prepare`

use super::jobs::{RangeFlags, Runner};
use super::transcribe::unique_name;
use crate::cli::Cli;
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use video_mcp_service::operations::{JobReply, JobResult};
use video_mcp_service::{RETAINED_SOURCE, ScreenTextStatus};
use video_mcp_store::shelf::is_shelf_file;

const ASK_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct PrepareArgs {
    /// YouTube links or files
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// Copy each source's frames and files into a folder inside this one, once its screen text is
    /// read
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
    let at_intervals = |seconds| json!({"mode": "interval", "capture_interval_seconds": seconds});
    let mut arguments = json!({
        "range": args.range.argument(),
        "optimization_profile": args.profile,
        "transcript": {"policy": args.transcript, "model": model},
        "sampling": args.interval.map(at_intervals),
    });
    for (name, value) in args.options.clone().unwrap_or_default() {
        arguments[name] = value;
    }
    let mut names = HashSet::new();
    let deliver = async |source: &str, mut reply: JobReply| {
        while args.output.is_some() && awaits_screen_text(&reply) && !runner.is_interrupted() {
            tokio::time::sleep(ASK_EVERY).await;
            reply = runner.status(&reply.job.job_id, 0.0).await?;
        }
        let Some(JobResult::Prepared(prepared)) = &mut reply.result else {
            bail!("The frames were deleted before they could be delivered. Run the command again.");
        };
        let mut until = format!(", kept until {}", prepared.expires_at);
        if let Some(output) = &args.output {
            let copy = output.join(unique_name(source, &reply.job, &mut names));
            copy_folder(Path::new(&prepared.folder), &copy)
                .with_context(|| format!("cannot write {}", copy.display()))?;
            prepared.folder = copy.display().to_string();
            until.clear();
        }
        if cli.json {
            return Ok(serde_json::to_string(&reply)? + "\n");
        }
        eprintln!(
            "{source}: {} frames, transcript: {}{until}",
            prepared.frame_count, prepared.transcript_source
        );
        Ok(format!("{}\n", prepared.folder))
    };
    runner
        .each(&args.sources, "prepare_video", arguments, deliver)
        .await
}

fn awaits_screen_text(reply: &JobReply) -> bool {
    matches!(&reply.result, Some(JobResult::Prepared(prepared))
        if prepared.timeline.screen_text == ScreenTextStatus::Pending)
}

/// The copies get the user's usual permissions, and not the daemon's private ones.
fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_str().is_some_and(is_shelf_file) || name == RETAINED_SOURCE {
            continue;
        }
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &to.join(name))?;
        } else {
            std::fs::write(to.join(name), std::fs::read(entry.path())?)?;
        }
    }
    Ok(())
}
