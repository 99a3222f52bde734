//! `list` and `search`

use super::{plain, print, rows};
use crate::cli::Cli;
use crate::connect;
use anyhow::Result;
use serde_json::{Value, json};
use video_mcp_core::Millis;
use video_mcp_server::Call;
use video_mcp_service::Access;

pub async fn list(cli: &Cli, query: Option<&str>, limit: usize, offset: usize) -> Result<()> {
    let endpoint = connect::endpoint(cli, Access::default())?;
    let (mut page, mut transcripts) = (json!({"next_offset": offset}), Vec::new());
    // The tool answers a page at a time.
    while !page["next_offset"].is_null() && transcripts.len() < limit.max(1) {
        let arguments = json!({"query": query, "limit": limit - transcripts.len(), "offset": page["next_offset"]});
        page = Value::from(
            endpoint
                .call(Call::new("list_transcripts", arguments))
                .await?
                .fields,
        );
        transcripts.extend_from_slice(rows(&page["transcripts"]));
    }
    if cli.json {
        (page["transcripts"], page["offset"]) = (transcripts.into(), offset.into());
        return print(page);
    }
    for row in &transcripts {
        let duration =
            Millis::from_seconds(row["duration_sec"].as_f64().unwrap_or_default()).clock();
        let made_by = plain(if row["model"].is_null() {
            &row["source"]
        } else {
            &row["model"]
        });
        let (id, language, title) = (
            plain(&row["video_id"]),
            plain(&row["language"]),
            plain(&row["title"]),
        );
        print(format!(
            "{id:<22}  {:.10}  {duration}  {language:<5}  {made_by:<15}  {title}",
            plain(&row["created_at"])
        ))?;
    }
    if transcripts.is_empty() {
        eprintln!("No transcripts.");
    } else if let Some(next) = page["next_offset"].as_u64() {
        eprintln!(
            "There are {} in all. For more, add --offset {next}.",
            page["total"]
        );
    }
    Ok(())
}

pub async fn search(cli: &Cli, arguments: Value) -> Result<()> {
    let found = Value::from(
        connect::endpoint(cli, Access::default())?
            .call(Call::new("search_videos", arguments))
            .await?
            .fields,
    );
    rows(&found["warnings"])
        .iter()
        .for_each(|warning| eprintln!("warning: {}", plain(warning)));
    let hits = rows(&found["hits"]);
    if cli.json {
        return print(&found);
    }
    for hit in hits {
        let time = Millis(hit["start_ms"].as_u64().unwrap_or_default()).clock();
        let place = hit["link"]
            .as_str()
            .filter(|link| link.starts_with("https:"))
            .map_or(plain(&hit["video_id"]), str::to_owned);
        print(format!(
            "{} [{time}] ({}) {place}\n    {}",
            plain(&hit["title"]),
            plain(&hit["kind"]),
            plain(&hit["text"])
        ))?;
    }
    if hits.is_empty() {
        eprintln!("Nothing matches.");
    }
    Ok(())
}
