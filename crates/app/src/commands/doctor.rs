//! `doctor`: the running daemon's report if there is one, and otherwise our own.

use super::{FAILURE, SUCCESS, print, print_json};
use crate::cli::Cli;
use crate::{backend, connect};
use anyhow::Result;
use serde_json::json;
use video_mcp_core::Code;
use video_mcp_server::Call;
use video_mcp_service::operations::{Check, DoctorReply, examine};

pub async fn run(cli: &Cli) -> Result<i32> {
    let report = match connect::running(cli)?
        .call(Call::new("doctor", json!({})))
        .await
    {
        Err(cause) if cause.code == Code::NotReady => {
            let recognizer = backend::recognizer(&cli.settings)?;
            let settings = cli.settings.service(recognizer.device().is_gpu())?;
            examine(&settings, &*recognizer, Ok(())).await
        }
        answer => answer?.into_reply()?,
    };
    if cli.json {
        print_json(&report)?;
    } else {
        print_table(&report)?;
    }
    Ok(if report.ok { SUCCESS } else { FAILURE })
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
