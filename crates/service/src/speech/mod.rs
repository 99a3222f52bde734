//! The recogniser, its resident model, and the slots that transcriptions run in.

mod health;
mod resident;

pub use health::Health;
pub(crate) use resident::install_backoff;

use crate::disk::Disk;
use crate::jobs::Slots;
use crate::media::Media;
use crate::sources::Source;
use crate::{Limits, Settings};
use resident::Resident;
use std::sync::Arc;
use tokio::sync::{mpsc, watch};
use video_mcp_core::language::Script;
use video_mcp_core::transcript::Task;
use video_mcp_core::{Millis, Result, TimeRange, audio_tracks, language};
use video_mcp_media::audio::no_audio;
use video_mcp_speech::{Device, ModelName, Options, Piece, Priority, Recognizer};

/// Each holds an ffmpeg and a few windows. The recogniser shares the device among them.
const TRANSCRIPTIONS_AT_ONCE: usize = 24;
/// A generous bitrate for YouTube's audio, and the size of a transcript's files.
const BYTES_PER_SECOND: u64 = 20_000;
/// Sound may run this far past the limit, since durations are rounded.
pub(crate) const LIMIT_SLACK: Millis = Millis(5000);
const PIECES_AHEAD: usize = 16;

pub struct Speech {
    pub(crate) recognizer: Arc<dyn Recognizer>,
    pub(crate) slots: Slots,
    /// The operator's choice of resident model.
    chosen_model: Option<ModelName>,
    resident: watch::Sender<Resident>,
    media: Arc<dyn Media>,
    disk: Arc<Disk>,
    limits: Limits,
}

/// One pass of the recogniser over a source, from where `resumed` ends.
pub(crate) struct Hearing<'a> {
    pub source: &'a Source,
    pub options: &'a Options,
    pub priority: Priority,
    pub resumed: Piece,
}

impl Speech {
    pub(crate) fn new(
        settings: &Settings,
        recognizer: Arc<dyn Recognizer>,
        media: &Arc<dyn Media>,
        disk: &Arc<Disk>,
    ) -> Self {
        let model = settings.fixed_model().cloned();
        let model = model.unwrap_or_else(|| recognizer.default_model());
        Self {
            chosen_model: settings.fixed_model().cloned(),
            resident: watch::Sender::new(Resident::new(&*recognizer, model)),
            recognizer,
            slots: Slots::new(TRANSCRIPTIONS_AT_ONCE),
            media: media.clone(),
            disk: disk.clone(),
            limits: settings.limits,
        }
    }

    pub fn device(&self) -> Device {
        self.recognizer.device()
    }

    /// The installed models, the resident one first.
    pub fn model_names(&self) -> Vec<String> {
        let resident = self.resident();
        let mut others = self.recognizer.installed_models();
        others.retain(|name| name.to_string() != resident.to_string());
        [&resident]
            .into_iter()
            .chain(&others)
            .map(ModelName::to_string)
            .collect()
    }

    /// Options for the whole of a recording, from a caller's words.
    pub(crate) fn options(
        &self,
        model: Option<&str>,
        language: Option<&str>,
        task: Option<Task>,
    ) -> Result<Options> {
        let resident = self.resident();
        let model = match model {
            Some(name) if name != resident.to_string() => ModelName::listed(name)?,
            _ => resident,
        };
        // On a GPU, or until Parakeet is there, `auto` is one of Whisper's models.
        let model = match model == ModelName::auto() {
            true => self.recognizer.default_model(),
            false => model,
        };
        let language = language::from_argument("language", language)?;
        Ok(Options {
            model,
            task: task.unwrap_or_default(),
            language: language.map(|tag| match Script::of(&tag) {
                Some(_) => language::tidy(&tag),
                None => language::primary(&tag),
            }),
            audio_track: None,
            range: TimeRange::ALL,
            hotwords: None,
            word_timestamps: false,
            speakers: None,
        })
    }

    /// Refuses what is bound to fail, before any download. Returns the length of the sound.
    pub(crate) async fn check(&self, source: &Source, options: &Options) -> Result<Millis> {
        if source.video.details.audio.is_none() {
            return Err(no_audio());
        }
        audio_tracks::heard(
            &source.video.details.audio_tracks,
            options.audio_track,
            None,
        )?;
        let length = self
            .limits
            .check_length(source.video.duration, options.range)?
            .length();
        if !self.is_installing(&options.model) {
            self.ensure_installed(&options.model)?;
            self.recognizer.check(options).await?;
        }
        self.disk.ensure_space(length.0 / 1000 * BYTES_PER_SECOND)?;
        Ok(length)
    }

    /// Decodes and transcribes at once, and hands each window's words to `take`, in order. Windows
    /// that were under way when the sound failed are handed over before that failure is returned.
    ///
    /// Returns where the media broke off, if it did.
    pub(crate) async fn hear<F: Future<Output = Result<()>>>(
        &self,
        hearing: Hearing<'_>,
        take: impl Fn(Piece) -> F,
    ) -> Result<Option<Millis>> {
        let Hearing {
            source,
            options,
            priority,
            resumed,
        } = hearing;
        let start = resumed.until.max(options.range.start());
        let Ok(rest) = TimeRange::new(Some(start), Some(options.range.end())) else {
            return Ok(None);
        };
        let session = self.recognizer.open(options, priority, &resumed).await?;
        let limit = options.range.start() + self.limits.duration + LIMIT_SLACK;
        let sound = self.media.sound(source, options, rest, limit).await?;
        let (sender, mut pieces) = mpsc::channel(PIECES_AHEAD);
        let transcribe = video_mcp_speech::transcribe(&*session, sound.windows, sender);
        let collect = async {
            while let Some(mut piece) = pieces.recv().await {
                if let Some(script) = options.script() {
                    piece
                        .segments
                        .iter_mut()
                        .for_each(|segment| script.rewrite(segment));
                }
                take(piece).await?;
            }
            Ok::<(), video_mcp_core::Error>(())
        };
        let (transcribed, ()) = tokio::try_join!(async { Ok(transcribe.await) }, collect)?;
        transcribed.map_err(|cause| self.excuse_lost_gpu(cause))?;
        Ok(sound.broke_off.get().copied())
    }
}

/// What a transcription costs among the [`Speech::slots`]. Any other passes one in the background.
pub(crate) fn slot_cost(length: Millis, priority: &Priority) -> u64 {
    match priority.is_background() {
        true => Millis::END.0,
        false => length.0,
    }
}
