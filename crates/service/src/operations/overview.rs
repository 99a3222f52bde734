//! What people see on the page: the queue, and one video whole.

use super::JobSummary;
use super::prepare::{SharedPreparation, shared_preparations};
use super::read::Available;
use crate::jobs::{Job, Jobs};
use crate::preparations::Preparations;
use crate::sources::Sources;
use crate::transcripts::Transcripts;
use video_mcp_core::transcript::{Format, Meta, Segment, paragraphs};
use video_mcp_core::video::Video;
use video_mcp_core::{Millis, Result, TimeRange, TranscriptId, VideoId};
use video_mcp_store::now_ms;

const RECENT_JOBS: usize = 5;
const RECENT_MS: i64 = 3600 * 1000;
const PARAGRAPH: Millis = Millis(10_000);

pub struct VideoOverview {
    pub video: Video,
    pub transcripts: Vec<Meta>,
    /// The one that `paragraphs` come from.
    pub shown: Option<TranscriptId>,
    pub paragraphs: Vec<Segment>,
    pub screen_text: Vec<Segment>,
    /// The one with the most frames.
    pub preparation: Option<SharedPreparation>,
}

/// The jobs that run, those that are queued, and then the latest that ended.
pub async fn queue(jobs: &Jobs) -> Result<Vec<JobSummary>> {
    let mut unfinished = jobs.unfinished();
    unfinished.sort_by_key(|job| (job.state.is_queued(), job.id.clone()));
    let mut ended = jobs.ended_since(now_ms() - RECENT_MS, RECENT_JOBS).await?;
    ended.retain(|job: &Job| unfinished.iter().all(|other| other.id != job.id));
    Ok(unfinished
        .iter()
        .chain(&ended)
        .map(JobSummary::of)
        .collect())
}

/// With the `wanted` transcript, or else the default one if there is any.
pub async fn video_overview(
    jobs: &Jobs,
    preparations: &Preparations,
    sources: &Sources,
    transcripts: &Transcripts,
    id: VideoId,
    wanted: Option<TranscriptId>,
) -> Result<VideoOverview> {
    let video = sources.video(&id).await?;
    let available = Available::look_up(jobs, transcripts, &id).await?;
    let shown = match &wanted {
        Some(wanted) => Some(available.choose(Some(wanted))?),
        None => available.choose(None).ok(),
    };
    let paragraphs = match &shown {
        Some(shown) => paragraphs(&transcripts.words(shown).await?.segments, PARAGRAPH),
        None => Vec::new(),
    };
    let shared = shared_preparations(jobs, preparations, &id).await?;
    Ok(VideoOverview {
        video,
        transcripts: available.stored,
        shown: shown.map(|shown| shown.meta.transcript_id),
        paragraphs,
        screen_text: transcripts.screen_text(&id).await?,
        preparation: shared.into_iter().max_by_key(|shared| shared.frames.len()),
    })
}

/// A whole transcript, as a file to save.
pub async fn transcript_file(
    jobs: &Jobs,
    transcripts: &Transcripts,
    id: &VideoId,
    wanted: &TranscriptId,
    format: Format,
) -> Result<String> {
    let chosen = Available::look_up(jobs, transcripts, id)
        .await?
        .choose(Some(wanted))?;
    transcripts.text(&chosen, format, TimeRange::ALL).await
}
