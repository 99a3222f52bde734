//! The library's index: keeping it in step with the files, listing, and finding passages.

mod embeddings;
mod ranking;

pub use ranking::{Match, Ranked};

use crate::Settings;
use crate::sources::not_in_library;
use crate::tasks::blocking_on;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use video_mcp_core::search::Query;
use video_mcp_core::{Code, Result};
use video_mcp_embed::Embedder;
use video_mcp_store::index::{Filter, Index, Listed};
use video_mcp_store::{Library, Store};

const LONGEST_WAIT_FOR_INDEX: Duration = Duration::from_secs(10);
const LOOK_FOR_DAMAGE_EVERY: Duration = Duration::from_secs(1);

pub struct Search {
    library: Arc<Library>,
    index: Arc<Index>,
    /// False while the index catches up with the files.
    is_current: watch::Sender<bool>,
    damage_found: Notify,
    wait: Duration,
    /// Empty until its model is installed and loaded.
    embedder: OnceLock<Embedder>,
    models_dir: PathBuf,
    model_hub: String,
}

/// What the index said.
pub struct Indexed<T> {
    pub found: T,
    /// Set if the index was still catching up after a short wait.
    pub warning: Option<String>,
}

pub struct Listing {
    pub transcripts: Vec<Listed>,
    /// How many match in all.
    pub total: usize,
}

impl Search {
    pub(crate) fn new(settings: &Settings, store: &Store) -> Self {
        Self {
            library: store.library.clone(),
            index: store.index.clone(),
            is_current: watch::Sender::new(false),
            damage_found: Notify::new(),
            wait: settings.wait.min(LONGEST_WAIT_FOR_INDEX),
            embedder: OnceLock::new(),
            models_dir: settings.models_dir.clone(),
            model_hub: settings.model_hub.clone(),
        }
    }

    /// One page of the transcripts whose title, uploader or id holds `text`, newest first.
    pub(crate) async fn list(
        self: &Arc<Self>,
        text: String,
        limit: usize,
        offset: usize,
    ) -> Result<Indexed<Listing>> {
        self.ask(move |search| {
            let (transcripts, total) = search.index.list(&text, limit, offset)?;
            Ok(Listing { transcripts, total })
        })
        .await
    }

    /// The best passages, each moment once.
    pub(crate) async fn find(
        self: &Arc<Self>,
        query: Query,
        filter: Filter,
        limit: usize,
    ) -> Result<Indexed<Vec<Ranked>>> {
        self.ask(move |search| {
            if let Some(id) = &filter.video {
                search
                    .library
                    .video(id)?
                    .ok_or_else(|| not_in_library(id))?;
            }
            ranking::best(
                &search.index,
                |text| search.vector(text),
                &query,
                &filter,
                limit,
            )
        })
        .await
    }

    /// A question that meets a damaged index is asked again of the new one.
    async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        question: impl Fn(&Self) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Indexed<T>> {
        let once = async || {
            let warning = self.wait_until_current().await;
            Ok(Indexed {
                found: blocking_on(self, question.clone()).await?,
                warning,
            })
        };
        let first: Result<_> = once().await;
        if first
            .as_ref()
            .is_err_and(|cause| cause.code == Code::NotReady)
        {
            self.start_rebuilding();
            return once().await;
        }
        first
    }

    fn start_rebuilding(&self) {
        self.is_current.send_replace(false);
        self.damage_found.notify_one();
    }

    async fn wait_until_current(&self) -> Option<String> {
        if self.index.needs_rebuild() {
            self.start_rebuilding();
        }
        let mut is_current = self.is_current.subscribe();
        let waited = tokio::time::timeout(self.wait, is_current.wait_for(|&current| current)).await;
        let warning =
            "The index is being rebuilt, so some videos are missing. Ask again in a minute.";
        waited.is_err().then(|| warning.to_owned())
    }

    /// Catches the index up with the files, and again whenever damage has made it start afresh.
    pub(crate) async fn keep_indexed(self: Arc<Self>) {
        loop {
            self.is_current.send_replace(false);
            self.catch_up().await;
            if self.index.needs_rebuild() {
                continue;
            }
            self.is_current.send_replace(true);
            loop {
                let told =
                    tokio::time::timeout(LOOK_FOR_DAMAGE_EVERY, self.damage_found.notified());
                if told.await.is_ok() || self.index.needs_rebuild() {
                    break;
                }
            }
        }
    }

    async fn catch_up(&self) {
        let behind = match blocking_on(&self.library, Library::out_of_step).await {
            Ok(behind) => behind,
            Err(cause) => {
                return tracing::error!("the library could not be listed: {}", cause.with_causes());
            }
        };
        for id in behind {
            let video = id.clone();
            if let Err(cause) =
                blocking_on(&self.library, move |library| library.reindex(&video)).await
            {
                tracing::warn!(video_id = %id, "could not be indexed: {}", cause.with_causes());
            }
        }
    }
}
