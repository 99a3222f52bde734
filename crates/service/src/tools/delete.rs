//! `delete_job` and `delete_video`

use crate::jobs::{Ending, Spec};
use crate::source::not_in_library;
use crate::{Caller, Reply, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use video_mcp_core::{JobId, Result, VideoId, fail};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteJobArgs {
    pub job_id: JobId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteVideoArgs {
    pub video_id: VideoId,
}

impl Service {
    /// A running job stays in the journal as cancelled. One that has ended is forgotten.
    pub async fn delete_job(self: &Arc<Self>, args: DeleteJobArgs, _: &Caller) -> Result<Reply> {
        let job = self.job(&args.job_id).await?;
        let (was_running, key) = (job.state.result.is_none(), job.work_key.clone());
        self.cancel_job(&job.id).await?;
        let (job_id, name) = (job.id.clone(), key.clone());
        let wanted = self.blocking(move |service| {
            let journal = &service.store.journal;
            if !was_running {
                journal.remove(&job_id)?;
            }
            // Its outputs go unless another job has, or is about to have, the same ones.
            let others = journal.of_work::<Spec, Ending>(&key)?;
            Ok(others.iter().any(|other| {
                other.job_id != job_id
                    && other
                        .ending
                        .as_ref()
                        .is_none_or(|ending| ending.result.is_ok())
            }))
        });
        if !wanted.await? {
            self.unshelve(name).await?;
        }
        Ok(json!({"job_id": job.id, "deleted": true, "status": if was_running { "cancelled" } else { job.status() }}).into())
    }

    async fn unshelve(self: &Arc<Self>, name: String) -> Result<()> {
        self.stop_reading_screen(&name).await;
        self.blocking(move |service| service.store.shelf.remove(&name))
            .await
    }

    pub async fn delete_video(
        self: &Arc<Self>,
        args: DeleteVideoArgs,
        _: &Caller,
    ) -> Result<Reply> {
        let id = args.video_id;
        if !self.jobs.works_on(&id).is_empty() {
            let jobs: Vec<String> = self
                .jobs
                .all()
                .iter()
                .filter(|job| job.spec.uses(&id))
                .take(5)
                .map(|job| job.id.to_string())
                .collect();
            let users = if jobs.is_empty() {
                "a playlist".to_owned()
            } else {
                jobs.join(", ")
            };
            fail!(
                InUse,
                "A job is using this video ({users}). Wait for it, or end it with delete_job."
            );
        }
        self.youtube.forget(&id);
        let shelved = self.store.shelf.of_video(&id);
        for (name, _) in &shelved {
            self.unshelve(name.clone()).await?;
        }
        self.blocking(move |service| {
            let existed = service.store.library.delete(&id)?;
            service
                .store
                .journal
                .remove_mentioning(&format!("\"video_id\":\"{id}\""))?;
            service.parsed.forget(&id);
            if !existed && shelved.is_empty() {
                return Err(not_in_library(&id));
            }
            Ok(json!({"video_id": id, "deleted": true}).into())
        })
        .await
    }
}
