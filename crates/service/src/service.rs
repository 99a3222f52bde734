//! Builds the parts, starts their background tasks, and stops them.

use crate::Settings;
use crate::captions::Captions;
use crate::clips::Clips;
use crate::disk::Disk;
use crate::housekeeping;
use crate::jobs::Jobs;
use crate::media::{Media, Programs};
use crate::metrics::Metrics;
use crate::pipelines::Pipelines;
use crate::preparations::Preparations;
use crate::search::Search;
use crate::sources::Sources;
use crate::speakers::Diarizer;
use crate::speech::Speech;
use crate::tasks::Tasks;
use crate::transcripts::Transcripts;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_speech::Recognizer;
use video_mcp_store::{Lock, Locks, Store};

/// The parts of a running daemon. A face hands an operation the ones that it needs.
pub struct Service {
    pub settings: Settings,
    pub captions: Arc<Captions>,
    pub clips: Arc<Clips>,
    pub diarizer: Arc<Diarizer>,
    pub disk: Arc<Disk>,
    pub jobs: Arc<Jobs>,
    pub metrics: Arc<Metrics>,
    pub preparations: Arc<Preparations>,
    pub search: Arc<Search>,
    pub sources: Arc<Sources>,
    pub speech: Arc<Speech>,
    pub transcripts: Arc<Transcripts>,
    tasks: Tasks,
    _locks: Locks,
}

impl Service {
    /// Opens the data folder and resumes its jobs. It returns quickly: loading the model and
    /// catching up the index go on behind. Without `media`, it runs ffmpeg and yt-dlp.
    pub async fn start(
        settings: Settings,
        lock: Lock,
        recognizer: Arc<dyn Recognizer>,
        media: Option<Arc<dyn Media>>,
    ) -> Result<Arc<Self>> {
        let store = Store::open(lock, &settings.cache_dir)?;
        let tasks = Tasks::default();
        let metrics = Arc::new(Metrics::default());
        let disk = Arc::new(Disk::new(&settings, &store));
        let media = match media {
            Some(media) => media,
            None => Arc::new(Programs::new(&settings, &store, &disk, &metrics)?),
        };
        let transcripts = Arc::new(Transcripts::new(&settings, &store));
        let search = Arc::new(Search::new(&settings, &store));
        let speech = Arc::new(Speech::new(&settings, recognizer, &media, &disk));
        let sources = Arc::new(Sources::new(&settings, &store, &media, &disk, &tasks));
        let captions = Arc::new(Captions::new(&sources, &transcripts, &media, &tasks));
        let preparations = Arc::new(Preparations::new(&settings, &store, &media, &disk, &tasks));
        let clips = Arc::new(Clips::new(&store, &disk));
        let diarizer = Arc::new(Diarizer::new(&settings, &media));
        let pipelines = Pipelines {
            captions: captions.clone(),
            clips: clips.clone(),
            diarizer: diarizer.clone(),
            media,
            pace: Default::default(),
            preparations: preparations.clone(),
            sources: sources.clone(),
            speech: speech.clone(),
            transcripts: transcripts.clone(),
        };
        let jobs = Jobs::new(&settings, &store.journal, pipelines, &metrics, &tasks);

        // First, so that resumed jobs hold their uploads before anything is evicted.
        jobs.resume(|source| sources.adopt(source)).await?;
        preparations.resume_reading_screens();
        tasks.spawn(speech.clone().provide_model());
        tasks.spawn(search.clone().keep_indexed());
        if settings.semantic_search {
            tasks.spawn(search.clone().provide_embeddings(tasks.stop_token()));
        }
        tasks.spawn(housekeeping::sweep_for_ever(
            disk.clone(),
            jobs.clone(),
            preparations.clone(),
            store.reserve,
        ));
        Ok(Arc::new(Self {
            settings,
            captions,
            clips,
            diarizer,
            disk,
            jobs,
            metrics,
            preparations,
            search,
            sources,
            speech,
            transcripts,
            tasks,
            _locks: store.locks,
        }))
    }

    /// Whether nothing is under way that a shutdown would put off.
    pub fn is_idle(&self) -> bool {
        self.jobs.is_idle() && !self.preparations.is_reading_screens()
    }

    /// Stops every child and removes every scratch file. Unfinished jobs go on at the next start.
    pub async fn shut_down(&self) {
        self.tasks.stop().await;
        self.jobs.record_clean_stop().await;
    }
}
