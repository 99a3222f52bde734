//! Files that come over HTTP: kept for a day as a video, or transcribed and forgotten.

use crate::pipelines::prepare::LIFETIME;
use crate::source::{Media, Source, upload_name};
use crate::{Reply, Service};
use futures::{Stream, StreamExt};
use serde_json::json;
use sha2::{Digest, Sha256};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;
use tokio::sync::mpsc;
use video_mcp_core::transcript::{Task, Transcript};
use video_mcp_core::{Millis, Result, TimeRange, VideoId, error, fail, text};
use video_mcp_media::local::LocalFile;
use video_mcp_media::youtube::Want;
use video_mcp_speech::{Options, Piece, Priority};

const SILENT_SENDER: Duration = Duration::from_secs(60);
const CHECK_SPACE_EVERY: u64 = 64 << 20;

/// Goes from the disk when it is dropped.
pub struct Upload {
    folder: TempDir,
    file: Arc<LocalFile>,
}

/// What OpenAI's API lets a caller choose.
#[derive(Default)]
pub struct Dictation {
    pub model: Option<String>,
    pub language: Option<String>,
    pub prompt: Option<String>,
    pub task: Task,
    pub word_timestamps: bool,
}

impl Service {
    /// Streams a file to disk. `length` lets one that is too large be refused at once.
    pub async fn receive<B: AsRef<[u8]>>(
        &self,
        length: Option<u64>,
        chunks: impl Stream<Item = Result<B>>,
    ) -> Result<Upload> {
        self.check_size(length.unwrap_or(0))?;
        self.ensure_space(length.unwrap_or(0))?;
        let (folder, mut chunks) = (self.store.scratch.folder()?, std::pin::pin!(chunks));
        let path = folder.path().join("media");
        let (mut file, mut hasher, mut size) = (std::fs::File::create(&path)?, Sha256::new(), 0);
        let stalled = |_| error!(Timeout, "The upload stalled. Send it again.");
        while let Some(chunk) = tokio::time::timeout(SILENT_SENDER, chunks.next())
            .await
            .map_err(stalled)?
        {
            let (chunk, before) = (chunk?, size);
            size += chunk.as_ref().len() as u64;
            self.check_size(size)?;
            if size / CHECK_SPACE_EVERY > before / CHECK_SPACE_EVERY {
                self.ensure_space(CHECK_SPACE_EVERY)?;
            }
            let bytes = chunk.as_ref();
            tokio::task::block_in_place(|| {
                hasher.update(bytes);
                file.write_all(bytes)
            })?;
        }
        if size == 0 {
            fail!(
                InvalidMedia,
                "The upload is empty. Send the file as the request's body."
            );
        }
        Ok(Upload {
            file: LocalFile::named(VideoId::local(&hasher.finalize()), &path)?,
            folder,
        })
    }

    /// The same bytes always get the same id.
    pub async fn keep_upload(
        self: &Arc<Self>,
        upload: Upload,
        name: Option<&str>,
    ) -> Result<Reply> {
        let id = upload.file.id.clone();
        let video = match self.known_video(&id).await? {
            Some(video) => video,
            None => {
                Source::examine(upload.file, Path::new(name.unwrap_or("upload")))
                    .await?
                    .video
            }
        };
        let reply = json!({"video_id": id, "title": video.title, "duration_sec": video.duration.seconds(), "size_bytes": video.details.size_bytes});
        let held = self.blocking(move |service| {
            let (shelf, name) = (&service.store.shelf, upload_name(&id));
            let held = shelf
                .get(&name)
                .map_or_else(|| shelf.put(&name, &id, upload.folder, LIFETIME), Ok)?;
            service.store.library.put_video(&video).map(|()| held)
        });
        let held = held.await?;
        self.sweep().await;
        Ok(Reply::from(reply)
            .with(json!({"expires_at": crate::envelope::timestamp(held.expires_at_ms())})))
    }

    /// Shares the scheduler with the jobs, but is not one: nothing is journalled or stored.
    pub async fn dictate(
        self: &Arc<Self>,
        upload: Upload,
        dictation: Dictation,
    ) -> Result<(Transcript, Millis)> {
        // The end of a prompt is what leads into the recording.
        let prompt = text::one_line(dictation.prompt.as_deref().unwrap_or_default());
        let hotwords =
            Some(prompt[prompt.ceil_char_boundary(prompt.len().saturating_sub(600))..].to_owned())
                .filter(|words| !words.is_empty());
        let options = self.speech_options(
            dictation.model.as_deref(),
            dictation.language.as_deref(),
            Some(dictation.task),
        )?;
        let options = Options {
            hotwords,
            word_timestamps: dictation.word_timestamps,
            ..options
        };
        let (_place, _slot) = (self.jobs.admit()?, self.jobs.speech_slots.acquire().await);
        let source = Source::examine(upload.file.clone(), Path::new("")).await?;
        self.check_length(&source.video, TimeRange::ALL)?;
        let media: Media = self
            .media(&source, Want::Audio, upload.folder.path())
            .await?;
        self.check_options(&options).await?;
        let (pieces, mut arriving) = mpsc::channel::<Piece>(16);
        let mut transcript = Transcript {
            language: options.language.clone(),
            segments: Vec::new(),
        };
        let collect = async {
            while let Some(piece) = arriving.recv().await {
                piece.add_to(&mut transcript);
            }
            Ok(())
        };
        let start = Piece::default();
        tokio::try_join!(
            self.listen(&media, (&options, Priority::foreground()), &start, pieces),
            collect
        )?;
        Ok((transcript, source.video.duration))
    }

    /// The installed models, the configured one first.
    pub fn model_names(&self) -> Vec<String> {
        let resident = self.settings.model.to_string();
        let others = super::doctor::installed_models(&*self.recognizer)
            .into_iter()
            .filter(|name| *name != resident);
        [resident.clone()].into_iter().chain(others).collect()
    }
}
