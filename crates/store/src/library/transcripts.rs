//! A video's transcripts: one folder each, with `meta.json`, `transcript.json` and perhaps
//! `timing.json`.

use super::recovery::{Recovered, set_aside};
use super::verified::Version;
use super::{Library, META, file_name, ids_in, salvage};
use crate::files;
use crate::records::{self, MetaRecord, Stored, TimingRecord, TranscriptRecord};
use std::cmp::Reverse;
use std::path::PathBuf;
use tempfile::TempDir;
use video_mcp_core::transcript::{Format, Meta, Transcript, render};
use video_mcp_core::video::Video;
use video_mcp_core::{Error, Result, TranscriptId, VideoId, error};

const TIMING: &str = "timing.json";

/// What a video's folder holds.
#[derive(Default)]
pub(super) struct Scan {
    /// The default first.
    readable: Vec<Readable>,
    unreadable: Vec<TranscriptId>,
    /// The records that a newer release wrote.
    newer: Vec<PathBuf>,
}

struct Readable {
    meta: Meta,
    /// Its record names another folder, so a person put it here. It is never replaced.
    is_copy: bool,
}

enum Folder {
    Readable(Readable),
    Unreadable,
    /// With the record that says so.
    Newer(PathBuf),
}

impl Scan {
    pub fn into_metas(self) -> Vec<Meta> {
        self.readable.into_iter().map(|found| found.meta).collect()
    }
}

impl Library {
    /// The video's readable transcripts, its default first. Those from a newer release are skipped,
    /// or refused if there are no others.
    pub fn transcripts(&self, id: &VideoId) -> Result<Vec<Meta>> {
        let scan = self.scan(id)?;
        let is_listed = |unreadable| self.index.recall_meta(id, unreadable).is_some();
        if scan.unreadable.iter().any(is_listed)
            && let Err(cause) = self.reindex(id)
        {
            tracing::warn!(video_id = %id, "a lost transcript is still listed: {cause}");
        }
        match scan.newer.first() {
            Some(path) if scan.readable.is_empty() => Err(records::from_newer_release(path)),
            _ => Ok(scan.into_metas()),
        }
    }

    /// The video's best readable transcript that has this key.
    pub fn find(&self, id: &VideoId, key: &str) -> Result<Option<Meta>> {
        let metas = self.scan(id)?.into_metas().into_iter();
        let of_key = metas.filter(|meta| meta.key == key);
        Ok(of_key.min_by_key(|meta| Reverse(merit(meta))))
    }

    /// Stores the video and a transcript of it. That replaces an older one of the same key, unless
    /// that one is whole and this one is not. The replaced words are then gone from the disk.
    pub fn put_transcript(
        &self,
        video: &Video,
        meta: &Meta,
        transcript: &Transcript,
    ) -> Result<()> {
        let staged = self.stage(meta, transcript)?;
        let id = &video.video_id;
        self.change(id, || {
            self.write_video(video)?;
            match self.examine(id, &meta.transcript_id)? {
                // An id stands for its content, so of two callers that race here the first wins.
                Folder::Readable(_) => {}
                Folder::Newer(path) => return Err(records::from_newer_release(&path)),
                Folder::Unreadable => self.publish(staged, meta)?,
            }
            self.drop_replaced(id, |key| key == meta.key)
        })
    }

    /// Fails with `NotFound` if the transcript has gone, or is damaged beyond recovery.
    pub fn transcript(&self, meta: &Meta) -> Result<Transcript> {
        let mut transcript = self.untimed_transcript(meta)?;
        let path = self.transcript_folder(meta).join(TIMING);
        match records::read::<TimingRecord>(&path)? {
            Stored::Sound(timing) => timing.add_to(&mut transcript),
            Stored::Missing => {}
            Stored::Newer => return Err(records::from_newer_release(&path)),
            Stored::Damaged(reason) => tracing::warn!("{} is damaged: {reason}", path.display()),
        }
        Ok(transcript)
    }

    /// Only what `transcript.json` holds, which is quicker to read.
    pub(super) fn untimed_transcript(&self, meta: &Meta) -> Result<Transcript> {
        let path = self.path(meta, Format::Json);
        match self.load(meta)? {
            Stored::Sound(transcript) => Ok(transcript),
            Stored::Missing => Err(gone()),
            Stored::Newer => Err(records::from_newer_release(&path)),
            Stored::Damaged(reason) => Err(error!(
                NotFound,
                "{} is damaged ({reason}). Restore it, or transcribe the video again.",
                path.display()
            )),
        }
    }

