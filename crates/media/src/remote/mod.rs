//! A YouTube stream that ffmpeg can seek in as if it were a file.
//!
//! ffmpeg must never get YouTube's own address: it asks for open-ended ranges, which YouTube
//! throttles. It reads from a private port on loopback, and we fetch the bytes that it reaches.

mod blocks;
mod fetch;
mod serve;

pub(crate) use blocks::is_whole;
pub use fetch::{Locate, Location};

use blocks::Blocks;
use fetch::Fetcher;
use parking_lot::Mutex;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio_util::task::AbortOnDropHandle;
use video_mcp_core::{Error, Result, fail, random_hex};

/// Once a fetch has failed, every read of the stream fails in the same way. Open it again to go on.
pub struct RemoteStream {
    shared: Arc<Shared>,
    port: u16,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    blocks: Blocks,
    fetcher: Fetcher,
    /// Other users of the machine can reach the port, but cannot guess this.
    secret: String,
    failure: Mutex<Option<Error>>,
    reads_are_long: AtomicBool,
}

impl Shared {
    fn verify(&self) -> Result<()> {
        self.failure.lock().clone().map_or(Ok(()), Err)
    }
}

impl RemoteStream {
    /// Keeps fetched bytes in `cache`, and reuses those that [`Self::retain`] left there.
    pub async fn open(
        http: reqwest::Client,
        locate: Locate,
        cache: &Path,
        max_bytes: u64,
    ) -> Result<Arc<Self>> {
        let fetcher = Fetcher::new(http, locate);
        let blocks = match Blocks::reopen(cache) {
            Some(blocks) => blocks,
            None => {
                let head = fetcher.get(0..blocks::BLOCK).await?;
                let size = head.stream_size;
                if size > max_bytes {
                    fail!(
                        LimitExceeded,
                        "The stream has {size} bytes, and the limit is {max_bytes} \
                         (VIDEO_MCP_MAX_SOURCE_GIB)."
                    );
                }
                let blocks = Blocks::create(cache, size)?;
                blocks.write(0, &head.bytes)?;
                blocks
            }
        };
        let shared = Arc::new(Shared {
            blocks,
            fetcher,
            secret: random_hex(),
            failure: Mutex::new(None),
            reads_are_long: AtomicBool::new(false),
        });
        let socket = tokio::net::TcpSocket::new_v4()?;
        // Keeps what we fetch close to what ffmpeg has really read.
        socket.set_send_buffer_size(64 << 10)?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(64)?;
        let port = listener.local_addr()?.port();
        let server = AbortOnDropHandle::new(tokio::spawn(serve::accept(listener, shared.clone())));
        Ok(Arc::new(Self {
            shared,
            port,
            _server: server,
        }))
    }

    /// Records which bytes the cache holds, so that it can serve again later.
    pub fn retain(&self) -> Result<()> {
        self.shared.blocks.save()
    }

    /// Says that ffmpeg will read far from wherever it seeks, so that requests need not start small.
    pub(crate) fn expect_long_reads(&self) {
        self.shared.reads_are_long.store(true, Relaxed);
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, self.shared.secret)
    }

    /// To ffmpeg a failed download looks like the end of the file.
    pub(crate) fn verify(&self) -> Result<()> {
        self.shared.verify()
    }
}
