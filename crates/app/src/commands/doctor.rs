//! `doctor`: the running daemon's report if there is one, and otherwise our own.

use super::speed::{self, Speed};
use super::{FAILURE, INTERRUPTED, SUCCESS, print, print_json};
use crate::cli::Cli;
use crate::{backend, connect};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use video_mcp_core::Code;
use video_mcp_server::Call;
use video_mcp_service::operations::{Check, DoctorReply, examine};

#[derive(Serialize)]
struct Findings<'a> {
    #[serde(flatten)]
    report: &'a DoctorReply,
    #[serde(skip_serializing_if = "Option::is_none")]
    speed: Option<&'a Speed>,
}

pub async fn run(cli: &Cli, times_speed: bool) -> Result<i32> {
    // This comes first since it starts a daemon, whose model then need not be loaded twice.
    let timed = match times_speed {
        true => match speed::measure(cli).await.transpose() {
            None => return Ok(INTERRUPTED),
            timed => timed,
        },
        false => None,
    };
    let report = &report(cli).await?;
    let speed = timed.as_ref().and_then(|timed| timed.as_ref().ok());
    if cli.json {
        print_json(&Findings { report, speed })?;
    } else {
        print_table(report)?;
        speed.map(print).transpose()?;
    }
    timed.transpose()?;
    Ok(if report.ok { SUCCESS } else { FAILURE })
}

async fn report(cli: &Cli) -> Result<DoctorReply> {
    let daemon = connect::running(cli)?;
    match daemon.call(Call::new("doctor", json!({}))).await {
        Err(cause) if cause.code == Code::NotReady => {
            let recognizer = backend::recognizer(&cli.settings)?;
            Ok(examine(&cli.settings.service()?, &*recognizer).await)
        }
        answer => Ok(answer?.into_reply()?),
    }
}

fn print_table(report: &DoctorReply) -> Result<()> {
    print(format!("video-mcp {}", report.version))?;
    for Check {
        name,
        status,
        detail,
        fix,
    } in &report.checks
    {
        print(format!("{:<8}{name:<20}{detail}", status.to_string()))?;
        if let Some(fix) = fix {
            print(format!("{:<28}fix: {fix}", ""))?;
        }
    }
    let installed = report.models_installed.join(", ");
    let installed = if installed.is_empty() {
        "none"
    } else {
        &installed
    };
    print(format!("\nmodels in {}: {installed}", report.models_dir))?;
    let limits = json!(report.limits);
    let limits = limits.as_object().into_iter().flatten();
    let limits: Vec<String> = limits
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    print(format!("limits: {}", limits.join(" ")))
}
