//! Calls the operations as a face would, and never waits for a new job.

use crate::world::Clip;
use serde_json::{Value, from_value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use video_mcp_core::{JobId, Result};
use video_mcp_service::operations::*;
use video_mcp_service::{Caller, JobStatus, Service};

/// On the paused clock.
const HANGING: Duration = Duration::from_secs(3600);

pub struct Client(pub Arc<Service>);

fn interactive() -> Caller {
    Caller {
        interactive: true,
        ..Caller::default()
    }
}

pub async fn sleep_ms(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

impl Client {
    pub async fn transcribe(&self, clip: Clip) -> Result<JobId> {
        let Service {
            jobs,
            sources,
            speech,
            transcripts,
            ..
        } = &*self.0;
        let args = from_value(json!({"url": clip.id()}))?;
        let reply =
            transcribe_video(jobs, sources, speech, transcripts, args, &interactive()).await?;
        Ok(reply.job.job_id)
    }

    /// With the recogniser's words.
    pub async fn prepare(&self, clip: Clip) -> Result<JobId> {
        self.prepare_with(clip, json!({"transcript": {"policy": "whisper_only"}}))
            .await
    }

    pub async fn prepare_with(&self, clip: Clip, mut args: Value) -> Result<JobId> {
        let Service {
            jobs,
            preparations,
            sources,
            speech,
            ..
        } = &*self.0;
        args["url"] = json!(clip.id());
        let args = from_value(args)?;
        let reply =
            prepare_video(jobs, preparations, sources, speech, args, &interactive()).await?;
        Ok(reply.job.job_id)
    }

    pub async fn add_playlist(&self, url: &str) -> Result<JobId> {
        let Service {
            disk,
            jobs,
            settings,
            speech,
            ..
        } = &*self.0;
        let args = from_value(json!({"url": url}))?;
        let reply =
            add_playlist(disk, jobs, &settings.limits, speech, args, &interactive()).await?;
        Ok(reply.job.job_id)
    }

    pub async fn delete(&self, job_id: &JobId) -> JobStatus {
        let args = DeleteJobArgs {
            job_id: job_id.clone(),
        };
        delete_job(&self.0.clips, &self.0.jobs, &self.0.preparations, args)
            .await
            .unwrap()
            .status
    }

    pub async fn status(&self, job_id: &JobId) -> Result<JobReply> {
        self.wait(job_id, 0.0).await
    }

    async fn wait(&self, job_id: &JobId, seconds: f64) -> Result<JobReply> {
        let Service {
            jobs,
            preparations,
            transcripts,
            ..
        } = &*self.0;
        let args = StatusArgs {
            job_id: job_id.clone(),
            wait_sec: Some(seconds),
        };
        get_job_status(
            &self.0.clips,
            jobs,
            preparations,
            transcripts,
            args,
            &interactive(),
        )
        .await
    }

    /// The job once it has ended.
    pub async fn finish(&self, job_id: &JobId) -> JobReply {
        let began = Instant::now();
        loop {
            let reply = self.wait(job_id, 45.0).await.unwrap();
            if !reply.job.status.is_unfinished() {
                return reply;
            }
            assert!(began.elapsed() < HANGING, "the job hangs: {reply:?}");
        }
    }

    /// Waits for a job about `clip`, and checks that it gives all of the clip's words and frames.
    pub async fn assert_whole(&self, job_id: &JobId, clip: Clip) {
        let reply = self.finish(job_id).await;
        assert_eq!(reply.job.status, JobStatus::Done, "{reply:?}");
        let words = match reply.result {
            Some(JobResult::Transcribed(done)) => split(&done.transcript.page.text),
            Some(JobResult::Prepared(_)) => self.read_preparation(job_id, clip).await,
            other => panic!("no result: {other:?}"),
        };
        assert_eq!(words, clip.words());
    }

    /// Reads every frame, and returns the timeline's words.
    pub async fn read_preparation(&self, job_id: &JobId, clip: Clip) -> Vec<String> {
        let Service {
            jobs, preparations, ..
        } = &*self.0;
        let args = from_value(json!({"job_id": job_id})).unwrap();
        let text = read_timeline(jobs, preparations, args)
            .await
            .unwrap()
            .timeline
            .page
            .text;
        let rows: Vec<Vec<&str>> = text.lines().map(|row| row.split('\t').collect()).collect();
        let of_kind = |kind| rows.iter().filter(move |row| row[2] == kind);
        assert_eq!(of_kind("frame").count() as u64, clip.window_count());
        for row in of_kind("frame") {
            let frame = read_frame(jobs, preparations, job_id.clone(), row[3].to_owned()).await;
            assert_eq!(frame.unwrap().bytes, row[3].as_bytes());
        }
        of_kind("speech").flat_map(|row| split(row[4])).collect()
    }

    /// The words of the clip's default transcript.
    pub async fn read(&self, clip: Clip) -> Result<Vec<String>> {
        let reply =
            read_transcript(&self.0.jobs, &self.0.transcripts, ReadArgs::of(&clip.id())).await?;
        Ok(split(&reply.transcript.page.text))
    }
}

fn split(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}
