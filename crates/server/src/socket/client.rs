//! The other end of the socket. It opens local files itself, and starts a daemon if none runs.

use super::{Event, Request, handles, send};
use crate::{Answer, Call, Endpoint};
use futures::future::BoxFuture;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep};
use video_mcp_core::{Error, Result, fail};
use video_mcp_service::{Access, Opened};

const START_WITHIN: Duration = Duration::from_secs(30);
/// A call is made again if the daemon goes away under it, as when `serve` takes over.
const ATTEMPTS: usize = 3;

/// Starts a daemon, and ends when that does: with an error if it failed.
pub type StartDaemon = Box<dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync>;

pub struct Client {
    pub data_dir: PathBuf,
    pub access: Access,
    /// `None` uses only a daemon that is running.
    pub start_daemon: Option<StartDaemon>,
}

impl Endpoint for Client {
    fn call(&self, call: Call) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(async move {
            let opened = self.open_path(&call).await?;
            let files: Vec<_> = opened
                .iter()
                .flat_map(|opened| {
                    [(&opened.path, &opened.file)]
                        .into_iter()
                        .chain(opened.sidecars.iter().map(|(path, file)| (path, file)))
                })
                .collect();
            let handles: Vec<_> = files.iter().map(|(_, file)| file.as_fd()).collect();
            let names = files
                .iter()
                .map(|(path, _)| path.display().to_string())
                .collect();
            let request = Request::Call {
                call: call.clone(),
                access: self.access.clone(),
                files: names,
            };
            for _ in 0..ATTEMPTS {
                let Ok(mut events) = Events::begin(self.connect().await?, &handles, &request).await
                else {
                    continue;
                };
                while let Some(event) = events.next().await {
                    match (event, &call.progress) {
                        (Event::Done(answer), _) => return answer,
                        (Event::Progress(update), Some(progress)) => {
                            drop(progress.try_send(update))
                        }
                        _ => {}
                    }
                }
            }
            fail!(
                Internal,
                "The daemon keeps stopping during the call. See daemon.log in {}.",
                self.data_dir.display()
            )
        })
    }
}

impl Client {
    async fn open_path(&self, call: &Call) -> Result<Option<Opened>> {
        // The daemon explains what is wrong with anything but one plain path.
        let alone = ["url", "video_id"].iter().all(|other| {
            call.arguments
                .get(*other)
                .is_none_or(|value| value.is_null())
        });
        let path = call
            .arguments
            .get("path")
            .and_then(|path| path.as_str())
            .filter(|path| alone && !path.contains("://"));
        let (Some(path), access) = (path.map(PathBuf::from), self.access.clone()) else {
            return Ok(None);
        };
        tokio::task::spawn_blocking(move || access.open(&path).map(Some))
            .await
            .map_err(Error::internal)?
    }

    async fn connect(&self) -> Result<UnixStream> {
        if let Ok(socket) = connect(&self.data_dir).await {
            return Ok(socket);
        }
        let Some(start_daemon) = &self.start_daemon else {
            fail!(NotReady, "No daemon is running.")
        };
        let (deadline, mut daemon) = (Instant::now() + START_WITHIN, tokio::spawn(start_daemon()));
        while Instant::now() < deadline {
            sleep(Duration::from_millis(5)).await;
            if let Ok(socket) = connect(&self.data_dir).await {
                return Ok(socket);
            }
            // It ends at once, and without error, while another daemon is starting or stopping.
            if daemon.is_finished() {
                daemon.await.map_err(Error::internal)??;
                sleep(Duration::from_millis(100)).await;
                daemon = tokio::spawn(start_daemon());
            }
        }
        fail!(
            Timeout,
            "The daemon that owns {} does not answer. Check that it runs as this user.",
            self.data_dir.display()
        )
    }
}

/// Whether the daemon that owns the folder will leave it. `None` if it does not answer.
pub async fn ask_for_folder(data_dir: &Path) -> Option<bool> {
    match Events::begin(connect(data_dir).await.ok()?, &[], &Request::GiveWay)
        .await
        .ok()?
        .next()
        .await?
    {
        Event::GivingWay(agreed) => Some(agreed),
        _ => None,
    }
}

async fn connect(data_dir: &Path) -> io::Result<UnixStream> {
    let (address, _folder) = super::address(data_dir)?;
    UnixStream::connect(address).await
}

struct Events(tokio::io::Lines<BufReader<UnixStream>>);

impl Events {
    async fn begin(
        mut socket: UnixStream,
        files: &[std::os::fd::BorrowedFd<'_>],
        request: &Request,
    ) -> io::Result<Self> {
        handles::send(&socket, files).await?;
        send(&mut socket, request).await?;
        Ok(Self(BufReader::new(socket).lines()))
    }

    async fn next(&mut self) -> Option<Event> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }
}
