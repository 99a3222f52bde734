//! Prepared videos: making their frames, publishing their folders, and finding them again.

mod early_readers;
mod files;
mod folder;
mod screen_text;

pub use files::{Extras, Frame, Frames, Metadata, TranscriptSource, speech_rows, timeline_rows};
pub use folder::{Document, Published, RETAINED_SOURCE, StagedFolder, expired};
pub use screen_text::ScreenTextStatus;

use crate::Settings;
use crate::disk::Disk;
use crate::jobs::Slots;
use crate::media::Media;
use crate::tasks::{Tasks, blocking, blocking_on};
use early_readers::EarlyReaders;
use screen_text::ScreenReader;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::transcript::Transcript;
use video_mcp_core::{Result, TranscriptId, VideoId, cores, frames};
use video_mcp_store::Store;
use video_mcp_store::shelf::Shelf;

/// Tells a preparation from an upload on the shelf.
pub const NAME_PREFIX: &str = "prepared-";
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const EPHEMERAL_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// Each ffmpeg spreads over several cores by itself.
const CORES_A_JOB: usize = 4;

pub struct Preparations {
    shelf: Arc<Shelf>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) media: Arc<dyn Media>,
    pub(crate) screen_reader: Arc<ScreenReader>,
    pub(crate) early_readers: EarlyReaders,
    /// For jobs that make frames.
    pub(crate) slots: Slots,
    /// For pictures that a caller is waiting for.
    pub(crate) picture_turns: Semaphore,
    pub(crate) limits: frames::Limits,
    /// The size of a page for which the caller gave none.
    pub(crate) default_page_chars: usize,
}

/// All that a preparation's folder holds beside its images.
pub struct Contents {
    pub metadata: Metadata,
    pub frames: Frames,
    pub transcript: Transcript,
    pub timeline: Vec<Row>,
}

impl Preparations {
    pub(crate) fn new(
        settings: &Settings,
        store: &Store,
        media: &Arc<dyn Media>,
        disk: &Arc<Disk>,
        tasks: &Tasks,
    ) -> Self {
        Self {
            shelf: store.shelf.clone(),
            disk: disk.clone(),
            media: media.clone(),
            screen_reader: Arc::new(ScreenReader::new(settings, store, tasks)),
            early_readers: EarlyReaders::default(),
            slots: Slots::new((cores() / CORES_A_JOB).max(2)),
            picture_turns: Semaphore::new(cores().max(2)),
            limits: frames::Limits {
                frames: settings.limits.frames,
                pixels_a_side: settings.limits.pixels_a_side,
                webp: settings.webp,
            },
            default_page_chars: settings.return_chars,
        }
    }

    pub(crate) fn stage(&self) -> Result<StagedFolder> {
        self.disk.scratch_folder().map(StagedFolder::new)
    }

    /// Gives the folder its name, in place of any that had it, and starts reading its frames' text.
    pub(crate) async fn publish(
        &self,
        name: &str,
        folder: StagedFolder,
        contents: Contents,
    ) -> Result<()> {
        self.screen_reader.stop(name).await;
        let name = name.to_owned();
        let published = blocking_on(&self.shelf, move |shelf| {
            for file in files::documents(&contents)? {
                folder.write(file.name, file.text.as_bytes())?;
            }
            let metadata = contents.metadata;
            let lifetime = if metadata.ephemeral {
                EPHEMERAL_LIFETIME
            } else {
                LIFETIME
            };
            let held = shelf.put(&name, &metadata.video_id, folder.finish()?, lifetime)?;
            Ok(Published { name, held })
        });
        let published = published.await?;
        self.screen_reader.start(published.clone());
        self.disk.evict().await;
        Ok(())
    }

    /// Puts another transcript's words in place of those that the folder has.
    pub(crate) async fn replace_words(
        &self,
        published: Published,
        id: TranscriptId,
        words: Arc<Transcript>,
        by_segment: bool,
    ) -> Result<()> {
        let reader = self.screen_reader.clone();
        blocking_on(&self.shelf, move |shelf| {
            let _editing = reader.timeline_edits.lock();
            let metadata = Metadata {
                transcript_id: Some(id),
                ..published.metadata()?
            };
            let transcript = words.during(metadata.range);
            let mut timeline = published.timeline()?;
            timeline.retain(|row| row.kind != Kind::Speech);
            timeline.extend(speech_rows(metadata.range, &transcript, by_segment));
            timeline::sort(&mut timeline);
            let contents = Contents {
                metadata,
                frames: published.frames()?,
                transcript,
                timeline,
            };
            files::documents(&contents)?
                .iter()
                .try_for_each(|file| shelf.write(&published.held, file.name, file.text.as_bytes()))
        })
        .await
    }

    /// Asking for a preparation starts its lifetime again.
    pub(crate) async fn get(&self, name: &str) -> Result<Option<Published>> {
        let name = name.to_owned();
        blocking_on(&self.shelf, move |shelf| {
            Ok(shelf.get(&name).map(|held| Published { name, held }))
        })
        .await
    }

    /// The warnings of the preparation of this name, if it is whole and can answer a repeat.
    pub(crate) async fn warnings_if_whole(&self, name: &str) -> Result<Option<Vec<String>>> {
        let Some(published) = self.get(name).await? else {
            return Ok(None);
        };
        let metadata = blocking(move || published.metadata()).await.ok();
        Ok(metadata
            .filter(|metadata| !metadata.partial)
            .map(|metadata| metadata.warnings))
    }

    /// Looking renews nothing.
    pub(crate) fn of_video(&self, id: &VideoId) -> Vec<Published> {
        let names = self.shelf.of_video(id).into_iter().map(|(name, _)| name);
        names.filter_map(|name| self.peek(name)).collect()
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let mut names = self.shelf.names();
        names.retain(|name| name.starts_with(NAME_PREFIX));
        names
    }

    fn peek(&self, name: String) -> Option<Published> {
        let held = self
            .shelf
            .peek(&name)
            .filter(|_| name.starts_with(NAME_PREFIX))?;
        Some(Published { name, held })
    }

    /// When this returns the folder is gone, and nothing will write its text to the library.
    pub(crate) async fn remove(&self, name: &str) -> Result<()> {
        self.screen_reader.stop(name).await;
        let name = name.to_owned();
        blocking_on(&self.shelf, move |shelf| shelf.remove(&name)).await
    }

    /// Goes on with the text that the last run left unread.
    pub(crate) fn resume_reading_screens(&self) {
        let published = self.names().into_iter().filter_map(|name| self.peek(name));
        published.for_each(|published| self.screen_reader.start(published));
    }

    /// When this returns, no text of the video's frames will be written to the library.
    pub(crate) async fn stop_reading_screens(&self, id: &VideoId) {
        for published in self.of_video(id) {
            self.screen_reader.stop(&published.name).await;
        }
    }

    pub(crate) fn is_reading_screens(&self) -> bool {
        self.screen_reader.is_busy()
    }
}
