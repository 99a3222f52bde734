//! Keeps a vector for every passage, on a thread that takes only the CPU time nothing else wants.

use crate::Service;
use crate::model_install::persist;
use std::sync::{Arc, Weak};
use std::time::Duration;
use video_mcp_core::Result;
use video_mcp_embed::{self as embed, Embedder};
use video_mcp_store::index::{DIMENSIONS, Vector};

const BATCH: usize = 32;
const LOOK_EVERY: Duration = Duration::from_millis(500);

impl Service {
    pub(crate) async fn provide_meaning(self: Arc<Self>) {
        let attempt = || async {
            embed::install(&self.settings.models_dir, &self.settings.model_hub, &|_| {}).await?;
            let embedder = self
                .blocking(|service| Embedder::load(&service.settings.models_dir))
                .await?;
            let _ = self.embedder.set(embedder);
            Ok(())
        };
        persist(attempt, |cause| {
            tracing::warn!("search is by words alone for now: {cause}")
        })
        .await;
        let service = Arc::downgrade(&self);
        if let Err(cause) = std::thread::Builder::new()
            .name("embedder".to_owned())
            .spawn(move || keep_up(&service))
        {
            tracing::warn!("passages will not be embedded: {cause}");
        }
    }

    /// Blocks. `None` without the model, or for text that it cannot read.
    pub(crate) fn vector(&self, text: &str) -> Result<Option<Vector>> {
        let Some(embedder) = self.embedder.get() else {
            return Ok(None);
        };
        Ok(embedder.embed(text)?.map(|parts| Vector::from_unit(&parts)))
    }

    /// Returns whether there was anything to do.
    fn embed_some(&self) -> Result<bool> {
        let index = &self.store.index;
        let vector = |(id, text): (i64, String)| {
            Ok((
                id,
                self.vector(&text)?
                    .unwrap_or(Vector::from_unit(&[0.0; DIMENSIONS])),
            ))
        };
        let vectors = index
            .without_vectors(BATCH)?
            .into_iter()
            .map(vector)
            .collect::<Result<Vec<_>>>()?;
        Ok(!vectors.is_empty() && index.put_vectors(&vectors).map(|()| true)?)
    }
}

fn keep_up(service: &Weak<Service>) {
    // On Linux this is the thread's own, and the model's worker inherits it.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(19);
    while let Some(service) = service
        .upgrade()
        .filter(|service| !service.stopping.is_cancelled())
    {
        match service.embed_some() {
            Ok(true) => {}
            Ok(false) => std::thread::sleep(LOOK_EVERY),
            Err(cause) => {
                tracing::warn!("passages could not be embedded: {cause}");
                std::thread::sleep(100 * LOOK_EVERY);
            }
        }
    }
}
