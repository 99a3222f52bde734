//! A data folder, and the daemons that live on it one after another.

use crate::client::Client;
use crate::fake_media::FakeMedia;
use crate::fake_recognizer::FakeRecognizer;
use crate::world::World;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;
use video_mcp_core::Millis;
use video_mcp_service::{Access, Limits, Service, Settings};
use video_mcp_store::Lock;

pub const MOST_JOBS: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// As on SIGTERM.
    Stop,
    /// No task is polled again.
    Crash,
}

pub struct Machine {
    folder: TempDir,
    pub world: Arc<World>,
}

impl Machine {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            world: Arc::default(),
        }
    }

    /// Starts a daemon, runs `script` against it, and ends it. The clock moves only when every
    /// task sleeps.
    pub fn live<T>(&self, end: End, script: impl AsyncFnOnce(&Client) -> T) -> T {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().start_paused(true).build().unwrap();
        self.world.state().life += 1;
        runtime.block_on(async {
            let settings = self.settings();
            let lock = Lock::try_acquire(&settings.data_dir).unwrap().unwrap();
            let recognizer = Arc::new(FakeRecognizer(self.world.clone()));
            let media = Arc::new(FakeMedia(self.world.clone()));
            let client = Client(
                Service::start(settings, lock, recognizer, Some(media))
                    .await
                    .unwrap(),
            );
            let outcome = script(&client).await;
            self.world.state().note_interruption();
            if end == End::Stop {
                client.0.shut_down().await;
            }
            outcome
        })
    }

    pub fn journal(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("data/jobs.sqlite")).unwrap()
    }

    pub fn rows_in(&self, table: &str) -> u32 {
        let query = format!("SELECT count(*) FROM {table}");
        self.journal()
            .query_row(&query, [], |row| row.get(0))
            .unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn settings(&self) -> Settings {
        Settings {
            data_dir: self.path("data"),
            cache_dir: self.path("cache"),
            models_dir: self.path("models"),
            model: None,
            model_hub: String::new(),
            modelscope: String::new(),
            speaker_models: None,
            access: Access::default(),
            ytdlp: self.path("no-yt-dlp"),
            cookies: self.path("no-cookies"),
            proxy: None,
            wait: Duration::from_secs(45),
            sync_limit: Millis(600_000),
            return_chars: 45_000,
            webp: false,
            ocr_languages: "eng".to_owned(),
            semantic_search: false,
            limits: Limits {
                duration: Millis(6 * 3600 * 1000),
                frames: 3000,
                pixels_a_side: 8192,
                source_bytes: 1 << 30,
                jobs: MOST_JOBS,
                playlist_videos: 500,
                cache_bytes: 1 << 30,
                reserve_bytes: 0,
            },
        }
    }
}
