//! Reads the text in a preparation's frames, after it is published and behind all other work.

use super::folder::SCREEN_TEXT;
use super::{Frame, Published, files};
use crate::Settings;
use crate::tasks::{Tasks, blocking, blocking_on, until_stopped};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use video_mcp_core::frames::Encoding;
use video_mcp_core::timeline::{self, Kind, Row};
use video_mcp_core::transcript::Segment;
use video_mcp_core::{Millis, Result, cores, text};
use video_mcp_media::ocr::Reader;
use video_mcp_media::picture::Picture;
use video_mcp_media::process::Program;
use video_mcp_store::shelf::Shelf;
use video_mcp_store::{Library, Store};

const MOST_TESSERACTS: usize = 8;
const ROW_CHARS: usize = 2000;
/// Stands between the lines of one picture in a row. Code has no use for it.
const LINE_BREAK: &str = " ¶ ";
/// Stands between the lines in rows that earlier releases stored.
const PIPE: &str = " | ";
/// A line that the library has this close in time is not added again.
const SAME_MOMENT: Millis = Millis(30_000);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScreenTextStatus {
    Done,
    Pending,
    // tesseract is missing, or failed.
    Unavailable,
}

#[derive(Clone)]
struct Reading {
    stop: CancellationToken,
    /// Cancelled when the reading can write nothing more.
    ended: CancellationToken,
}

pub struct ScreenReader {
    /// Held by whoever reads a published timeline in order to write it again.
    pub(super) timeline_edits: Mutex<()>,
    library: Arc<Library>,
    shelf: Arc<Shelf>,
    tasks: Tasks,
    languages: String,
    scratch: PathBuf,
    tesseracts: Semaphore,
    /// By the preparation's name.
    readings: Mutex<HashMap<String, Reading>>,
}

/// The lines that a frame shows and the one before did not.
struct NewLines {
    frame: Row,
    lines: Vec<String>,
}

impl ScreenReader {
    pub fn new(settings: &Settings, store: &Store, tasks: &Tasks) -> Self {
        Self {
            timeline_edits: Mutex::default(),
            library: store.library.clone(),
            shelf: store.shelf.clone(),
            tasks: tasks.clone(),
            languages: settings.ocr_languages.clone(),
            scratch: store.scratch.root().to_owned(),
            tesseracts: Semaphore::new(cores().min(MOST_TESSERACTS)),
            readings: Mutex::default(),
        }
    }

    /// The lines of a picture that a caller is waiting for.
    pub async fn read_now(&self, picture: Picture) -> Result<Vec<String>> {
        self.reader(false).read(picture).await
    }

