//! Removes what has expired, once a minute.

use crate::disk::Disk;
use crate::jobs::Jobs;
use crate::preparations::Preparations;
use crate::tasks::blocking_on;
use std::sync::Arc;
use std::time::Duration;
use video_mcp_store::Reserve;

const SWEEP_EVERY: Duration = Duration::from_secs(60);

pub async fn sweep_for_ever(
    disk: Arc<Disk>,
    jobs: Arc<Jobs>,
    preparations: Arc<Preparations>,
    reserve: Arc<Reserve>,
) {
    loop {
        disk.evict().await;
        if let Err(cause) = jobs.forget_old(preparations.names()).await {
            tracing::warn!("old jobs could not be removed: {}", cause.with_causes());
        }
        let restored = blocking_on(&reserve, |reserve| {
            reserve.restore();
            Ok(())
        });
        let _ = restored.await;
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}
