//! Transcripts and what is known of their videos, as plain files. The files are the truth, and the
//! index follows them.

use crate::files::{self, absent_is_none};
use crate::index::Index;
use crate::{
    Scratch,
    records::{self, Stored},
};
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::transcript::{Format, Meta, Segment, Transcript, render};
use video_mcp_core::video::Video;
use video_mcp_core::{Result, TranscriptId, VideoId, error};

const VIDEO: &str = "video.json";
const META: &str = "meta.json";
const SCREEN_TEXT: &str = "screen_text.json";

pub struct Library {
    index: Arc<Index>,
    root: PathBuf,
    staging: Scratch,
    writing: Mutex<()>,
}

impl Library {
    pub(crate) fn open(root: &Path, staging: Scratch, index: Arc<Index>) -> Result<Self> {
        files::private_folder(root)?;
        Ok(Self {
            index,
            root: root.to_owned(),
            staging,
            writing: Mutex::new(()),
        })
    }

    /// The videos whose files the index may not match: after a crash, a restore, or the loss of the index.
    pub fn out_of_step(&self) -> Result<Vec<VideoId>> {
        let on_disk: BTreeSet<String> = files::names(&self.root)?.into_iter().collect();
        let (current, stale) = self.index.video_ids()?;
        let differing = on_disk
            .symmetric_difference(&current)
            .chain(stale.difference(&on_disk));
        Ok(differing.filter_map(|name| name.parse().ok()).collect())
    }

    pub fn reindex(&self, id: &VideoId) -> Result<()> {
        self.change(id, |_| Ok(()))
    }

    pub fn video(&self, id: &VideoId) -> Result<Option<Video>> {
        read_json(&self.folder(id).join(VIDEO))
    }

    pub fn put_video(&self, video: &Video) -> Result<()> {
        self.change(&video.video_id, |folder| self.write_video(folder, video))
    }

    /// The video's transcripts, its default first.
    pub fn transcripts(&self, id: &VideoId) -> Result<Vec<Meta>> {
        let folder = self.folder(id);
        let names = files::names(&folder)?
            .into_iter()
            .filter(|name| name.parse::<TranscriptId>().is_ok());
        // One damaged transcript must not hide the others.
        let read = |name| {
            read_json(&folder.join(name).join(META))
                .inspect_err(|cause| tracing::warn!("{cause}"))
                .ok()?
        };
        let mut metas: Vec<Meta> = names.filter_map(read).collect();
        metas.sort_by_key(|meta| std::cmp::Reverse(meta.precedence()));
        Ok(metas)
    }

    pub fn find(&self, id: &VideoId, key: &str) -> Result<Option<Meta>> {
        Ok(self
            .transcripts(id)?
            .into_iter()
            .find(|meta| meta.key == key))
    }

    /// Replaces a transcript of the same key, unless that one is whole and this one is not.
    pub fn put_transcript(
        &self,
        video: &Video,
        meta: &Meta,
        transcript: &Transcript,
    ) -> Result<()> {
        let staged = self.staging.folder()?;
        let write = |name: &str, bytes: &[u8]| {
            files::write_atomically(&staged.path().join(name), bytes, self.staging.root())
        };
        for format in Format::STORED {
            write(&file_name(format), render(transcript, format).as_bytes())?;
        }
        write(META, &serde_json::to_vec_pretty(meta)?)?;
        self.change(&video.video_id, |folder| {
            self.write_video(folder, video)?;
            // An id stands for its content, so of two callers that race here the first wins.
            let path = folder.join(meta.transcript_id.as_str());
            if path.exists() {
                Ok(())
            } else {
                files::publish(staged, &path)
            }
        })
    }

    /// `Timed` has no file of its own, and is made from the JSON.
    pub fn path(&self, meta: &Meta, format: Format) -> PathBuf {
        let format = if format == Format::Timed {
            Format::Json
        } else {
            format
        };
        self.folder(&meta.video_id)
            .join(meta.transcript_id.as_str())
            .join(file_name(format))
    }

    pub fn text(&self, meta: &Meta, format: Format) -> Result<String> {
        absent_is_none(fs::read_to_string(self.path(meta, format)))?.ok_or_else(gone)
    }

    pub fn transcript(&self, meta: &Meta) -> Result<Transcript> {
        read_json(&self.path(meta, Format::Json))?.ok_or_else(gone)
    }

