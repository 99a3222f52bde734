//! `list` and `search`

use super::{print, print_json};
use crate::cli::Cli;
use crate::connect;
use anyhow::Result;
use serde_json::{Value, json};
use video_mcp_core::{Millis, SourceKind};
use video_mcp_server::Call;
use video_mcp_service::Access;
use video_mcp_service::operations::{ListReply, ListedTranscript, SearchReply};

pub async fn list(cli: &Cli, query: Option<&str>, limit: usize, offset: usize) -> Result<()> {
    let endpoint = connect::endpoint(cli, Access::default())?;
    let page = async |limit: usize, offset: usize| {
        let arguments = json!({"query": query, "limit": limit, "offset": offset});
        endpoint
            .call(Call::new("list_transcripts", arguments))
            .await?
            .into_reply::<ListReply>()
    };
    let mut list = page(limit, offset).await?;
    while let Some(next) = list.next_offset.filter(|_| list.transcripts.len() < limit) {
        let more = page(limit - list.transcripts.len(), next).await?;
        list.transcripts.extend(more.transcripts);
        list.next_offset = more.next_offset;
    }
    warn(&list.warnings);
    if cli.json {
        return print_json(&list);
    }
    list.transcripts.iter().map(table_row).try_for_each(print)?;
    if list.transcripts.is_empty() {
        eprintln!("No transcripts.");
    } else if let Some(next) = list.next_offset {
        eprintln!(
            "There are {} in all. For more, add --offset {next}.",
            list.total
        );
    }
    Ok(())
}

fn table_row(listed: &ListedTranscript) -> String {
    let ListedTranscript {
        title, transcript, ..
    } = listed;
    let id = listed.video_id.as_str();
    let date = &transcript.created_at;
    let duration = Millis::from_seconds(listed.duration_sec).clock();
    let language = transcript.language.as_deref().unwrap_or("-");
    let range = transcript
        .range
        .map(|range| format!("from {}", range.start().clock()));
    let marks = [
        (transcript.translated, "translated"),
        (transcript.partial, "partial"),
    ];
    let marks = marks
        .into_iter()
        .filter(|(is, _)| *is)
        .map(|(_, mark)| mark.to_owned());
    let marks: String = marks
        .chain(range)
        .map(|mark| format!(" ({mark})"))
        .collect();
    let made_by = transcript
        .model
        .clone()
        .unwrap_or(transcript.source.to_string());
    format!("{id:<22}  {date:.10}  {duration}  {language:<5}  {made_by:<15}  {title}{marks}")
}

pub async fn search(cli: &Cli, arguments: Value) -> Result<()> {
    let endpoint = connect::endpoint(cli, Access::default())?;
    let answer = endpoint.call(Call::new("search_videos", arguments)).await?;
    let found: SearchReply = answer.into_reply()?;
    warn(&found.warnings);
    if cli.json {
        return print_json(&found);
    }
    for hit in &found.hits {
        let place = match hit.video_id.kind() {
            SourceKind::Youtube => &hit.link,
            SourceKind::File => hit.video_id.as_str(),
        };
        let time = hit.start_ms.clock();
        print(format!(
            "{} [{time}] ({}) {place}\n    {}",
            hit.title, hit.kind, hit.text
        ))?;
    }
    if found.hits.is_empty() {
        eprintln!("Nothing matches.");
    }
    Ok(())
}

fn warn(warnings: &[String]) {
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
}