    pub fn status(&self, published: &Published) -> ScreenTextStatus {
        // Looked up first, since a reading writes its file before it ends.
        let is_pending = self.readings.lock().contains_key(&published.name);
        match published.has_screen_text() {
            true => ScreenTextStatus::Done,
            false if is_pending => ScreenTextStatus::Pending,
            false => ScreenTextStatus::Unavailable,
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.readings.lock().is_empty()
    }

    /// Does nothing if the text has been read or is being read, or tesseract is missing.
    pub fn start(self: &Arc<Self>, published: Published) {
        if published.has_screen_text() || Program::Tesseract.locate().is_err() {
            return;
        }
        let mut readings = self.readings.lock();
        readings.entry(published.name.clone()).or_insert_with(|| {
            let reading = Reading {
                stop: self.tasks.stop_token(),
                ended: CancellationToken::new(),
            };
            self.tasks
                .spawn_awaited(self.clone().run(published, reading.clone()));
            reading
        });
    }

    /// When this returns, nothing more will be written for that preparation.
    pub async fn stop(&self, name: &str) {
        let reading = self.readings.lock().get(name).cloned();
        if let Some(reading) = reading {
            reading.stop.cancel();
            reading.ended.cancelled().await;
        }
    }

    async fn run(self: Arc<Self>, published: Published, reading: Reading) {
        let _ended = reading.ended.drop_guard();
        let name = published.name.clone();
        if let Some(Err(cause)) = until_stopped(reading.stop, self.read_frames(published)).await {
            tracing::warn!("text on screen could not be read: {}", cause.with_causes());
        }
        self.readings.lock().remove(&name);
    }

    fn reader(&self, background: bool) -> Reader {
        Reader {
            languages: self.languages.clone(),
            scratch: self.scratch.clone(),
            background,
        }
    }

    async fn read_frames(self: &Arc<Self>, published: Published) -> Result<()> {
        let published = Arc::new(published);
        let made = blocking_on(&published, Published::frames).await?;
        let encoding = made.encoding;
        let read = |frame| self.read_frame(published.clone(), frame, encoding);
        let pages = stream::iter(made.frames)
            .map(read)
            .buffered(MOST_TESSERACTS);
        let pages: Vec<Vec<String>> = pages.try_collect().await?;
        blocking_on(self, move |reader| {
            reader.publish(&published, encoding, &pages)
        })
        .await
    }

    async fn read_frame(
        &self,
        published: Arc<Published>,
        frame: Frame,
        encoding: Encoding,
    ) -> Result<Vec<String>> {
        let _turn = self.tesseracts.acquire().await;
        let picture = blocking(move || Picture::decode(&published.image(&frame)?, encoding));
        self.reader(true).read(picture.await?).await
    }

    /// Adds each frame's `pages` to the library and the timeline. It can be done twice.
    fn publish(
        &self,
        published: &Published,
        encoding: Encoding,
        pages: &[Vec<String>],
    ) -> Result<()> {
        let _editing = self.timeline_edits.lock();
        let metadata = published.metadata()?;
        let mut rows = published.timeline()?;
        rows.retain(|row| row.kind != Kind::ScreenText);
        let found = new_lines(&rows, pages);
        if !metadata.ephemeral
            && !found.is_empty()
            && let Some(video) = self.library.video(&metadata.video_id)?
        {
            self.library
                .update_screen_text(&video, |stored| merge(stored, &found))?;
        }
        let row = |new: NewLines| Row {
            kind: Kind::ScreenText,
            text: joined(&new.lines),
            ..new.frame
        };
        let found: Vec<Row> = found.into_iter().map(row).collect();
        rows.extend(found.iter().cloned());
        timeline::sort(&mut rows);
        for file in files::timeline_files(&metadata, encoding, &rows)? {
            self.shelf
                .write(&published.held, file.name, file.text.as_bytes())?;
        }
        self.shelf.write(
            &published.held,
            SCREEN_TEXT,
            &serde_json::to_vec_pretty(&found)?,
        )
    }
}

fn new_lines(timeline: &[Row], pages: &[Vec<String>]) -> Vec<NewLines> {
    let frames = timeline.iter().filter(|row| row.kind == Kind::Frame);
    let mut found = Vec::new();
    let mut before: &[String] = &[];
    for (frame, page) in frames.zip(pages) {
        let our_overlay = frame.start_ms.stamp('.');
        let lines = timeline::new_lines(before, page).into_iter();
        let lines: Vec<_> = lines
            .filter(|line| *line != our_overlay)
            .map(str::to_owned)
            .collect();
        if !lines.is_empty() {
            found.push(NewLines {
                frame: frame.clone(),
                lines,
            });
        }
        before = page;
    }
    found
}

fn joined(lines: &[String]) -> String {
    text::excerpt(&lines.join(LINE_BREAK), ROW_CHARS)
}

/// The lines of a stored row that `line` may be one of.
fn lines_like(line: &str, row: &str) -> Vec<String> {
    if row.contains(LINE_BREAK) {
        return row.split(LINE_BREAK).map(str::to_owned).collect();
    }
    // In an older row, a line that holds a pipe itself spans several parts.
    let parts: Vec<&str> = row.split(PIPE).collect();
    let spans = parts.windows(line.split(PIPE).count());
    spans.map(|parts| parts.join(PIPE)).collect()
}

/// Adds what the library lacks. A sparser preparation must not erase what a fuller one found.
fn merge(stored: &mut Vec<Segment>, found: &[NewLines]) {
    let mut additions = Vec::new();
    for NewLines { frame, lines } in found {
        let is_near =
            |segment: &&Segment| segment.start.0.abs_diff(frame.start_ms.0) < SAME_MOMENT.0;
        let is_new = |line: &&String| {
            let near = stored.iter().filter(is_near);
            let known: Vec<String> = near.flat_map(|row| lines_like(line, &row.text)).collect();
            !timeline::new_lines(&known, std::slice::from_ref(*line)).is_empty()
        };
        let new: Vec<String> = lines.iter().filter(is_new).cloned().collect();
        if !new.is_empty() {
            additions.push(Segment::new(frame.start_ms, frame.end_ms, joined(&new)));
        }
    }
    stored.extend(additions);
    stored.sort_by_key(|segment| segment.start);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_with_a_pipe_is_added_whole_and_once() {
        let frame = Row {
            start_ms: Millis(1000),
            end_ms: Millis(2000),
            kind: Kind::Frame,
            reference: String::new(),
            text: String::new(),
        };
        let lines = ["sort", "cat words | sort", "done"]
            .map(str::to_owned)
            .to_vec();
        let found = [NewLines { frame, lines }];
        let mut stored = vec![Segment::new(Millis(0), Millis(1000), "sort")];
        merge(&mut stored, &found);
        merge(&mut stored, &found);
        let texts: Vec<&str> = stored.iter().map(|segment| segment.text.as_str()).collect();
        assert_eq!(texts, ["sort", "cat words | sort ¶ done"]);

        let older = Segment::new(Millis(0), Millis(1000), "sort | cat words | sort | done");
        let mut stored = vec![older];
        merge(&mut stored, &found);
        assert_eq!(stored.len(), 1);
    }
}
