//! A server of byte ranges on loopback, and media for it to serve.

use parking_lot::Mutex;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;
use video_mcp_core::Result;
use video_mcp_media::Input;
use video_mcp_media::remote::{Locate, Location, RemoteStream};

/// Stands for the signature in a real address.
pub const SIGNATURE: &str = "s1gnature";

#[derive(Clone, Copy, Debug)]
pub enum Reply {
    Range,
    Status(u16),
    HalfTheBody,
    HangUp,
}

/// Chooses the reply to a request for the bytes from this offset.
type Script = Box<dyn Fn(usize) -> Reply + Send>;

pub struct Origin {
    url: String,
    script: Arc<Mutex<Script>>,
    _server: AbortOnDropHandle<()>,
}

impl Origin {
    pub async fn serving(bytes: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/?sig={SIGNATURE}", listener.local_addr().unwrap());
        let script = Arc::new(Mutex::new(Box::new(|_| Reply::Range) as Script));
        let replies = script.clone();
        let server = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                answer(socket, &bytes, &replies).await;
            }
        });
        Self {
            url,
            script,
            _server: AbortOnDropHandle::new(server),
        }
    }

    pub fn reply(&self, script: impl Fn(usize) -> Reply + Send + 'static) {
        *self.script.lock() = Box::new(script);
    }

    pub async fn open(&self, cache: &Path) -> Result<Input> {
        let url = self.url.clone();
        let locate: Locate = Box::new(move |_| {
            Box::pin(std::future::ready(Ok(Location {
                url: url.clone(),
                headers: Default::default(),
                available_at: UNIX_EPOCH,
            })))
        });
        // No timer of the client's may run, or a paused clock would jump to it.
        let http = reqwest::Client::builder()
            .no_proxy()
            .pool_idle_timeout(None);
        let stream = RemoteStream::open(http.build().unwrap(), locate, cache, u64::MAX);
        stream.await.map(Input::Remote)
    }
}

async fn answer(mut socket: TcpStream, bytes: &[u8], script: &Mutex<Script>) -> Option<()> {
    let mut lines = BufReader::new(&mut socket).lines();
    let mut range = 0..0;
    while let Some(line) = lines
        .next_line()
        .await
        .ok()?
        .filter(|line| !line.is_empty())
    {
        if let Some(asked) = line.strip_prefix("range: bytes=") {
            let (first, last) = asked.split_once('-')?;
            range = first.parse().ok()?..bytes.len().min(last.parse::<usize>().ok()? + 1);
        }
    }
    let reply = script.lock()(range.start);
    let whole = &bytes[range.clone()];
    let (status, body) = match reply {
        Reply::Range => (206, whole),
        Reply::HalfTheBody => (206, &whole[..whole.len() / 2]),
        Reply::Status(status) => (status, whole),
        Reply::HangUp => return None,
    };
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\
         Content-Range: bytes {}-{}/{}\r\n\r\n",
        whole.len(),
        range.start,
        range.end.checked_sub(1)?,
        bytes.len()
    );
    socket
        .write_all(&[head.as_bytes(), body].concat())
        .await
        .ok()
}

/// Has ffmpeg make `path` from these options.
pub fn generate(path: &Path, options: &str) -> Vec<u8> {
    let mut ffmpeg = std::process::Command::new("ffmpeg");
    ffmpeg
        .args(["-v", "error"])
        .args(options.split(' '))
        .arg(path);
    assert!(ffmpeg.status().unwrap().success());
    std::fs::read(path).unwrap()
}
