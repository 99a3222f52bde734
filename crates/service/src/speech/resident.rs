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

/// The model that is kept loaded, and how far that has got.
pub(super) struct Resident {
    model: ModelName,
    state: ModelState,
}

enum ModelState {
    Installing,
    Loading,
    Ready,
    /// It stays so during further tries.
    Failed(Error),
}

impl Resident {
    pub fn new(recognizer: &dyn Recognizer, model: ModelName) -> Self {
        let state = match recognizer.is_installed(&model) {
            true => ModelState::Loading,
            false => ModelState::Installing,
        };
        Self { model, state }
    }

    pub fn failure(&self) -> Option<&Error> {
        match &self.state {
            ModelState::Failed(cause) => Some(cause),
            _ => None,
        }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.state, ModelState::Ready)
    }
}

impl Speech {
    /// The model that a request gets if it names none.
    pub fn resident(&self) -> ModelName {
        self.resident.borrow().model.clone()
    }

    pub(crate) fn is_installing(&self, model: &ModelName) -> bool {
        let resident = self.resident.borrow();
        *model == resident.model && matches!(resident.state, ModelState::Installing)
    }

    /// Waits while this is the resident model and is being installed or loaded.
    pub(crate) async fn await_model(&self, model: &ModelName) -> Result<()> {
        let is_settled = |resident: &Resident| {
            *model != resident.model || resident.is_ready() || resident.failure().is_some()
        };
        let _ = self.resident.subscribe().wait_for(is_settled).await;
        self.ensure_installed(model)
    }

    /// Fails with the reason, if this is the resident model and its install did not work.
    pub(super) fn ensure_installed(&self, model: &ModelName) -> Result<()> {
        let resident = self.resident.borrow();
        match resident.failure() {
            Some(cause) if *model == resident.model && !self.recognizer.is_installed(model) => {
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
        let recognizer = &*self.recognizer;
        let set_state = |state| self.resident.send_modify(|resident| resident.state = state);
        let mut pauses = install_backoff().build();
        loop {
            let default = recognizer.default_model();
            let default_changed = || recognizer.default_model() != default;
            let model = self.chosen_model.as_ref().unwrap_or(&default);
            if *model != self.resident() {
                tracing::info!("the resident model is now {model}");
                let resident = Resident::new(recognizer, model.clone());
                self.resident.send_replace(resident);
            }
            match install_and_load(recognizer, model).await {
                _ if default_changed() => {}
                Ok(()) => {
                    set_state(ModelState::Ready);
                    pauses = install_backoff().build();
                    let is_over = until(|| recognizer.health().is_err() || default_changed());
                    tokio::select! {
                        () = is_over => {}
                        () = install_best(recognizer), if self.chosen_model.is_none() => {}
                    }
                }
                Err(cause) => {
                    tracing::error!("{}", cause.with_causes());
                    set_state(ModelState::Failed(cause));
                    // The operator, or a job's own load, may mend it sooner than our next try.
                    let look = || (recognizer.is_installed(model), recognizer.health().is_ok());
                    let before = look();
                    let changed = until(|| look() != before || default_changed());
                    let _ = tokio::time::timeout(pauses.next().unwrap_or_default(), changed).await;
                }
            }
        }
    }
}

async fn install_and_load(recognizer: &dyn Recognizer, model: &ModelName) -> Result<()> {
    if !recognizer.is_installed(model) {
        tracing::info!("installing the model {model}; metadata and captions work meanwhile");
        recognizer.install(model).await?;
        tracing::info!("the model {model} is installed");
    }
    recognizer.keep_loaded(model).await
}

/// Installs a better default while the present one serves. That ends as the default changes, and so
/// this never returns.
async fn install_best(recognizer: &dyn Recognizer) {
    let best = recognizer.best_model();
    for pause in install_backoff().build() {
        if recognizer.is_installed(&best) {
            break;
        }
        let meanwhile = recognizer.default_model();
        tracing::info!("installing the model {best}; {meanwhile} transcribes meanwhile");
        if let Err(cause) = recognizer.install(&best).await {
            tracing::warn!("staying on {meanwhile} for now: {}", cause.with_causes());
            tokio::time::sleep(pause).await;
        }
    }
    std::future::pending().await
}

async fn until(condition: impl Fn() -> bool) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        if condition() {
            return;
        }
    }
}
