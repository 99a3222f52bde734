//! The daemon installs its own model, and serves everything else meanwhile.

use crate::{Service, Settings};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Error, Result, error};
use video_mcp_speech::{ModelName, Recognizer};

#[derive(Clone, Debug)]
pub enum ModelState {
    Installing,
    Failed(Error),
    Ready,
}

impl ModelState {
    pub fn of(settings: &Settings, recognizer: &dyn Recognizer) -> Self {
        if recognizer.is_installed(&settings.model) {
            Self::Ready
        } else {
            Self::Installing
        }
    }
}

/// Tries again and again, less and less often, and tells `failed` of each failure.
pub async fn persist<F: Future<Output = Result<()>>>(
    attempt: impl Fn() -> F,
    failed: impl Fn(Error),
) {
    let mut pause = Duration::from_secs(30);
    while let Err(cause) = attempt().await {
        failed(cause);
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(3600));
    }
}

impl Service {
    pub(crate) async fn provide_model(self: Arc<Self>) {
        let model = &self.settings.model;
        let attempt = || async {
            if !self.recognizer.is_installed(model) {
                tracing::info!(
                    "installing the model {model}; metadata and captions work meanwhile"
                );
                self.recognizer.install(model).await?;
                tracing::info!("the model {model} is installed");
            }
            self.recognizer.keep_loaded(model).await
        };
        let failed = |cause| {
            tracing::error!("{cause}");
            self.model.send_replace(ModelState::Failed(cause));
        };
        persist(attempt, failed).await;
        self.model.send_replace(ModelState::Ready);
    }

    pub(crate) fn is_installing(&self, model: &ModelName) -> bool {
        *model == self.settings.model && matches!(*self.model.borrow(), ModelState::Installing)
    }

    /// Waits if this is the model being installed, and fails if that did not work.
    pub(crate) async fn await_install(&self, model: &ModelName) -> Result<()> {
        if *model != self.settings.model || self.recognizer.is_installed(model) {
            return Ok(());
        }
        match self
            .model
            .subscribe()
            .wait_for(|state| !matches!(state, ModelState::Installing))
            .await
            .as_deref()
        {
            Ok(ModelState::Failed(cause)) => Err(error!(
                ModelMissing,
                "The model {model} is not installed. {cause} The operator can run `video-mcp install-model {model}`."
            )),
            _ => Ok(()),
        }
    }
}
