//! `transcribe`

use super::jobs::{RangeFlags, Runner, SpeakersFlag};
use super::output;
use crate::cli::Cli;
use anyhow::{Context, Result, bail};
use serde_json::json;
use std::path::PathBuf;
use video_mcp_core::VideoId;
use video_mcp_core::paging::MAX_PAGE_CHARS;
use video_mcp_service::operations::{JobReply, JobResult, ReadArgs, ReadReply, TranscriptPage};

#[derive(clap::Args)]
pub struct TranscribeArgs {
    /// YouTube links or files
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    #[arg(short, long, default_value = "txt", value_parser = ["txt", "srt", "vtt", "json", "timed", "words", "rttm"])]
    format: String,
    /// Write one file for each source into this folder, instead of to stdout
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The spoken language [default: detected]
    #[arg(short, long)]
    language: Option<String>,
    /// Which audio track to hear, from 1 [default: the original, or the one in the language]
    #[arg(long, value_name = "NUMBER")]
    audio_track: Option<u32>,
    /// translate gives English
    #[arg(long, default_value = "transcribe", value_parser = ["transcribe", "translate"])]
    task: String,
    /// Add each word's times to the json format
    #[arg(long)]
    word_timestamps: bool,
    #[command(flatten)]
    speakers: SpeakersFlag,
    /// Names and terms to expect
    #[arg(long, value_name = "TEXT")]
    hotwords: Option<String>,
    #[command(flatten)]
    range: RangeFlags,
    /// Run again, although a result is stored
    #[arg(long)]
    force: bool,
}

pub async fn run(cli: &Cli, args: &TranscribeArgs) -> Result<i32> {
    if let Some(folder) = &args.output {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let runner = Runner::new(cli)?;
    let arguments = json!({
        "model": cli.settings.model.as_ref().map(ToString::to_string),
        "language": args.language,
        "audio_track": args.audio_track,
        "task": args.task,
        "word_timestamps": args.word_timestamps,
        "speakers": args.speakers.argument(),
        "hotwords": args.hotwords,
        "range": args.range.argument(),
        "force": args.force,
        "formats": [args.format],
        "max_chars": MAX_PAGE_CHARS,
    });
    let mut names = output::Names::default();
    let deliver = async |source: &str, JobReply { job, result }| {
        let (Some(video_id), Some(JobResult::Transcribed(done))) = (&job.video_id, result) else {
            bail!("The job ended without a transcript.");
        };
        let text = whole_text(&runner, video_id, done.transcript.clone()).await?;
        let mut file = None;
        if let Some(folder) = &args.output {
            let path_of = |name: &str| folder.join(format!("{name}.{}", args.format));
            let is_free = |name: &str| output::is_free_for(&path_of(name), text.as_bytes());
            let language = done.transcript.language.as_deref();
            let path = path_of(&names.take(source, &job, language, is_free));
            std::fs::write(&path, &text)
                .with_context(|| format!("cannot write {}", path.display()))?;
            file = Some(path.display().to_string());
        }
        if !cli.json {
            return Ok(file.map_or(text, |file| file + "\n"));
        }
        let line = json!({
            "source": source,
            "output": file,
            "text": text,
            "status": job.status,
            "video_id": video_id,
            "title": job.title,
            "transcript_id": done.transcript.transcript_id,
            "model": done.model,
            "language": done.transcript.language,
            "cached": done.cached,
            "warnings": job.warnings,
        });
        Ok(format!("{line}\n"))
    };
    runner
        .each(&args.sources, "transcribe_video", arguments, deliver)
        .await
}

async fn whole_text(runner: &Runner, id: &VideoId, first: TranscriptPage) -> Result<String> {
    let mut text = first.page.text;
    let mut next_offset = first.page.next_offset;
    while next_offset.is_some() {
        let arguments = ReadArgs {
            transcript_id: Some(first.transcript_id.clone()),
            format: Some(first.format),
            offset: next_offset,
            max_chars: Some(MAX_PAGE_CHARS),
            ..ReadArgs::of(id)
        };
        let reply: ReadReply = runner.call("read_transcript", json!(arguments)).await?;
        text += &reply.transcript.page.text;
        next_offset = reply.transcript.page.next_offset;
    }
    Ok(text)
}
