//! YouTube through yt-dlp. One extraction serves a video's metadata, captions and streams.

mod extraction;
mod failure;
mod ytdlp;

pub use extraction::{Extraction, Format, Want};
pub use failure::{explain, rate_limited};
pub use ytdlp::{Entry, Playlist, Settings, YtDlp};

use crate::Input;
use crate::local::LocalFile;
use crate::remote::{Locate, RemoteStream};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use video_mcp_core::{Error, Result, VideoId, error};

/// Its addresses last about six hours.
const KEEP_FOR: Duration = Duration::from_secs(3600);
const KEEP_AT_MOST: usize = 32;

type Pending = Shared<BoxFuture<'static, Result<Arc<Extraction>>>>;

pub struct Youtube {
    pub ytdlp: YtDlp,
    /// Made on first use, since reading the system's certificates would slow start-up.
    http: OnceLock<Result<reqwest::Client>>,
    proxy: Option<reqwest::Proxy>,
    extractions: Mutex<VecDeque<(VideoId, Instant, Pending)>>,
}

impl Youtube {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        let bad_proxy = |_| {
            error!(
                InvalidArgument,
                "VIDEO_MCP_PROXY must be an address such as http://host:3128."
            )
        };
        let proxy = settings
            .proxy
            .as_deref()
            .map(reqwest::Proxy::all)
            .transpose()
            .map_err(bad_proxy)?;
        Ok(Arc::new(Self {
            ytdlp: YtDlp::new(settings),
            http: OnceLock::new(),
            proxy,
            extractions: Mutex::default(),
        }))
    }

    fn http(&self) -> Result<reqwest::Client> {
        let build = || {
            let client = reqwest::Client::builder()
                .connect_timeout(Duration::from_secs(20))
                .read_timeout(Duration::from_secs(30));
            self.proxy
                .iter()
                .cloned()
                .fold(client, reqwest::ClientBuilder::proxy)
                .build()
                .map_err(Error::internal)
        };
        self.http.get_or_init(build).clone()
    }

    /// A recent extraction, or a new one that all callers share. A failure is never kept.
    pub async fn extract(self: &Arc<Self>, id: &VideoId) -> Result<Arc<Extraction>> {
        let pending = {
            let mut kept = self.extractions.lock();
            kept.retain(|(_, started, _)| started.elapsed() < KEEP_FOR);
            if let Some((.., pending)) = kept.iter().find(|(known, ..)| known == id) {
                pending.clone()
            } else {
                let (youtube, video) = (self.clone(), id.clone());
                // Its own task, so that a caller who stops waiting can ask again and find it further on.
                let task = tokio::spawn(async move {
                    youtube
                        .ytdlp
                        .extract(&video)
                        .await
                        .map(Arc::new)
                        .inspect_err(|_| youtube.forget(&video))
                });
                let pending = task
                    .map(|joined| joined.map_err(Error::internal)?)
                    .boxed()
                    .shared();
                kept.push_front((id.clone(), Instant::now(), pending.clone()));
                kept.truncate(KEEP_AT_MOST);
                pending
            }
        };
        pending.await
    }

    pub fn forget(&self, id: &VideoId) {
        self.extractions.lock().retain(|(known, ..)| known != id);
    }

    /// Opens one of the video's streams, with `cache` as the file for its bytes.
    pub async fn open(
        self: &Arc<Self>,
        id: &VideoId,
        want: Want,
        cache: &Path,
        max_bytes: u64,
    ) -> Result<Input> {
        if !cache.exists() {
            let format = self.format(id, want).await?;
            if !format.is_seekable() {
                self.ytdlp.download(&format, cache, max_bytes).await?;
            }
        }
        if cache.exists() && !cache.with_extension("blocks").exists() {
            return LocalFile::named(id.clone(), cache).map(Input::File);
        }
        let (youtube, id) = (self.clone(), id.clone());
        let locate: Locate = Box::new(move |refused| {
            let (youtube, id) = (youtube.clone(), id.clone());
            Box::pin(async move {
                if Some(youtube.format(&id, want).await?.url) == refused {
                    youtube.forget(&id);
                }
                Ok(youtube.format(&id, want).await?.location())
            })
        });
        RemoteStream::open(self.http()?, locate, cache, max_bytes)
            .await
            .map(Input::Remote)
    }

    async fn format(self: &Arc<Self>, id: &VideoId, want: Want) -> Result<Format> {
        self.extract(id)
            .await?
            .format(want)
            .cloned()
            .ok_or_else(|| match want {
                Want::Audio => crate::audio::no_audio(),
                Want::Picture(_) => {
                    error!(
                        NoVideo,
                        "YouTube offers no picture for this video. Use transcribe_video."
                    )
                }
            })
    }
}
