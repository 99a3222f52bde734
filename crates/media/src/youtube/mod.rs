//! YouTube through yt-dlp. One extraction serves a video's metadata, captions and streams.

mod extraction;
mod failure;
mod ytdlp;

pub use extraction::{Extraction, Format, Want};
pub use failure::{explain, rate_limited};
pub use ytdlp::{Entry, Playlist, Settings, YtDlp};

use crate::Input;
use crate::local::LocalFile;
use crate::remote::{self, Locate, RemoteStream};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use hashlink::LruCache;
use parking_lot::Mutex;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use video_mcp_core::{Error, Result, VideoId, error};

/// Its addresses last about six hours.
const KEEP_FOR: Duration = Duration::from_secs(3600);
const KEEP_AT_MOST: usize = 32;

/// An extraction that is running or has succeeded.
struct Kept {
    started: Instant,
    outcome: Shared<BoxFuture<'static, Result<Arc<Extraction>>>>,
}

pub struct Youtube {
    pub ytdlp: YtDlp,
    /// Made on first use, since reading the system's certificates would slow start-up.
    http: OnceLock<Result<reqwest::Client>>,
    proxy: Option<reqwest::Proxy>,
    extractions: Mutex<LruCache<VideoId, Kept>>,
}

impl Youtube {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        // The cause is dropped, since it would quote the password.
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
            extractions: Mutex::new(LruCache::new(KEEP_AT_MOST)),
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
        let outcome = {
            let mut extractions = self.extractions.lock();
            extractions.retain(|_, kept| kept.started.elapsed() < KEEP_FOR);
            if let Some(kept) = extractions.get(id) {
                kept.outcome.clone()
            } else {
                let kept = self.clone().start_extraction(id.clone());
                let outcome = kept.outcome.clone();
                extractions.insert(id.clone(), kept);
                outcome
            }
        };
        outcome.await
    }

    /// In a task of its own, so that a caller who stops waiting can ask again and find it further
    /// on.
    fn start_extraction(self: Arc<Self>, id: VideoId) -> Kept {
        let task = tokio::spawn(async move {
            let extracted = self.ytdlp.extract(&id).await;
            extracted.map(Arc::new).inspect_err(|_| self.forget(&id))
        });
        let outcome = task.map(|joined| joined.map_err(Error::internal)?);
        Kept {
            started: Instant::now(),
            outcome: outcome.boxed().shared(),
        }
    }

    /// Makes the next call for this video ask YouTube again.
    pub fn forget(&self, id: &VideoId) {
        self.extractions.lock().remove(id);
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
        if remote::is_whole(cache) {
            return LocalFile::own(cache).map(Input::File);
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
                Want::Audio | Want::AudioTrack(_) => crate::audio::no_audio(),
                Want::Picture(_) => {
                    error!(
                        NoVideo,
                        "YouTube offers no picture for this video. Use transcribe_video."
                    )
                }
            })
    }
}
