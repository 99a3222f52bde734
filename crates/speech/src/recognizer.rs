//! What the service asks of any speech model, wherever it runs.

use crate::{Device, LaneReport, ModelName, Piece, Priority, Usage, Window};
use async_trait::async_trait;
use video_mcp_core::language::Script;
use video_mcp_core::transcript::{Decoding, Speakers, Task};
use video_mcp_core::{Millis, Result, TimeRange};

/// Everything that changes a transcript's words.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub model: ModelName,
    pub task: Task,
    /// `None` has the recogniser find it. It may ask for a script, as `zh-TW` does.
    pub language: Option<String>,
    /// `None` hears the original, or the track in `language`.
    pub audio_track: Option<u32>,
    pub range: TimeRange,
    /// Names and terms that the model should expect.
    pub hotwords: Option<String>,
    pub word_timestamps: bool,
    /// They are found after the words, and are no concern of a recogniser.
    pub speakers: Option<Speakers>,
}

impl Options {
    /// The same request to `small`, if this is one to `auto`. That is the default until Parakeet is
    /// installed, so what it stored answers a repeat.
    pub fn under_earlier_default(&self) -> Option<Self> {
        (self.model == ModelName::auto()).then(|| self.for_small())
    }

    /// What Whisper is asked under `auto`.
    pub fn for_small(&self) -> Self {
        Self {
            model: ModelName::small(),
            ..self.clone()
        }
    }

    /// The script that was asked for. A translation is English, which has only one.
    pub fn script(&self) -> Option<Script> {
        self.language
            .as_deref()
            .and_then(Script::of)
            .filter(|_| self.task == Task::Transcribe)
    }

    /// The language that the words are in, given the one that was `heard`.
    pub fn language_of_text(&self, heard: Option<String>) -> Option<String> {
        match self.task {
            Task::Translate => Some("en".to_owned()),
            Task::Transcribe if self.script().is_some() => self.language.clone(),
            Task::Transcribe => heard.or(self.language.clone()),
        }
    }
}

/// A word, on the source's clock.
#[derive(Clone, Debug, PartialEq)]
pub struct TimedWord {
    /// With the space before it, if it has one.
    pub text: String,
    pub start: Millis,
    pub end: Millis,
    /// The model did badly here, however often it tried.
    pub doubtful: bool,
    /// The word's tokens and its window's scores, if the model has such things.
    pub decoding: Option<Decoding>,
}

/// Turns speech into words with any of its models. All jobs share one recogniser.
#[async_trait]
pub trait Recognizer: Send + Sync {
    /// What it runs on, with each GPU's memory as it is now.
    fn device(&self) -> Device;

    /// How each of its lanes stands. A fallback is left out until it is needed.
    fn lanes(&self) -> Vec<LaneReport>;

    /// The model that suits the device. It changes when a fallback takes over or stands down.
    fn default_model(&self) -> ModelName;

    /// What the default model becomes once this one is installed.
    fn best_model(&self) -> ModelName {
        self.default_model()
    }

    /// How much it has done since it started.
    fn usage(&self) -> Usage;

    /// False for a model that is missing, incomplete or cut short. It does not read the weights.
    fn is_installed(&self, model: &ModelName) -> bool;

    /// The listed models for which [`Self::is_installed`] holds.
    fn installed_models(&self) -> Vec<ModelName> {
        ModelName::all_listed()
            .filter(|model| self.is_installed(model))
            .collect()
    }

    /// Installs or repairs a model, and does nothing if it is whole. The operator's own folder is
    /// never changed: if that is damaged, this fails.
    async fn install(&self, model: &ModelName) -> Result<()>;

    /// Makes this the resident model, which is loaded ahead of any job and kept between jobs.
    /// Returns once it has loaded and passed its self-test, or with why it cannot. Call it again
    /// after a failure, a repair, or a change of [`Self::default_model`].
    async fn keep_loaded(&self, model: &ModelName) -> Result<()>;

    /// Fails for as long as no lane can run the resident model.
    fn health(&self) -> Result<()>;

    /// Refuses a model that is not installed, and options that the model cannot honour.
    async fn check(&self, options: &Options) -> Result<()>;

    /// Starts on one recording, and fails where [`Self::check`] would. `resumed` is the last piece
    /// of an earlier run, or an empty piece at the start of the range.
    async fn open(
        &self,
        options: &Options,
        priority: Priority,
        resumed: &Piece,
    ) -> Result<Box<dyn Session>>;
}

/// One recording's use of a recogniser. Dropping it withdraws the windows that still wait.
#[async_trait]
pub trait Session: Send + Sync {
    /// The words of a window, in order. Start the windows in the recording's order. One may wait for
    /// later ones, as in a language vote, so keep [`Self::windows_in_flight`] calls under way, and
    /// say when there are no more.
    async fn recognize(&self, window: Window) -> Result<Vec<TimedWord>>;

    /// The code of the spoken language, as far as it is known by now.
    fn language(&self) -> Option<String>;

    /// The models whose words there are so far, joined by `+`. `None` stands for the one asked for.
    fn models(&self) -> Option<String> {
        None
    }

    /// How many unfinished windows to keep, so that the device is never idle. It changes with load.
    fn windows_in_flight(&self) -> usize;

    /// Says that there are only `count` windows in all, so that none waits for another to come.
    fn all_windows_sent(&self, _count: usize) {}
}