    pub fn screen_text(&self, id: &VideoId) -> Result<Vec<Segment>> {
        Ok(read_json(&self.folder(id).join(SCREEN_TEXT))?.unwrap_or_default())
    }

    /// `merge` gets the rows that are stored, and changes them.
    pub fn update_screen_text(
        &self,
        video: &Video,
        merge: impl FnOnce(&mut Vec<Segment>),
    ) -> Result<()> {
        self.change(&video.video_id, |folder| {
            let mut rows = self.screen_text(&video.video_id)?;
            merge(&mut rows);
            self.write_video(folder, video)?;
            files::write_atomically(
                &folder.join(SCREEN_TEXT),
                &serde_json::to_vec_pretty(&rows)?,
                self.staging.root(),
            )
        })
    }

    /// Returns whether there was anything to delete.
    pub fn delete(&self, id: &VideoId) -> Result<bool> {
        let _writing = self.writing.lock();
        // The files go first, since that frees the room that the index may need.
        let existed = self.discard(&self.folder(id))?;
        self.index.remove(id)?;
        Ok(existed)
    }

    /// The videos that have a folder, in order of id.
    pub fn video_ids(&self) -> Result<Vec<VideoId>> {
        let mut ids: Vec<VideoId> = files::names(&self.root)?
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect();
        ids.sort();
        Ok(ids)
    }

    fn discard(&self, path: &Path) -> Result<bool> {
        let discarded = self.staging.discard(path)?;
        discarded.map_or(Ok(false), |folder| folder.delete().map(|()| true))
    }

    fn folder(&self, id: &VideoId) -> PathBuf {
        self.root.join(id.as_str())
    }

    /// Keeps the stored record if it is the more recent.
    fn write_video(&self, folder: &Path, video: &Video) -> Result<()> {
        let stored = self.video(&video.video_id).unwrap_or_default();
        if stored.is_some_and(|stored| {
            stored == *video || stored.details.fetched_at > video.details.fetched_at
        }) {
            return Ok(());
        }
        files::private_folder(folder)?;
        files::write_atomically(
            &folder.join(VIDEO),
            &serde_json::to_vec_pretty(video)?,
            self.staging.root(),
        )
    }

    /// Every change is announced to the index first, so that the next start finishes one that was cut off.
    fn change(&self, id: &VideoId, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let _writing = self.writing.lock();
        self.index.mark_stale(id)?;
        write(&self.folder(id))?;
        let Some(video) = self.video(id)? else {
            return self.index.remove(id);
        };
        let metas = self.drop_replaced(id)?;
        if let Some(default) = metas.first() {
            self.link(default)?;
        }
        self.index
            .update(&video, &metas, &self.screen_text(id)?, |meta| {
                self.transcript(meta)
            })
    }

    fn drop_replaced(&self, id: &VideoId) -> Result<Vec<Meta>> {
        let mut newest_first = self.transcripts(id)?;
        newest_first.sort_by_key(|meta| (meta.partial, -meta.created_at_ms));
        let mut keys = HashSet::new();
        for replaced in newest_first.iter().filter(|meta| !keys.insert(&meta.key)) {
            self.discard(&self.folder(id).join(replaced.transcript_id.as_str()))?;
        }
        self.transcripts(id)
    }

    fn link(&self, default: &Meta) -> Result<()> {
        for name in Format::STORED
            .map(file_name)
            .iter()
            .map(String::as_str)
            .chain([META])
        {
            let (target, link) = (
                Path::new(default.transcript_id.as_str()).join(name),
                self.folder(&default.video_id).join(name),
            );
            if !link.read_link().is_ok_and(|current| current == target) {
                self.staging.symlink(&target, &link)?;
            }
        }
        Ok(())
    }
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match records::read(path)? {
        Stored::Damaged(reason) => Err(error!(
            Internal,
            "{} is damaged ({reason}).",
            path.display()
        )),
        Stored::Newer => Err(records::from_newer_release(path)),
        stored => Ok(stored.sound()),
    }
}

fn file_name(format: Format) -> String {
    format!("transcript.{format}")
}

fn gone() -> video_mcp_core::Error {
    error!(
        NotFound,
        "That transcript has been replaced or deleted. Call list_transcripts for the current ones."
    )
}