    /// One transcript that cannot be read never hides the others.
    pub(super) fn scan(&self, id: &VideoId) -> Result<Scan> {
        let mut scan = Scan::default();
        for transcript_id in ids_in(&self.folder(id))? {
            match self.examine(id, &transcript_id) {
                Ok(Folder::Readable(found)) => scan.readable.push(found),
                Ok(Folder::Newer(path)) => {
                    tracing::warn!("{}", records::from_newer_release(&path));
                    scan.newer.push(path);
                }
                Ok(Folder::Unreadable) => {
                    let folder = self.folder(id).join(transcript_id.as_str());
                    tracing::warn!("{} holds no readable transcript", folder.display());
                    scan.unreadable.push(transcript_id);
                }
                Err(cause) => tracing::warn!("a transcript is skipped: {cause}"),
            }
        }
        scan.readable
            .sort_by_key(|found| (Reverse(found.meta.precedence()), found.is_copy));
        Ok(scan)
    }

    /// Among the chosen keys, deletes each transcript that a better one of its key has replaced.
    pub(super) fn drop_replaced(
        &self,
        id: &VideoId,
        is_chosen: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut scan = self.scan(id)?;
        scan.readable
            .retain(|found| !found.is_copy && is_chosen(&found.meta.key));
        let metas = scan.into_metas();
        for meta in &metas {
            let replaces = |other: &Meta| other.key == meta.key && merit(other) > merit(meta);
            if metas.iter().any(replaces)
                && let Some(folder) = self.staging.discard(&self.transcript_folder(meta))?
            {
                folder.delete()?;
            }
        }
        Ok(())
    }

    fn stage(&self, meta: &Meta, transcript: &Transcript) -> Result<TempDir> {
        let staged = self.staging.folder()?;
        let write = |name: &str, text: String| {
            self.staging
                .write(&staged.path().join(name), text.as_bytes())
        };
        for format in Format::STORED {
            write(&file_name(format), render(transcript, format))?;
        }
        if let Some(timing) = TimingRecord::of(transcript) {
            write(TIMING, records::encode_compact(&timing)?)?;
        }
        write(META, records::encode(&MetaRecord::from(meta))?)?;
        Ok(staged)
    }

    fn publish(&self, staged: TempDir, meta: &Meta) -> Result<()> {
        let folder = self.transcript_folder(meta);
        set_aside(&folder)?;
        files::publish(staged, &folder)?;
        self.parsed
            .insert(Version::of(&self.path(meta, Format::Json)));
        for format in Format::STORED {
            self.rendered.insert(Version::of(&self.path(meta, format)));
        }
        Ok(())
    }

    fn examine(&self, video_id: &VideoId, transcript_id: &TranscriptId) -> Result<Folder> {
        let folder = self.folder(video_id).join(transcript_id.as_str());
        let meta_path = folder.join(META);
        let recover = || self.recover_meta(video_id, transcript_id);
        let stored = match self.read_or_recover::<MetaRecord, _>(&meta_path, recover)? {
            Stored::Sound(meta) => meta,
            Stored::Newer => return Ok(Folder::Newer(meta_path)),
            Stored::Missing | Stored::Damaged(_) => return Ok(Folder::Unreadable),
        };
        let is_copy = stored.video_id != *video_id || stored.transcript_id != *transcript_id;
        let meta = Meta {
            video_id: video_id.clone(),
            transcript_id: transcript_id.clone(),
            ..stored
        };
        let json_path = self.path(&meta, Format::Json);
        if !self.parsed.contains(&Version::of(&json_path)) {
            match self.load(&meta)? {
                Stored::Sound(_) => {}
                Stored::Newer => return Ok(Folder::Newer(json_path)),
                Stored::Missing | Stored::Damaged(_) => return Ok(Folder::Unreadable),
            }
        }
        Ok(Folder::Readable(Readable { meta, is_copy }))
    }

    fn recover_meta(
        &self,
        video_id: &VideoId,
        transcript_id: &TranscriptId,
    ) -> Result<Option<Recovered<Meta>>> {
        let Some(meta) = self.index.recall_meta(video_id, transcript_id) else {
            return Ok(None);
        };
        Ok(Some(Recovered {
            json: records::encode(&MetaRecord::from(&meta))?,
            value: meta,
            source: "the index",
        }))
    }

    fn load(&self, meta: &Meta) -> Result<Stored<Transcript>> {
        let folder = self.transcript_folder(meta);
        let recover = || {
            let Some(segments) = salvage::segments(&folder)? else {
                return Ok(None);
            };
            let language = meta.language.clone();
            let transcript = Transcript::new(language, segments);
            Ok(Some(Recovered {
                json: render(&transcript, Format::Json),
                value: transcript,
                source: "its subtitles",
            }))
        };
        let path = self.path(meta, Format::Json);
        let version = Version::of(&path);
        let stored = self.read_or_recover::<TranscriptRecord, _>(&path, recover)?;
        if matches!(stored, Stored::Sound(_)) {
            self.parsed.insert(version);
        }
        Ok(stored)
    }
}

/// Of transcripts with one key, the greatest is kept.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    is_whole: bool,
    created_at_ms: i64,
}

fn merit(meta: &Meta) -> Merit {
    Merit {
        is_whole: !meta.partial,
        created_at_ms: meta.created_at_ms,
    }
}

fn gone() -> Error {
    error!(
        NotFound,
        "That transcript has been replaced or deleted. Call list_transcripts for the current ones."
    )
}
