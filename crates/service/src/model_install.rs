//! The daemon installs its own model, and serves everything else meanwhile.

use crate::{Service, Settings};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Error, Result, error};
use video_mcp_infer::models::{self, ModelName};

#[derive(Clone, Debug)]
pub enum ModelState {
    Installing,
    Failed(Error),
    Ready,
}

impl ModelState {
    pub fn of(settings: &Settings) -> Self {
        if settings.model.is_installed(&settings.models_dir) {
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
        let Settings {
            model,
            models_dir,
            model_hub,
            ..
        } = &self.settings;
        let attempt = || async {
            if !model.is_installed(models_dir) {
                tracing::info!(
                    "installing the model {model}; metadata and captions work meanwhile"
                );
                models::install(model, models_dir, model_hub, &|_| {}).await?;
                tracing::info!("the model {model} is installed");
            }
            let files = self
                .blocking(|service| service.engine.model(&service.settings.model))
                .await?;
            self.engine.scheduler.make_resident(files);
            Ok(())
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
        if *model != self.settings.model || model.is_installed(&self.settings.models_dir) {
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
