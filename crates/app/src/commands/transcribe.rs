//! `transcribe`

use super::jobs::{RangeFlags, Runner};
use super::plain;
use crate::cli::Cli;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use video_mcp_core::paging::MAX_PAGE_CHARS;

#[derive(clap::Args)]
pub struct TranscribeArgs {
    /// YouTube links or files
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    #[arg(short, long, default_value = "txt", value_parser = ["txt", "srt", "vtt", "json", "timed"])]
    format: String,
    /// Write one file for each source into this folder, instead of to stdout
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The spoken language [default: detected]
    #[arg(short, long)]
    language: Option<String>,
    /// translate gives English
    #[arg(long, default_value = "transcribe", value_parser = ["transcribe", "translate"])]
    task: String,
    /// Add each word's times to the json format
    #[arg(long)]
    word_timestamps: bool,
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
        "task": args.task,
        "word_timestamps": args.word_timestamps,
        "hotwords": args.hotwords,
        "range": args.range.argument(),
        "force": args.force,
        "formats": [args.format],
        "max_chars": MAX_PAGE_CHARS,
    });
    let mut names = HashSet::new();
    let deliver = async |source: &str, job: Value| {
        let text = whole_text(&runner, &job).await?;
        let mut file = None;
        if let Some(folder) = &args.output {
            let path = folder.join(format!(
                "{}.{}",
                unique_name(source, &job, &mut names),
                args.format
            ));
            std::fs::write(&path, &text)
                .with_context(|| format!("cannot write {}", path.display()))?;
            file = Some(path.display().to_string());
        }
        let mut result = json!({"source": source, "output": file, "text": text});
        for field in [
            "status",
            "video_id",
            "title",
            "transcript_id",
            "model",
            "language",
            "cached",
            "warnings",
        ] {
            result[field] = job[field].clone();
        }
        Ok(if cli.json {
            format!("{result}\n")
        } else {
            file.map_or(text, |file| file + "\n")
        })
    };
    runner
        .each(&args.sources, ("transcribe_video", arguments), deliver)
        .await
}

async fn whole_text(runner: &Runner, job: &Value) -> Result<String> {
    let (mut text, mut page) = (plain(&job["text"]), job.clone());
    while !page["next_offset"].is_null() {
        let mut arguments = json!({"offset": page["next_offset"], "max_chars": MAX_PAGE_CHARS});
        for field in ["video_id", "transcript_id", "format"] {
            arguments[field] = job[field].clone();
        }
        page = runner.call("read_transcript", arguments).await?;
        text += &plain(&page["text"]);
    }
    Ok(text)
}

/// A file's own name, or else the video's id. Two sources never get the same one.
pub fn unique_name(source: &str, job: &Value, taken: &mut HashSet<String>) -> String {
    let id = plain(&job["video_id"]);
    let stem = Path::new(source)
        .file_stem()
        .filter(|_| Path::new(source).exists());
    let name = stem.map_or(id.clone(), |stem| stem.to_string_lossy().into_owned());
    if taken.insert(name.to_lowercase()) {
        name
    } else {
        format!("{name}.{id}")
    }
}
