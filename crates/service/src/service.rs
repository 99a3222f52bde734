//! The service's parts, and its life from start to shutdown.

use crate::Settings;
use crate::jobs::Registry;
use crate::metrics::Metrics;
use crate::model_install::ModelState;
use crate::pipelines::playlist::Pace;
use crate::pipelines::screen_text::Readings;
use crate::tools::read::TranscriptCache;
use crate::tools::timeline::EarlyReaders;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use video_mcp_core::{Result, fail};
use video_mcp_embed::Embedder;
use video_mcp_media::blocking;
use video_mcp_media::youtube::Youtube;
use video_mcp_speech::Recognizer;
use video_mcp_store::{Lock, Store, free_bytes, now_ms};

const SWEEP_EVERY: Duration = Duration::from_secs(60);
const JOBS_KEPT_MS: i64 = 7 * 24 * 3600 * 1000;

pub struct Service {
    pub settings: Settings,
    pub(crate) store: Store,
    pub(crate) recognizer: Arc<dyn Recognizer>,
    pub(crate) youtube: Arc<Youtube>,
    pub(crate) jobs: Registry,
    pub(crate) metrics: Metrics,
    pub(crate) model: watch::Sender<ModelState>,
    pub(crate) parsed: TranscriptCache,
    pub(crate) readings: Readings,
    pub(crate) early_readers: EarlyReaders,
    pub(crate) pace: Pace,
    /// Empty until its model is installed and loaded.
    pub(crate) embedder: OnceLock<Embedder>,
    /// False while the index catches up with the files.
    pub(crate) indexed: watch::Sender<bool>,
    pub(crate) stopping: CancellationToken,
    pub(crate) tasks: TaskTracker,
}

impl Service {
    /// Returns quickly. Loading the model and catching up the index go on behind.
    pub async fn start(
        settings: Settings,
        lock: Lock,
        recognizer: Arc<dyn Recognizer>,
    ) -> Result<Arc<Self>> {
        let store = Store::open(lock, &settings.cache_dir)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let service = Arc::new(Self {
            recognizer: recognizer.clone(),
            youtube: Youtube::new(settings.youtube(store.scratch.root().to_owned()))?,
            jobs: Registry::new(settings.limits.jobs, cores),
            metrics: Metrics::default(),
            model: watch::Sender::new(ModelState::of(&settings, &*recognizer)),
            parsed: TranscriptCache::default(),
            readings: Readings::new(cores),
            early_readers: EarlyReaders::default(),
            pace: Pace::default(),
            embedder: OnceLock::new(),
            indexed: watch::Sender::new(false),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            store,
            settings,
        });
        service.resume_jobs().await?;
        service.spawn(service.clone().provide_model());
        service.spawn(service.clone().keep_house());
        if service.settings.semantic_search {
            service.spawn(service.clone().provide_meaning());
        }
        service.resume_reading_screens();
        Ok(service)
    }

    /// Stops every child and removes every scratch file. Unfinished jobs go on at the next start.
    pub async fn shut_down(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(cause) = self.store.journal.forgive_all() {
            tracing::warn!("{cause}");
        }
    }

    /// A task that is dropped at shutdown.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks
            .spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    /// Runs work that blocks, such as any use of the store.
    pub(crate) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let service = self.clone();
        blocking(move || work(&service)).await
    }

    pub(crate) fn ensure_space(&self, estimate: u64) -> Result<()> {
        let free = free_bytes(&self.settings.cache_dir)?.min(free_bytes(&self.settings.data_dir)?);
        let reserve = self.settings.limits.reserve_bytes;
        if free < estimate.saturating_add(reserve) {
            fail!(
                DiskFull,
                "The server has {} MiB free, but this needs {} MiB on top of the {} MiB that stay free \
                 (VIDEO_MCP_RESERVE_GIB). Free some space, for example with delete_job.",
                free >> 20,
                estimate.div_ceil(1 << 20),
                reserve >> 20
            );
        }
        Ok(())
    }

    pub(crate) async fn sweep(self: &Arc<Self>) {
        let swept = self.blocking(|service| {
            service
                .store
                .shelf
                .sweep(service.settings.limits.cache_bytes)?;
            service
                .store
                .journal
                .forget_before(now_ms() - JOBS_KEPT_MS, &service.store.shelf.names())
        });
        if let Err(cause) = swept.await {
            tracing::warn!("expired files could not be removed: {cause}");
        }
    }

    async fn keep_house(self: Arc<Self>) {
        let behind = self
            .blocking(|service| service.store.library.out_of_step())
            .await;
        for id in behind
            .inspect_err(|cause| tracing::error!("the library could not be listed: {cause}"))
            .unwrap_or_default()
        {
            let video = id.clone();
            if let Err(cause) = self
                .blocking(move |service| service.store.library.reindex(&video))
                .await
            {
                tracing::warn!(video_id = %id, "could not be indexed: {cause}");
            }
        }
        self.indexed.send_replace(true);
        loop {
            self.sweep().await;
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    /// A warning, if the index is still catching up after a short wait.
    pub(crate) async fn index_warning(&self) -> Option<&'static str> {
        let mut indexed = self.indexed.subscribe();
        let waited = tokio::time::timeout(
            self.settings.wait.min(Duration::from_secs(10)),
            indexed.wait_for(|done| *done),
        )
        .await;
        waited.is_err().then_some(
            "The index is being rebuilt, so some videos are missing. Ask again in a minute.",
        )
    }
}
