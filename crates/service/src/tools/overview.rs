//! What people see on the page: the daemon's state, and one video whole.

use crate::captions::Obtained;
use crate::jobs::Job;
use crate::pipelines::outputs::Frame;
use crate::source::not_in_library;
use crate::{Reply, Service};
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Meta, Segment, paragraphs, render};
use video_mcp_core::video::Video;
use video_mcp_core::{Code, JobId, Millis, Result, TranscriptId, VideoId};
use video_mcp_speech::Device;

const RECENT_JOBS: usize = 5;
const RECENT_MS: i64 = 3600 * 1000;

pub struct VideoOverview {
    pub video: Video,
    pub transcripts: Vec<Meta>,
    /// The one that `paragraphs` come from.
    pub shown: Option<TranscriptId>,
    pub paragraphs: Vec<Segment>,
    pub screen_text: Vec<Segment>,
    /// The fullest preparation's job, and its frames' ids and times.
    pub frames: Option<(JobId, Vec<(String, Millis)>)>,
}

impl Service {
    pub fn device(&self) -> Device {
        self.recognizer.device()
    }

    /// The jobs under way, then the latest that ended.
    pub async fn job_summaries(self: &Arc<Self>) -> Result<Vec<Reply>> {
        let mut jobs = self.jobs.all();
        jobs.sort_by_key(|job| (job.state.stage.is_none(), job.id.clone()));
        let ended = self
            .blocking(|service| {
                service
                    .store
                    .journal
                    .ended_since(video_mcp_store::now_ms() - RECENT_MS, RECENT_JOBS)
            })
            .await?;
        let ended: Vec<Job> = ended
            .into_iter()
            .rev()
            .map(Job::from)
            .filter(|job| jobs.iter().all(|live| live.id != job.id))
            .collect();
        Ok(jobs.iter().chain(&ended).map(Job::summary).collect())
    }

    pub async fn video_overview(
        self: &Arc<Self>,
        id: VideoId,
        transcript: Option<TranscriptId>,
    ) -> Result<VideoOverview> {
        let video = self
            .known_video(&id)
            .await?
            .ok_or_else(|| not_in_library(&id))?;
        let (shown, paragraphs) = match self
            .choose_transcript(&id, transcript.as_ref(), false)
            .await
        {
            Err(cause) if cause.code == Code::NotFound && transcript.is_none() => {
                (None, Vec::new())
            }
            chosen => {
                let obtained: Obtained = chosen?;
                (
                    Some(obtained.meta.transcript_id.clone()),
                    paragraphs(&self.words_of(&obtained).await?.segments, Millis(10_000)),
                )
            }
        };
        self.blocking(move |service| {
            let fullest = service
                .prepared_frames(&id)
                .into_iter()
                .max_by_key(|(_, frames)| frames.frames.len());
            let named = |frame: Frame| (frame.frame_id, frame.time_ms);
            let frames = fullest
                .map(|(job_id, frames)| (job_id, frames.frames.into_iter().map(named).collect()));
            let library = &service.store.library;
            Ok(VideoOverview {
                transcripts: library.transcripts(&id)?,
                screen_text: library.screen_text(&id)?,
                video,
                shown,
                paragraphs,
                frames,
            })
        })
        .await
    }

    /// A whole transcript, as a file to save.
    pub async fn transcript_file(
        self: &Arc<Self>,
        id: &VideoId,
        transcript: &TranscriptId,
        format: Format,
    ) -> Result<String> {
        let words = self
            .words_of(&self.choose_transcript(id, Some(transcript), false).await?)
            .await?;
        self.blocking(move |_| Ok(render(&words, format))).await
    }
}
