//! What each command does. Results go to stdout, and everything else to stderr.

mod doctor;
mod install_model;
mod jobs;
mod library;
mod output;
pub mod prepare;
mod serve;
mod speed;
pub mod transcribe;

use crate::cli::{Cli, Command};
use crate::connect;
use anyhow::Result;
use serde_json::json;
use std::io::Write;
use video_mcp_core::Code;

pub const SUCCESS: i32 = 0;
pub const FAILURE: i32 = 1;
const BAD_USAGE: i32 = 2;
pub const INTERRUPTED: i32 = 130;

/// Returns the exit status.
pub async fn run(cli: Cli) -> Result<i32> {
    match &cli.command {
        Command::Serve { stdio: true, .. } => {
            let endpoint = connect::endpoint(&cli, cli.settings.access()?)?;
            video_mcp_server::mcp::Handler {
                endpoint,
                max_request_bytes: cli.settings.max_request_bytes,
            }
            .serve_stdio()
            .await?;
        }
        Command::Serve { on_demand, .. } => serve::run(&cli.settings, *on_demand).await?,
        Command::Transcribe(args) => return transcribe::run(&cli, args).await,
        Command::List {
            query,
            limit,
            offset,
        } => library::list(&cli, query.as_deref(), *limit, *offset).await?,
        Command::Prepare(args) => return prepare::run(&cli, args).await,
        Command::Search {
            query,
            video_id,
            kinds,
            limit,
        } => {
            let query = query.join(" ");
            let arguments =
                json!({"query": query, "video_id": video_id, "kinds": kinds, "limit": limit});
            library::search(&cli, arguments).await?;
        }
        Command::InstallModel { name } => install_model::run(&cli.settings, name).await?,
        Command::Doctor { speed } => return doctor::run(&cli, *speed).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut crate::cli::command(), "video-mcp", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(SUCCESS)
}

/// Prints the failure, and returns its exit status.
pub fn report(cause: &anyhow::Error) -> i32 {
    // As in `video-mcp list | head`.
    if cause
        .downcast_ref::<std::io::Error>()
        .is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return SUCCESS;
    }
    let _ = writeln!(std::io::stderr(), "error: {cause:#}");
    match cause.downcast_ref::<video_mcp_core::Error>() {
        Some(cause) if cause.code == Code::InvalidArgument => BAD_USAGE,
        _ => FAILURE,
    }
}

/// Unlike `println!`, it does not panic when the reader has gone.
fn print(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

fn print_json(reply: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string(reply)?)
}
