//! The owner's socket in the data folder, through which the stdio mode and the commands reach the
//! daemon.
//!
//! A connection carries one call: a byte with any file handles attached, then one line of JSON.
//! Lines of [`Event`] come back.

mod client;
mod handles;
mod listener;

pub use client::{Client, StartDaemon, ask_for_folder};
pub use listener::Listener;

use crate::{Answer, Call};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use video_mcp_core::Result;
use video_mcp_service::{Access, Progress};

const NAME: &str = "daemon.sock";

#[derive(Serialize, Deserialize)]
enum Request {
    Call {
        call: Call,
        access: Access,
        /// One name for each attached handle: the media, then its sidecars.
        files: Vec<String>,
    },
    /// `serve` wants the folder.
    GiveWay,
}

#[derive(Serialize, Deserialize)]
enum Event {
    Progress(Progress),
    Done(Result<Answer>),
    GivingWay(bool),
}

async fn send(
    writer: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    writer.write_all(&line).await
}

/// A socket's path holds about 100 bytes. Through the folder's handle it is short however deep the
/// folder is.
fn address(data_dir: &Path) -> std::io::Result<(PathBuf, File)> {
    let folder = File::open(data_dir)?;
    let base = if cfg!(target_os = "linux") {
        format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
    } else {
        data_dir.to_owned()
    };
    Ok((base.join(NAME), folder))
}
