//! `prepare`

use super::jobs::{RangeFlags, Runner, SpeakersFlag};
use super::output::{Names, copy_folder, is_free_for_copy};
use crate::cli::Cli;
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::Duration;
use video_mcp_service::ScreenTextStatus;
use video_mcp_service::operations::{JobReply, JobResult};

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
    #[command(flatten)]
    speakers: SpeakersFlag,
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
        "transcript": {"policy": args.transcript, "model": model, "speakers": args.speakers.argument()},
        "sampling": args.interval.map(at_intervals),
    });
    for (name, value) in args.options.clone().unwrap_or_default() {
        arguments[name] = value;
    }
    let mut names = Names::default();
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
            let is_free =
                |name: &str| is_free_for_copy(Path::new(&prepared.folder), &output.join(name));
            let copy = output.join(names.take(source, &reply.job, None, is_free));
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
