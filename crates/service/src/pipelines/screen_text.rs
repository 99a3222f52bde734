//! Reads the text in a preparation's frames, after it is published and behind all other work.

use super::outputs::{self, FRAMES, Frames, METADATA, Metadata, Published, SCREEN_TEXT, TIMELINE};
use super::prepare::NAME_PREFIX;
use crate::Service;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::transcript::Segment;
use video_mcp_core::{Result, text};
use video_mcp_media::ocr::Reader;
use video_mcp_media::picture::Picture;
use video_mcp_media::process::Program;

const ROW_CHARS: usize = 2000;

pub struct Readings {
    tasks: Mutex<HashMap<String, JoinHandle<Option<()>>>>,
    /// One tesseract each.
    slots: Semaphore,
}

impl Readings {
    pub fn new(cores: usize) -> Self {
        Self {
            tasks: Mutex::default(),
            slots: Semaphore::new(cores.min(8)),
        }
    }

    pub fn are_under_way(&self) -> bool {
        self.tasks.lock().values().any(|task| !task.is_finished())
    }
}

impl Service {
    pub(crate) fn reader(&self, background: bool) -> Reader {
        Reader {
            languages: self.settings.ocr_languages.clone(),
            scratch: self.store.scratch.root().to_owned(),
            background,
        }
    }

    /// `done`, `pending`, or `unavailable` if tesseract is missing or failed.
    pub(crate) fn screen_text_status(&self, name: &str, published: &Published) -> &'static str {
        let pending = self
            .readings
            .tasks
            .lock()
            .get(name)
            .is_some_and(|task| !task.is_finished());
        match published.path(SCREEN_TEXT).exists() {
            true => "done",
            false if pending => "pending",
            false => "unavailable",
        }
    }

    pub(crate) fn read_screen(self: &Arc<Self>, name: &str, published: Published) {
        if published.path(SCREEN_TEXT).exists() || Program::Tesseract.locate().is_err() {
            return;
        }
        let service = self.clone();
        let reading = self.stopping.clone().run_until_cancelled_owned(async move {
            if let Err(cause) = service.read_frames(published).await {
                tracing::warn!("text on screen could not be read: {cause}");
            }
        });
        let mut tasks = self.readings.tasks.lock();
        tasks.retain(|_, task| !task.is_finished());
        tasks
            .entry(name.to_owned())
            .or_insert_with(|| self.tasks.spawn(reading));
    }

    pub(crate) fn resume_reading_screens(self: &Arc<Self>) {
        for name in self
            .store
            .shelf
            .names()
            .iter()
            .filter(|name| name.starts_with(NAME_PREFIX))
        {
            if let Some(held) = self.store.shelf.peek(name) {
                self.read_screen(name, Published(held));
            }
        }
    }

    /// When this returns, nothing more will be written for that preparation.
    pub(crate) async fn stop_reading_screen(&self, name: &str) {
        let task = self.readings.tasks.lock().remove(name);
        if let Some(task) = task {
            task.abort();
            let _ = task.await;
        }
    }

    async fn read_frames(self: &Arc<Self>, published: Published) -> Result<()> {
        let folder = published.clone();
        let Frames {
            frames, encoding, ..
        } = self.blocking(move |_| folder.json(FRAMES)).await?;
        let read = |file: String| {
            let published = published.clone();
            async move {
                let _slot = self.readings.slots.acquire().await;
                let picture = self.blocking(move |_| {
                    let picture = Picture::decode(&published.bytes(&file)?, encoding)?;
                    Ok(picture.thumb()?.may_hold_text().then_some(picture))
                });
                let Some(picture) = picture.await? else {
                    return Ok(Vec::new());
                };
                self.reader(true).read(picture).await
            }
        };
        let files: Vec<String> = frames.iter().map(|frame| frame.file.clone()).collect();
        let pages: Vec<Vec<String>> = stream::iter(files)
            .map(read)
            .buffered(8)
            .try_collect()
            .await?;
        // In one step that an abort cannot cut, so that a deleted video is never written back.
        tokio::task::block_in_place(|| self.publish_screen_text(&published, encoding, &pages))
    }

    fn publish_screen_text(
        &self,
        published: &Published,
        encoding: video_mcp_core::frames::Encoding,
        pages: &[Vec<String>],
    ) -> Result<()> {
        let metadata: Metadata = published.json(METADATA)?;
        let mut rows = timeline::from_tsv(&published.text(TIMELINE)?);
        rows.retain(|row| row.kind != Kind::ScreenText);
        let befores = [&[][..]].into_iter().chain(pages.iter().map(Vec::as_slice));
        let row = |((frame, lines), before): ((&Row, &Vec<String>), &[String])| {
            let mut new = timeline::new_lines(before, lines);
            // Our own overlay.
            new.retain(|line| *line != frame.start_ms.stamp('.'));
            let text = text::excerpt(&new.join(" | "), ROW_CHARS);
            (!new.is_empty()).then(|| Row {
                kind: Kind::ScreenText,
                text,
                ..frame.clone()
            })
        };
        let found: Vec<Row> = rows
            .iter()
            .filter(|row| row.kind == Kind::Frame)
            .zip(pages)
            .zip(befores)
            .filter_map(row)
            .collect();
        let library = &self.store.library;
        if let Some(video) = library
            .video(&metadata.video_id)?
            .filter(|_| !metadata.ephemeral && !found.is_empty())
        {
            library.update_screen_text(&video, |stored| merge(stored, &found))?;
        }
        rows.extend(found.iter().cloned());
        timeline::sort(&mut rows);
        for (name, text) in outputs::timeline_files(&metadata, encoding, &rows)? {
            self.store
                .shelf
                .write(&published.0, name, text.as_bytes())?;
        }
        self.store.shelf.write(
            &published.0,
            SCREEN_TEXT,
            &serde_json::to_vec_pretty(&found)?,
        )
    }
}

/// Adds what the library lacks. A sparser preparation must not erase what a fuller one found.
fn merge(stored: &mut Vec<Segment>, found: &[Row]) {
    let lines = |text: &str| text.split(" | ").map(str::to_owned).collect::<Vec<_>>();
    let mut additions = Vec::new();
    for row in found {
        let near = |segment: &&Segment| segment.start.0.abs_diff(row.start_ms.0) < 30_000;
        let (known, own): (Vec<String>, _) = (
            stored
                .iter()
                .filter(near)
                .flat_map(|segment| lines(&segment.text))
                .collect(),
            lines(&row.text),
        );
        let new = timeline::new_lines(&known, &own);
        additions.extend(
            (!new.is_empty()).then(|| Segment::new(row.start_ms, row.end_ms, new.join(" | "))),
        );
    }
    stored.extend(additions);
    stored.sort_by_key(|segment| segment.start);
}
