//! The daemon installs, loads and repairs its own model, and serves everything else meanwhile.

use super::Speech;
use backon::{BackoffBuilder, ExponentialBuilder};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Error, Result, error};
use video_mcp_speech::{ModelName, Recognizer};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The pauses between tries to install a model.
pub(crate) fn install_backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_secs(30))
        .with_max_delay(Duration::from_secs(3600))
        .without_max_times()
}

pub(super) enum ModelState {
    Installing,
    Loading,
    Ready,
    /// It stays so during further tries.
    Failed(Error),
}

impl ModelState {
    pub fn at_start(recognizer: &dyn Recognizer, model: &ModelName) -> Self {
        match recognizer.is_installed(model) {
            true => Self::Loading,
            false => Self::Installing,
        }
    }
}

impl Speech {
    /// Fails if the resident model could not be installed or loaded. Being busy with that is
    /// healthy.
    pub fn health(&self) -> Result<()> {
        match &*self.state.borrow() {
            ModelState::Failed(cause) => Err(cause.clone()),
            _ => self.recognizer.health(),
        }
    }

    pub(crate) fn is_installing(&self, model: &ModelName) -> bool {
        *model == self.resident && matches!(*self.state.borrow(), ModelState::Installing)
    }

    /// Waits while this is the resident model and is being installed or loaded.
    pub(crate) async fn await_model(&self, model: &ModelName) -> Result<()> {
        if *model == self.resident {
            let is_settled = |state: &_| matches!(state, ModelState::Ready | ModelState::Failed(_));
            let _ = self.state.subscribe().wait_for(is_settled).await;
        }
        self.ensure_installed(model)
    }

    /// Fails with the reason, if this is the resident model and its install did not work.
    pub(super) fn ensure_installed(&self, model: &ModelName) -> Result<()> {
        match &*self.state.borrow() {
            ModelState::Failed(cause)
                if *model == self.resident && !self.recognizer.is_installed(model) =>
            {
                Err(error!(
                    ModelMissing,
                    "The model {model} is not installed. {cause} The operator can run \
                     `video-mcp install-model {model}`."
                ))
            }
            _ => Ok(()),
        }
    }

    /// Keeps the resident model installed and loaded, for as long as the daemon runs.
    pub(crate) async fn provide_model(self: Arc<Self>) {
        let mut pauses = install_backoff().build();
        loop {
            match self.install_and_load().await {
                Ok(()) => {
                    self.state.send_replace(ModelState::Ready);
                    pauses = install_backoff().build();
                    until(|| self.recognizer.health().is_err()).await;
                }
                Err(cause) => {
                    tracing::error!("{}", cause.with_causes());
                    self.state.send_replace(ModelState::Failed(cause));
                    // The operator may repair it sooner than our next try.
                    let was_installed = self.recognizer.is_installed(&self.resident);
                    let changed =
                        until(|| self.recognizer.is_installed(&self.resident) != was_installed);
                    let _ = tokio::time::timeout(pauses.next().unwrap_or_default(), changed).await;
                }
            }
        }
    }

    async fn install_and_load(&self) -> Result<()> {
        let model = &self.resident;
        if !self.recognizer.is_installed(model) {
            tracing::info!("installing the model {model}; metadata and captions work meanwhile");
            self.recognizer.install(model).await?;
            tracing::info!("the model {model} is installed");
        }
        self.recognizer.keep_loaded(model).await
    }
}

async fn until(condition: impl Fn() -> bool) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        if condition() {
            return;
        }
    }
}
