//! From a source's sound to a stored transcript, with a checkpoint after each window.

use crate::Service;
use crate::jobs::Work;
use crate::source::{Media, Source};
use crate::tools::transcribe::Presentation;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tokio::sync::mpsc;
use video_mcp_core::transcript::{Meta, Origin, Task, Transcript};
use video_mcp_core::{Millis, Result, TimeRange, TranscriptId, digest};
use video_mcp_media::audio::{AudioReader, no_audio};
use video_mcp_media::youtube::Want;
use video_mcp_speech::{Options, Piece, Priority};
use video_mcp_store::now_ms;

/// A generous bitrate for YouTube's audio, and the size of a transcript's files.
const BYTES_PER_SECOND: u64 = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Transcription {
    pub source: Source,
    pub options: Options,
    /// Chosen ahead, so that the words can be read under it while the job runs.
    pub transcript_id: TranscriptId,
    pub force: bool,
    /// Whether the transcript goes into the library.
    pub keep: bool,
    pub presentation: Presentation,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Transcribed {
    pub meta: Meta,
    pub cached: bool,
}

impl Transcription {
    pub fn new(source: Source, mut options: Options) -> Self {
        options.range = options.range.open_past(source.video.duration);
        Self {
            source,
            options,
            transcript_id: TranscriptId::random(),
            force: false,
            keep: true,
            presentation: Presentation::default(),
        }
    }

    /// Stored in the library, so its recipe must never change.
    pub fn key(&self) -> String {
        let Options {
            model,
            task,
            language,
            range,
            hotwords,
            word_timestamps,
        } = &self.options;
        digest(
            serde_json::json!([
                model,
                task,
                language,
                range.start(),
                range.end(),
                hotwords,
                word_timestamps
            ])
            .to_string(),
        )
    }

    pub fn work_key(&self) -> String {
        format!(
            "{}-{}-{}",
            if self.keep { "speech" } else { "passing" },
            self.source.id(),
            self.key()
        )
    }

    pub fn meta(&self, language: Option<String>, partial: bool) -> Meta {
        Meta {
            transcript_id: self.transcript_id.clone(),
            video_id: self.source.id().clone(),
            key: self.key(),
            source: Origin::Whisper,
            model: Some(self.options.model.to_string()),
            language,
            translated: self.options.task == Task::Translate,
            range: Some(self.options.range).filter(|range| *range != TimeRange::ALL),
            partial,
            created_at_ms: now_ms(),
        }
    }
}

impl Service {
    /// The whole transcript that an earlier identical request stored.
    pub(crate) async fn stored_transcription(
        self: &Arc<Self>,
        spec: &Transcription,
    ) -> Result<Option<Transcribed>> {
        let (id, key) = (spec.source.id().clone(), spec.key());
        let stored = self
            .blocking(move |service| service.store.library.find(&id, &key))
            .await?;
        // A forced job that finds its own transcript was cut off just after storing it.
        let answers = |meta: &Meta| {
            !meta.partial && (!spec.force || meta.transcript_id == spec.transcript_id)
        };
        Ok(stored.filter(answers).map(|meta| Transcribed {
            cached: meta.transcript_id != spec.transcript_id,
            meta,
        }))
    }

    /// Refuses what is bound to fail, before any download. Returns the length of the sound.
    pub(crate) async fn check_transcription(
        self: &Arc<Self>,
        spec: &Transcription,
    ) -> Result<Millis> {
        if spec.source.video.details.audio.is_none() {
            return Err(no_audio());
        }
        let length = self.check_length(&spec.source.video, spec.options.range)?;
        if !self.is_installing(&spec.options.model) {
            self.check_options(&spec.options).await?;
        }
        self.ensure_space(length.0 / 1000 * BYTES_PER_SECOND)?;
        Ok(length)
    }

    pub(crate) async fn check_options(self: &Arc<Self>, options: &Options) -> Result<()> {
        self.await_install(&options.model).await?;
        self.recognizer.check(options).await
    }

    pub(crate) async fn run_transcription(
        self: &Arc<Self>,
        spec: &Transcription,
        work: &Arc<Work>,
    ) -> Result<Transcribed> {
        if let Some(stored) = self.stored_transcription(spec).await? {
            return Ok(stored);
        }
        if self.is_installing(&spec.options.model) {
            work.stage("installing_model");
        }
        self.check_options(&spec.options).await?;
        work.stage("opening");
        let scratch = self.store.scratch.folder()?;
        let media = self
            .media(&spec.source, Want::Audio, &scratch.path().join("audio"))
            .await?;
        let whole = spec.options.range.within(media.probe.duration)?;

        let absorb = |piece: Piece| {
            work.advance(whole.share(piece.until).min(0.999));
            piece.add_to(&mut work.live.lock());
        };
        let key = work.key.clone();
        let checkpoints: Vec<Piece> = self
            .blocking(move |service| service.store.journal.checkpoints(&key))
            .await?;
        let so_far = checkpoints.last().cloned().unwrap_or(Piece {
            until: whole.start(),
            ..Piece::default()
        });
        let first_position = checkpoints.len();
        checkpoints.into_iter().for_each(absorb);
        work.advance(whole.share(so_far.until));
        work.stage("transcribing");

        let (pieces, mut arriving) = mpsc::channel::<Piece>(16);
        let collect = async {
            for position in first_position.. {
                let Some(piece) = arriving.recv().await else {
                    break;
                };
                let (key, saved) = (work.key.clone(), piece.clone());
                if spec.keep {
                    self.blocking(move |service| {
                        service.store.journal.checkpoint(&key, position, &saved)
                    })
                    .await?;
                }
                absorb(piece);
            }
            Ok(())
        };
        let (broke_off, ()) = tokio::try_join!(
            self.listen(
                &media,
                (&spec.options, work.background.clone()),
                &so_far,
                pieces
            ),
            collect
        )?;
        if let Some(time) = broke_off {
            work.warn(format!("The media breaks off at {}. The transcript is partial, and will not answer a repeat request.", time.clock()));
        }
        let transcript: Transcript = work.live.lock().clone();
        let meta = spec.meta(
            transcript
                .language
                .clone()
                .or(spec.options.language.clone()),
            broke_off.is_some(),
        );
        if spec.keep {
            work.stage("storing");
            let (video, meta) = (spec.source.video.clone(), meta.clone());
            self.blocking(move |service| {
                service
                    .store
                    .library
                    .put_transcript(&video, &meta, &transcript)
            })
            .await?;
        }
        Ok(Transcribed {
            meta,
            cached: false,
        })
    }

    /// Decodes and transcribes at once, from where `so_far` ends. Returns where the media broke off, if it did.
    pub(crate) async fn listen(
        &self,
        media: &Media,
        (options, priority): (&Options, Priority),
        so_far: &Piece,
        pieces: mpsc::Sender<Piece>,
    ) -> Result<Option<Millis>> {
        // A header can lie about the duration, and a stream need not end.
        let limit = options.range.start() + self.settings.limits.duration + Millis(5000);
        let Ok(rest) = TimeRange::new(Some(so_far.until), Some(options.range.end())) else {
            return Ok(None);
        };
        let mut reader = AudioReader::open(&media.input, &media.probe, rest)?;
        let channels = reader.channels;
        let (blocks, mut decoded) = mpsc::channel(16);
        let decode = async move {
            while let Some(block) = reader.next().await? {
                if reader.position() > limit {
                    video_mcp_core::fail!(
                        TooLong,
                        "The sound runs past the limit (MAX_DURATION_SEC), though its header says less. Ask for a range."
                    );
                }
                self.metrics
                    .audio_seconds
                    .inc_by((block.len() / channels) as f64 / 16_000.0);
                let _ = blocks.send(Ok(block)).await;
            }
            drop(blocks);
            reader.finish().await
        };
        let audio = futures::stream::poll_fn(move |context| decoded.poll_recv(context));
        let windows = video_mcp_speech::windows(audio, channels, so_far.until);
        let session = self.recognizer.open(options, priority, so_far).await?;
        Ok(tokio::try_join!(
            decode,
            video_mcp_speech::transcribe(&*session, windows, options.word_timestamps, pieces)
        )?
        .0)
    }
}
