//! Sends each request to the model that it names.

use crate::session::AutoSession;
use async_trait::async_trait;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use video_mcp_core::{Error, Result, error};
use video_mcp_parakeet::Parakeet;
use video_mcp_speech::{
    Device, LaneReport, ModelName, Options, Piece, Priority, Recognizer, Session, Usage,
};
use video_mcp_whisper::WhisperRecognizer;

pub struct Models {
    whisper: WhisperRecognizer,
    /// Or else why it cannot run here.
    parakeet: Result<Parakeet, String>,
    /// Why `auto` is not the default here, though it could run.
    too_small: Option<String>,
    /// Parakeet is then the only resident model, so its lane alone decides the health.
    is_parakeet_alone: AtomicBool,
    /// Why `auto` went on with Whisper alone.
    parakeet_failure: Mutex<Option<Error>>,
}

enum Route {
    Whisper,
    Parakeet,
    Auto,
}

impl Route {
    fn of(model: &ModelName) -> Self {
        match model {
            _ if *model == ModelName::auto() => Self::Auto,
            _ if *model == ModelName::parakeet() => Self::Parakeet,
            _ => Self::Whisper,
        }
    }
}

impl Models {
    /// `too_small` is the reason, if the machine has too little memory for both models.
    pub fn new(
        whisper: WhisperRecognizer,
        parakeet: Result<Parakeet, String>,
        too_small: Option<String>,
    ) -> Self {
        Self {
            whisper,
            parakeet,
            too_small,
            is_parakeet_alone: AtomicBool::new(false),
            parakeet_failure: Mutex::default(),
        }
    }

    fn parakeet(&self) -> Result<&Parakeet> {
        let refusal = |reason| {
            error!(
                InvalidArgument,
                "The model parakeet cannot run here: {reason}. Choose a Whisper model."
            )
        };
        self.parakeet.as_ref().map_err(refusal)
    }

    fn has_parakeet(&self) -> bool {
        self.parakeet.iter().any(Parakeet::is_installed)
    }

    fn alone(&self) -> Option<&Parakeet> {
        self.parakeet
            .as_ref()
            .ok()
            .filter(|_| self.is_parakeet_alone.load(SeqCst))
    }

    fn is_on_cpu(&self) -> bool {
        self.whisper.default_model() == ModelName::small()
    }

    fn why_not_auto(&self) -> Option<String> {
        let failure = self
            .parakeet_failure
            .lock()
            .as_ref()
            .map(ToString::to_string);
        self.parakeet
            .as_ref()
            .err()
            .or(self.too_small.as_ref())
            .cloned()
            .or(failure)
    }
}

#[async_trait]
impl Recognizer for Models {
    fn device(&self) -> Device {
        let mut device = self.whisper.device();
        if let Some(reason) = self.why_not_auto().filter(|_| self.is_on_cpu()) {
            device.reason += &format!("; the default model is small and not auto: {reason}");
        }
        device
    }

    fn lanes(&self) -> Vec<LaneReport> {
        self.alone()
            .map_or_else(|| self.whisper.lanes(), Parakeet::lanes)
    }

    fn default_model(&self) -> ModelName {
        match self.has_parakeet() {
            true => self.best_model(),
            false => self.whisper.default_model(),
        }
    }

    fn best_model(&self) -> ModelName {
        match self.is_on_cpu() && self.why_not_auto().is_none() {
            true => ModelName::auto(),
            false => self.whisper.default_model(),
        }
    }

    fn usage(&self) -> Usage {
        let parakeet = self.parakeet.as_ref().map(Parakeet::usage);
        self.whisper.usage() + parakeet.unwrap_or_default()
    }

    fn is_installed(&self, model: &ModelName) -> bool {
        match Route::of(model) {
            Route::Whisper => self.whisper.is_installed(model),
            Route::Parakeet => self.has_parakeet(),
            Route::Auto => model.parts().iter().all(|part| self.is_installed(part)),
        }
    }

    async fn install(&self, model: &ModelName) -> Result<()> {
        match Route::of(model) {
            Route::Whisper => self.whisper.install(model).await,
            Route::Parakeet => self.parakeet()?.install().await,
            Route::Auto => {
                for part in model.parts() {
                    self.install(&part).await?;
                }
                Ok(())
            }
        }
    }

    async fn keep_loaded(&self, model: &ModelName) -> Result<()> {
        self.is_parakeet_alone
            .store(*model == ModelName::parakeet(), SeqCst);
        match Route::of(model) {
            Route::Whisper => self.whisper.keep_loaded(model).await,
            Route::Parakeet => self.parakeet()?.keep_loaded().await,
            Route::Auto => {
                self.whisper.keep_loaded(&ModelName::small()).await?;
                // That changes the default model, which is how the caller learns of it.
                *self.parakeet_failure.lock() = self.parakeet()?.keep_loaded().await.err();
                Ok(())
            }
        }
    }

    fn health(&self) -> Result<()> {
        self.alone()
            .map_or_else(|| self.whisper.health(), Parakeet::health)
    }

    async fn check(&self, options: &Options) -> Result<()> {
        match Route::of(&options.model) {
            Route::Whisper => self.whisper.check(options).await,
            Route::Parakeet => self
                .open(options, Priority::foreground(), &Piece::default())
                .await
                .map(drop),
            Route::Auto => self.whisper.check(&options.for_small()).await,
        }
    }

    async fn open(
        &self,
        options: &Options,
        priority: Priority,
        resumed: &Piece,
    ) -> Result<Box<dyn Session>> {
        Ok(match Route::of(&options.model) {
            Route::Whisper => self.whisper.open(options, priority, resumed).await?,
            Route::Parakeet => Box::new(self.parakeet()?.open(options, priority, resumed).await?),
            Route::Auto => {
                let small = options.for_small();
                let whisper = self
                    .whisper
                    .session(&small, priority.clone(), resumed)
                    .await?;
                // A job from before a restart may find that Parakeet has gone.
                if Parakeet::accepts(options).is_err() || self.default_model() != options.model {
                    return Ok(Box::new(whisper));
                }
                let parakeet = self.parakeet()?.open(options, priority, resumed).await?;
                Box::new(AutoSession::new(parakeet, whisper, resumed))
            }
        })
    }
}
