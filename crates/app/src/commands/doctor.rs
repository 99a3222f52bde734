//! `doctor`: the running daemon's report if there is one, and otherwise our own.

use super::{FAILURE, SUCCESS, plain, print, rows};
use crate::cli::Cli;
use crate::{backend, connect};
use anyhow::Result;
use serde_json::{Value, json};
use video_mcp_core::Code;
use video_mcp_server::Call;
use video_mcp_service::tools::doctor::examine;

pub async fn run(cli: &Cli) -> Result<i32> {
    let report = Value::from(
        match connect::running(cli)?
            .call(Call::new("doctor", json!({})))
            .await
        {
            Err(cause) if cause.code == Code::NotReady => {
                let recognizer = backend::recognizer(&cli.settings)?;
                examine(
                    &cli.settings.service(recognizer.device().is_gpu())?,
                    &*recognizer,
                )
                .await
                .fields
            }
            answer => answer?.fields,
        },
    );
    if cli.json {
        print(&report)?;
    } else {
        print(format!("video-mcp {}", plain(&report["version"])))?;
        for check in rows(&report["checks"]) {
            print(format!(
                "{:<8}{:<20}{}",
                plain(&check["status"]),
                plain(&check["name"]),
                plain(&check["detail"])
            ))?;
            if let Some(fix) = check["fix"].as_str() {
                print(format!("{:<28}fix: {fix}", ""))?;
            }
        }
        let installed: Vec<String> = rows(&report["models_installed"])
            .iter()
            .map(plain)
            .collect();
        print(format!(
            "\nmodels in {}: {}",
            plain(&report["models_dir"]),
            if installed.is_empty() {
                "none".to_owned()
            } else {
                installed.join(", ")
            }
        ))?;
        let limits = report["limits"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!("{name}={value}"));
        print(format!("limits: {}", limits.collect::<Vec<_>>().join(" ")))?;
    }
    Ok(if report["ok"] == true {
        SUCCESS
    } else {
        FAILURE
    })
}
