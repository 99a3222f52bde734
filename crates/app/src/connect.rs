//! Finds the daemon for a command, and starts one if none is running.

use crate::cli::Cli;
use crate::remote::Remote;
use anyhow::Result;
use std::ffi::OsString;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use video_mcp_core::{fail, text};
use video_mcp_server::Endpoint;
use video_mcp_server::socket::Client;
use video_mcp_service::Access;
use video_mcp_store::private_folder;

/// `access` says which local files its calls may name.
pub fn endpoint(cli: &Cli, access: Access) -> Result<Arc<dyn Endpoint>> {
    if let Some(server) = &cli.server {
        return Ok(Arc::new(Remote::new(
            server,
            cli.settings.tokens().into_iter().next(),
            access,
        )?));
    }
    let (data_dir, variables) = (cli.settings.data_dir()?, cli.flags_as_variables.clone());
    let folder = data_dir.clone();
    let start_daemon =
        Box::new(move || Box::pin(run_daemon(folder.clone(), variables.clone())) as _);
    Ok(Arc::new(Client {
        data_dir,
        access,
        start_daemon: Some(start_daemon),
    }))
}

/// Its calls fail with `NotReady` if no daemon is running.
pub fn running(cli: &Cli) -> Result<Arc<dyn Endpoint>> {
    if cli.server.is_some() {
        return endpoint(cli, Access::default());
    }
    Ok(Arc::new(Client {
        data_dir: cli.settings.data_dir()?,
        access: Access::default(),
        start_daemon: None,
    }))
}

async fn run_daemon(
    data_dir: PathBuf,
    variables: Vec<(OsString, OsString)>,
) -> video_mcp_core::Result<()> {
    const LOG_BYTES: u64 = 4 << 20;
    private_folder(&data_dir)?;
    let log_path = data_dir.join("daemon.log");
    let log = std::fs::File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(&log_path)?;
    if log.metadata()?.len() > LOG_BYTES {
        log.set_len(0)?;
    }
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(["serve", "--on-demand"]).envs(variables);
    // Each of its clients brings its own.
    command.env_remove("VIDEO_MCP_ALLOW_DIRS");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log);
    // SAFETY: one system call. In its own session the daemon outlives this client and its terminal.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    if !command.status().await?.success() {
        let log = std::fs::read_to_string(&log_path).unwrap_or_default();
        let reason = text::excerpt(log.lines().next_back().unwrap_or_default(), 500);
        fail!(
            Internal,
            "The daemon did not start ({reason}). Its log is {}.",
            log_path.display()
        );
    }
    Ok(())
}
