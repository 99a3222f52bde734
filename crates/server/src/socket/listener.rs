//! The daemon's end of the socket.

use super::{Event, Request, handles, send};
use crate::{Call, tools};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use video_mcp_core::Result;
use video_mcp_service::{Caller, Opened, Service};

pub struct Listener {
    service: Arc<Service>,
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    /// The service holds the folder's lock, so any socket that is there is dead.
    pub fn bind(service: Arc<Service>) -> Result<Self> {
        let path = service.settings.data_dir.join(super::NAME);
        let _ = std::fs::remove_file(&path);
        let (address, _folder) = super::address(&service.settings.data_dir)?;
        let socket = UnixListener::bind(address)?;
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600))?;
        Ok(Self {
            service,
            socket,
            path,
        })
    }

    /// Serves for ever. With `linger`, only until it has been idle that long or is asked to give
    /// way.
    pub async fn serve(self, linger: Option<Duration>) {
        let (mut calls, mut last_busy) = (JoinSet::new(), Instant::now());
        loop {
            tokio::select! {
                Ok((socket, _)) = self.socket.accept() => {
                    let owner = rustix::process::geteuid().as_raw();
                    if socket.peer_cred().is_ok_and(|peer| peer.uid() == owner || peer.uid() == 0) {
                        calls.spawn(answer(self.service.clone(), socket, linger.is_some()));
                    }
                }
                Some(gave_way) = calls.join_next() => {
                    last_busy = Instant::now();
                    if matches!(gave_way, Ok(Ok(true))) {
                        return;
                    }
                }
                () = tokio::time::sleep(Duration::from_secs(1)) => {
                    if !calls.is_empty() || !self.service.is_idle() {
                        last_busy = Instant::now();
                    } else if linger.is_some_and(|linger| last_busy.elapsed() >= linger) {
                        return;
                    }
                }
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Returns whether the daemon agreed to give way.
async fn answer(service: Arc<Service>, mut socket: UnixStream, may_give_way: bool) -> Result<bool> {
    let handles = handles::receive(&socket).await?;
    let (reader, mut writer) = socket.split();
    let mut lines = BufReader::new(reader).lines();
    let Request::Call {
        call,
        access,
        files,
    } = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?
    else {
        send(&mut writer, &Event::GivingWay(may_give_way)).await?;
        return Ok(may_give_way);
    };
    let mut files = files.into_iter().map(PathBuf::from).zip(handles);
    let opened = files.next().map(|(path, file)| Opened {
        path,
        file,
        sidecars: files.collect(),
    });
    let caller = Caller {
        access: Some(access),
        opened_file: opened.into(),
        ..Caller::default()
    };
    let (progress, mut updates) = mpsc::channel(4);
    let mut answer = std::pin::pin!(tools::dispatch(
        &service,
        Call {
            progress: Some(progress),
            ..call
        },
        caller
    ));
    loop {
        tokio::select! {
            answer = &mut answer => break send(&mut writer, &Event::Done(answer)).await?,
            Some(update) = updates.recv() => send(&mut writer, &Event::Progress(update)).await?,
            // The client has gone.
            _ = lines.next_line() => break,
        }
    }
    Ok(false)
}
