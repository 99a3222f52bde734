//! Streams one recording through the detector, the scheduler and the decoding policy.

use crate::audio::{self, FRAME_MILLIS};
use crate::backend::Backend;
use crate::decode::{Ballot, Decoder, segments};
use crate::models::{ModelFiles, ModelName};
use crate::scheduler::{Profile, Scheduler};
use futures::stream::FuturesOrdered;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use tokio::sync::mpsc;
use video_mcp_core::transcript::{Segment, Task, Transcript};
use video_mcp_core::{Millis, Result, TimeRange, fail};

/// Everything that changes the words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub model: ModelName,
    pub task: Task,
    pub language: Option<String>,
    pub range: TimeRange,
    pub hotwords: Option<String>,
    pub word_timestamps: bool,
}

/// The next part of a transcript. Nothing before `until` will change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Piece {
    pub until: Millis,
    pub segments: Vec<Segment>,
    /// The spoken language, as far as it is known by now.
    pub language: Option<String>,
}

impl Piece {
    pub fn add_to(self, transcript: &mut Transcript) {
        transcript.segments.extend(self.segments);
        transcript.language = self.language;
    }
}

pub struct Engine {
    pub scheduler: Scheduler,
    pub models_folder: PathBuf,
    models: Mutex<HashMap<ModelName, Arc<ModelFiles>>>,
}

impl Engine {
    pub fn start(
        backend: Arc<dyn Backend>,
        models_folder: PathBuf,
        idle_unload: Option<Duration>,
    ) -> Result<Self> {
        Ok(Self {
            scheduler: Scheduler::start(backend, idle_unload)?,
            models_folder,
            models: Mutex::default(),
        })
    }

    /// Blocks for a moment, the first time.
    pub fn model(&self, name: &ModelName) -> Result<Arc<ModelFiles>> {
        let mut models = self.models.lock();
        if let Some(model) = models.get(name) {
            return Ok(model.clone());
        }
        let model = Arc::new(ModelFiles::open(name, &self.models_folder)?);
        models.insert(name.clone(), model.clone());
        Ok(model)
    }

    /// Fails on options that the model cannot honour. Blocks for a moment.
    pub fn profile(&self, options: &Options, background: Arc<AtomicBool>) -> Result<Profile> {
        let name = &options.model;
        let cannot_translate = options.task == Task::Translate && !name.can_translate();
        if cannot_translate
            || (options.task == Task::Translate && !self.model(name)?.vocabulary.multilingual)
        {
            fail!(
                InvalidArgument,
                "The model {name} cannot translate. Choose a multilingual one, such as small or large-v3."
            );
        }
        let model = self.model(name)?;
        options
            .language
            .as_deref()
            .map(|tag| model.vocabulary.language_token(tag))
            .transpose()?;
        let hint = options
            .hotwords
            .as_deref()
            .map(|words| model.vocabulary.hint(words))
            .transpose()?
            .unwrap_or_default();
        Ok(Profile {
            model,
            task: options.task,
            hint,
            background,
        })
    }

    /// Transcribes interleaved 16 kHz `blocks` that begin where `so_far` ends, and sends each piece in order.
    pub async fn transcribe(
        &self,
        (options, profile): (&Options, Profile),
        (blocks, channels): (impl Stream<Item = Result<Vec<f32>>> + Send, usize),
        so_far: &Piece,
        pieces: mpsc::Sender<Piece>,
    ) -> Result<()> {
        let model = profile.model.clone();
        let vocabulary = &model.vocabulary;
        let given = options
            .language
            .as_deref()
            .or((!vocabulary.multilingual).then_some("en"));
        let language = given
            .map(|tag| vocabulary.language_token(tag))
            .transpose()?;
        let decoder = Decoder {
            session: self.scheduler.session(profile),
            language,
            ballot: Ballot::default(),
        };
        if let Some(found) = &so_far.language {
            let frames = (so_far.until - options.range.start()).0 / FRAME_MILLIS;
            decoder
                .ballot
                .carry_over(vocabulary.language_token(found)?, frames as usize);
        }
        let mut windows = pin!(audio::windows(blocks, channels, so_far.until).fuse());
        let (mut under_way, mut count) = (FuturesOrdered::new(), 0);
        loop {
            tokio::select! {
                window = windows.next(), if !windows.is_done() && under_way.len() < decoder.session.appetite() => match window {
                    Some(window) => {
                        let (window, decoder) = (window?, &decoder);
                        under_way.push_back(async move { (window.end(), decoder.decode(window).await) });
                        count += 1;
                    }
                    None => decoder.ballot.close(count),
                },
                Some((until, words)) = under_way.next() => {
                    let language = language.or_else(|| decoder.ballot.leader());
                    let language = language.map(|token| vocabulary.language_code(token).to_owned());
                    let piece = Piece { until, segments: segments(&words?, options.word_timestamps), language };
                    if pieces.send(piece).await.is_err() {
                        return Ok(());
                    }
                }
                else => return Ok(()),
            }
        }
    }
}
