//! Takes in a playlist one video at a time, at a pace that YouTube tolerates.

use super::words::{Policy, Wanted};
use crate::Service;
use crate::jobs::Work;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};
use video_mcp_core::transcript::Origin;
use video_mcp_core::{Code, Error, Result, VideoId, digest};
use video_mcp_media::youtube::{Entry, Playlist};

/// yt-dlp's wiki puts YouTube's limit for a guest at about 300 videos an hour. After a first burst
/// we keep to that.
const SUSTAINED_GAP: Duration = Duration::from_secs(12);
const BURST: u32 = 50;
const SHORTEST_GAP: Duration = Duration::from_millis(500);
/// Seconds to wait after each rate limit in a row. After the last, the rest is left for another run.
const BACK_OFF: [u64; 6] = [5, 20, 60, 300, 900, 2400];

#[derive(Clone, Serialize, Deserialize)]
pub struct Ingestion {
    pub url: String,
    pub max_videos: usize,
    pub words: Wanted,
}

impl Ingestion {
    pub fn work_key(&self) -> String {
        format!("playlist-{}", digest(serde_json::json!(self).to_string()))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ingested {
    pub title: String,
    pub videos: Vec<VideoOutcome>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Added,
    AlreadyStored,
    NoTranscript,
    Failed,
    /// Not tried, because YouTube stopped answering.
    Skipped,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct VideoOutcome {
    pub video_id: VideoId,
    pub title: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Origin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

#[derive(Serialize, Deserialize)]
enum Checkpoint {
    Listed(Playlist),
    Done(VideoOutcome),
}

/// When the requests made so far would have ended at the sustained pace. Shared by all playlists.
#[derive(Default)]
pub struct Pace(Mutex<Option<Instant>>);

impl Pace {
    async fn rest(&self) {
        let now = Instant::now();
        let due = {
            let mut due = self.0.lock();
            let later = due.unwrap_or(now).max(now) + SUSTAINED_GAP;
            *due.insert(later)
        };
        sleep_until(
            now + (due - now)
                .saturating_sub(SUSTAINED_GAP * BURST)
                .max(SHORTEST_GAP),
        )
        .await;
    }
}

impl Service {
    pub(crate) async fn run_ingestion(
        self: &Arc<Self>,
        spec: &Ingestion,
        work: &Work,
    ) -> Result<Ingested> {
        let key = work.key.clone();
        let mut saved = self
            .blocking(move |service| service.store.journal.checkpoints::<Checkpoint>(&key))
            .await?
            .into_iter();
        let save = |position: usize, checkpoint: Checkpoint| {
            let key = work.key.clone();
            self.blocking(move |service| {
                service
                    .store
                    .journal
                    .checkpoint(&key, position, &checkpoint)
            })
        };
        let playlist = match saved.next() {
            Some(Checkpoint::Listed(playlist)) => playlist,
            _ => {
                let playlist = patiently(work, "listing", || {
                    self.youtube.ytdlp.playlist(&spec.url, spec.max_videos)
                })
                .await?;
                save(0, Checkpoint::Listed(playlist.clone())).await?;
                playlist
            }
        };
        let mut videos: Vec<VideoOutcome> = saved
            .filter_map(|saved| {
                if let Checkpoint::Done(video) = saved {
                    Some(video)
                } else {
                    None
                }
            })
            .collect();
        let (total, mut stopped) = (playlist.videos.len(), false);
        for entry in playlist.videos.iter().skip(videos.len()) {
            let done = videos.len() as f32;
            let progress = |share: f32| work.advance((done + share) / total as f32);
            progress(0.0);
            let outcome = |status, source, error| VideoOutcome {
                video_id: entry.id.clone(),
                title: entry.title.clone(),
                status,
                source,
                error,
            };
            if stopped {
                videos.push(outcome(Status::Skipped, None, None));
                continue;
            }
            let (outcome, fetched) = match patiently(work, "fetching", || {
                self.ingest(entry, &spec.words, &progress)
            })
            .await
            {
                Ok((status, source, fetched)) => (outcome(status, source, None), fetched),
                Err(cause) => {
                    stopped = matches!(
                        cause.code,
                        Code::RateLimited | Code::BotCheck | Code::ToolMissing | Code::DiskFull
                    );
                    if stopped {
                        work.warn(format!(
                                "The rest was skipped. {cause} Running add_playlist again goes on from here."
                            ));
                    }
                    (
                        outcome(Status::Failed, None, Some(cause)),
                        entry.unavailable.is_none(),
                    )
                }
            };
            save(videos.len() + 1, Checkpoint::Done(outcome.clone())).await?;
            videos.push(outcome);
            if fetched && videos.len() < total {
                self.pace.rest().await;
            }
        }
        Ok(Ingested {
            title: playlist.title,
            videos,
        })
    }

    /// Also returns whether YouTube was asked for anything.
    async fn ingest(
        self: &Arc<Self>,
        entry: &Entry,
        wanted: &Wanted,
        progress: &(dyn Fn(f32) + Sync),
    ) -> Result<(Status, Option<Origin>, bool)> {
        let id = entry.id.clone();
        let stored = self
            .blocking(move |service| service.store.library.transcripts(&id))
            .await?;
        let will_do = |origin: Origin| match wanted.policy {
            Policy::WhisperOnly => origin == Origin::Whisper,
            Policy::CreatorCaptionsThenWhisper => origin != Origin::AutoCaptions,
            _ => true,
        };
        if let Some(meta) = stored
            .iter()
            .find(|meta| meta.precedence().0 && will_do(meta.source))
        {
            return Ok((Status::AlreadyStored, Some(meta.source), false));
        }
        entry.unavailable.clone().map_or(Ok(()), Err)?;
        let is_new = self.known_video(&entry.id).await?.is_none();
        let source = self.youtube_source(&entry.id).await?;
        self.remember(&source).await?;
        let words = self.words(source, wanted, progress).await?;
        let origin = words.obtained.map(|obtained| obtained.meta.source);
        Ok((
            if origin.is_some() {
                Status::Added
            } else {
                Status::NoTranscript
            },
            origin,
            is_new || !words.cached,
        ))
    }
}

async fn patiently<T, F: Future<Output = Result<T>>>(
    work: &Work,
    stage: &'static str,
    attempt: impl Fn() -> F,
) -> Result<T> {
    let mut pauses = BACK_OFF.into_iter();
    loop {
        work.stage(stage);
        let outcome = attempt().await;
        let Some(seconds) = pauses.next().filter(|_| {
            outcome
                .as_ref()
                .is_err_and(|cause| cause.code == Code::RateLimited)
        }) else {
            return outcome;
        };
        work.stage("backing_off");
        sleep(Duration::from_secs(seconds)).await;
    }
}
