//! Keeps a vector for every passage, on a thread that takes only the CPU time nothing else wants.

use super::Search;
use crate::speech::install_backoff;
use crate::tasks::blocking_on;
use backon::Retryable;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use video_mcp_core::{Error, Result};
use video_mcp_embed::Embedder;
use video_mcp_store::index::{DIMENSIONS, Vector};

const BATCH: usize = 32;
const LOOK_EVERY: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(50);

impl Search {
    /// Installs and loads the model, then starts the thread, which ends with `stop`.
    pub(crate) async fn provide_embeddings(self: Arc<Self>, stop: CancellationToken) {
        let load = || async {
            video_mcp_embed::install(&self.models_dir, &self.model_hub, &|_| {}).await?;
            blocking_on(&self, |search| Embedder::load(&search.models_dir)).await
        };
        let warn = |cause: &Error, _| tracing::warn!("search is by words alone for now: {cause}");
        let Ok(embedder) = load.retry(install_backoff()).notify(warn).await else {
            return;
        };
        let _ = self.embedder.set(embedder);
        let thread = std::thread::Builder::new().name("embedder".to_owned());
        if let Err(cause) = thread.spawn(move || self.keep_up(&stop)) {
            tracing::warn!("passages will not be embedded: {cause}");
        }
    }

    /// Blocks. `None` without the model, or for text that it cannot read.
    pub(super) fn vector(&self, text: &str) -> Result<Option<Vector>> {
        let Some(embedder) = self.embedder.get() else {
            return Ok(None);
        };
        Ok(embedder.embed(text)?.map(|parts| Vector::from_unit(&parts)))
    }

    fn keep_up(&self, stop: &CancellationToken) {
        // On Linux this is the thread's own, and the model's worker inherits it.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(19);
        while !stop.is_cancelled() {
            match self.embed_a_batch() {
                Ok(0) => std::thread::sleep(LOOK_EVERY),
                Ok(_) => {}
                Err(cause) => {
                    tracing::warn!("passages could not be embedded: {}", cause.with_causes());
                    std::thread::sleep(PAUSE_AFTER_FAILURE);
                }
            }
        }
    }

    /// Returns how many passages got a vector.
    fn embed_a_batch(&self) -> Result<usize> {
        let near_nothing = Vector::from_unit(&[0.0; DIMENSIONS]);
        let mut vectors = Vec::new();
        for (passage, text) in self.index.without_vectors(BATCH)? {
            vectors.push((passage, self.vector(&text)?.unwrap_or(near_nothing)));
        }
        if !vectors.is_empty() {
            self.index.put_vectors(&vectors)?;
        }
        Ok(vectors.len())
    }
}
