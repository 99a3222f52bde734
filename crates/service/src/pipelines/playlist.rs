//! Takes in a playlist one video at a time, at a pace that YouTube tolerates.

use super::{Pipelines, words};
use crate::jobs::record::PlaylistCheckpoint;
use crate::jobs::{Ingested, Ingestion, Policy, Run, VideoOutcome, VideoStatus, WordsWanted};
use crate::media::ReportProgress;
use backon::Retryable;
use parking_lot::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};
use video_mcp_core::transcript::{Meta, Origin};
use video_mcp_core::{Code, Error, Result};
use video_mcp_media::youtube::{Entry, Playlist};

/// yt-dlp's wiki puts YouTube's limit for a guest at about 300 videos an hour. After a first burst
/// we keep to that.
const SUSTAINED_GAP: Duration = Duration::from_secs(12);
const BURST: u32 = 50;
const SHORTEST_GAP: Duration = Duration::from_millis(500);
/// Seconds to wait after each rate limit in a row. After the last, the rest is skipped.
const RATE_LIMIT_PAUSES: [u64; 6] = [5, 20, 60, 300, 900, 2400];

/// Spaces out the videos that playlists fetch. All playlists share it, and so take turns.
#[derive(Default)]
pub struct Pace(Mutex<Option<Turns>>);

#[derive(Clone, Copy)]
struct Turns {
    next_allowed: Instant,
    /// When the turns so far would have ended at the sustained pace.
    paid_off: Instant,
}

impl Pace {
    async fn take_turn(&self) {
        let now = Instant::now();
        let start = {
            let mut turns = self.0.lock();
            let before = turns.unwrap_or(Turns {
                next_allowed: now,
                paid_off: now,
            });
            let debt = before.paid_off.saturating_duration_since(now);
            let start = before
                .next_allowed
                .max(now + debt.saturating_sub(SUSTAINED_GAP * BURST));
            *turns = Some(Turns {
                next_allowed: start + SHORTEST_GAP,
                paid_off: now + debt + SUSTAINED_GAP,
            });
            start
        };
        sleep_until(start).await;
    }
}

pub async fn run(parts: &Pipelines, spec: &Ingestion, run: &Run) -> Result<Ingested> {
    let mut listed = None;
    let mut videos: Vec<VideoOutcome> = Vec::new();
    for checkpoint in run.checkpoints().await? {
        match checkpoint {
            PlaylistCheckpoint::Listed(listing) => listed = Some(Playlist::from(listing)),
            PlaylistCheckpoint::Done(video) => videos.push(video.into()),
        }
    }
    let playlist = match listed {
        Some(playlist) => playlist,
        None => list(parts, spec, run).await?,
    };

    let total = playlist.videos.len() as f32;
    let mut entries = playlist.videos.iter().skip(videos.len());
    for entry in entries.by_ref() {
        let done = videos.len() as f32;
        let progress = |share: f32| run.work.advance((done + share) / total);
        progress(0.0);
        let take = || take_video(parts, entry, &spec.words, run, &progress);
        let outcome = match outlast_rate_limits(run, "fetching", take).await {
            Ok(outcome) => outcome,
            Err(cause) => VideoOutcome {
                error: Some(cause),
                ..outcome(entry, VideoStatus::Failed)
            },
        };
        let stopper = outcome
            .error
            .clone()
            .filter(|cause| dooms_the_rest(cause, videos.last()));
        videos.push(outcome.clone());
        if let Some(cause) = stopper {
            let advice = "Running add_playlist again goes on from here.";
            run.work
                .warn([format!("The rest was skipped. {cause} {advice}")]);
            break;
        }
        run.save_checkpoint(videos.len(), PlaylistCheckpoint::Done(outcome.into()))
            .await?;
    }
    videos.extend(entries.map(|entry| outcome(entry, VideoStatus::Skipped)));
    Ok(Ingested {
        title: playlist.title,
        videos,
    })
}

async fn list(parts: &Pipelines, spec: &Ingestion, run: &Run) -> Result<Playlist> {
    let ask = || async {
        let _step = run.step().await?;
        parts.media.playlist(&spec.url, spec.max_videos).await
    };
    let playlist = outlast_rate_limits(run, "listing", || run.outlast_outages(ask)).await?;
    run.save_checkpoint(0, PlaylistCheckpoint::Listed(playlist.clone().into()))
        .await?;
    Ok(playlist)
}

async fn take_video(
    parts: &Pipelines,
    entry: &Entry,
    wanted: &WordsWanted,
    run: &Run,
    progress: ReportProgress<'_>,
) -> Result<VideoOutcome> {
    let stored = parts.transcripts.of_video(&entry.id).await?;
    if let Some(meta) = stored.iter().find(|meta| satisfies(meta, wanted.policy)) {
        run.clear_checkpoints_of(meta).await?;
        let source = Some(meta.source);
        return Ok(VideoOutcome {
            source,
            ..outcome(entry, VideoStatus::AlreadyStored)
        });
    }
    if let Some(cause) = &entry.unavailable {
        return Err(cause.clone());
    }
    parts.pace.take_turn().await;
    let look_up = || async {
        let _step = run.step().await?;
        parts.sources.youtube(&entry.id).await
    };
    let source = run.outlast_outages(look_up).await?;
    parts.sources.remember(&source).await?;
    Ok(
        match words::obtain(parts, source, wanted, run, progress)
            .await?
            .transcript
        {
            Some(transcript) => VideoOutcome {
                source: Some(transcript.meta.source),
                ..outcome(entry, VideoStatus::Added)
            },
            None => outcome(entry, VideoStatus::NoTranscript),
        },
    )
}

fn outcome(entry: &Entry, status: VideoStatus) -> VideoOutcome {
    VideoOutcome {
        video_id: entry.id.clone(),
        title: entry.title.clone(),
        status,
        source: None,
        error: None,
    }
}

fn satisfies(stored: &Meta, policy: Policy) -> bool {
    stored.is_whole_original()
        && match policy {
            Policy::WhisperOnly => stored.source == Origin::Whisper,
            Policy::CreatorCaptionsThenWhisper => stored.source != Origin::AutoCaptions,
            Policy::AnyCaptionsThenWhisper | Policy::CaptionsOnly | Policy::None => true,
        }
}

/// Whether the next videos would fail in the same way. One video that stays out of reach may be
/// that video's fault, and two in a row are the network's.
fn dooms_the_rest(cause: &Error, previous: Option<&VideoOutcome>) -> bool {
    let previous = previous.and_then(|video| video.error.as_ref());
    matches!(
        cause.code,
        Code::RateLimited | Code::BotCheck | Code::ToolMissing | Code::DiskFull
    ) || (cause.is_transient() && previous.is_some_and(Error::is_transient))
}

async fn outlast_rate_limits<T, F: Future<Output = Result<T>>>(
    run: &Run,
    stage: &'static str,
    attempt: impl Fn() -> F,
) -> Result<T> {
    let staged_attempt = || {
        run.work.set_stage(stage);
        attempt()
    };
    staged_attempt
        .retry(RATE_LIMIT_PAUSES.map(Duration::from_secs).into_iter())
        .when(|cause: &Error| cause.code == Code::RateLimited)
        .notify(|_, _| run.work.set_stage("backing_off"))
        .await
}
