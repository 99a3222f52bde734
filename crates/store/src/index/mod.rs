//! The SQLite index of the library. It holds nothing that cannot be rebuilt from the files.

mod list;
mod vectors;
mod words;

pub use list::Listed;
pub use vectors::{DIMENSIONS, Vector};
pub use words::{Filter, Found};

use crate::Reserve;
use crate::database::{self, Database, Sql, execute, rows};
use parking_lot::Mutex;
use rusqlite::{Connection, params};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::search::{Kind, Passage, passages, separated};
use video_mcp_core::transcript::{Meta, Origin, Segment, Transcript};
use video_mcp_core::video::Video;
use video_mcp_core::{Millis, Result, VideoId, digest};

const MIGRATIONS: [&str; 1] = [include_str!("../../migrations/index-1.sql")];
const IDLE_READERS: usize = 4;

pub struct Index {
    path: PathBuf,
    writer: Database,
    readers: Mutex<Vec<Connection>>,
    vectors: vectors::Cache,
}

impl Index {
    pub(crate) fn open(path: &Path, reserve: Arc<Reserve>) -> Result<Self> {
        let writer = Database::open(path, &MIGRATIONS, reserve)?;
        Ok(Self {
            path: path.to_owned(),
            writer,
            readers: Mutex::default(),
            vectors: Default::default(),
        })
    }

    /// True once after damage has made the index start afresh.
    pub fn needs_rebuild(&self) -> bool {
        false
    }

    /// Readers never wait for the writer or for each other.
    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| database::connect_reader(&self.path), Ok)?;
        let outcome = query(&connection);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        outcome
    }

    /// The current ones, and the stale ones.
    pub(crate) fn video_ids(&self) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
        let ids = |stale: bool| {
            self.read(|db| {
                rows(
                    db,
                    "SELECT video_id FROM videos WHERE stale = ?",
                    [stale],
                    |row| row.get(0),
                )
            })
        };
        Ok((
            ids(false)?.into_iter().collect(),
            ids(true)?.into_iter().collect(),
        ))
    }

    pub(crate) fn mark_stale(&self, id: &VideoId) -> Result<()> {
        let statement =
            "INSERT INTO videos VALUES (?, '', '', 0, 1) ON CONFLICT DO UPDATE SET stale = 1";
        self.writer
            .write(|db| execute(db, statement, [id.as_str()]).map(drop))
    }

    pub(crate) fn remove(&self, id: &VideoId) -> Result<()> {
        self.writer.erase(|writer| {
            let db = writer.transaction().sql()?;
            for table in ["passages", "transcripts", "videos"] {
                execute(
                    &db,
                    &format!("DELETE FROM {table} WHERE video_id = ?"),
                    [id.as_str()],
                )?;
            }
            db.commit().sql()?;
            self.vectors.forget();
            Ok(())
        })
    }

    /// Makes the index say of this video what its files say. Unchanged passages are left alone.
    pub(crate) fn update(
        &self,
        video: &Video,
        metas: &[Meta],
        screen_text: &[Segment],
        load: impl Fn(&Meta) -> Result<Transcript>,
    ) -> Result<()> {
        let (id, details) = (video.video_id.as_str(), &video.details);
        self.writer.write(|writer| {
            let db = writer.transaction().sql()?;
            let filter = format!(
                "{} {} {id}",
                video.title,
                details.uploader.as_deref().unwrap_or_default()
            )
            .to_lowercase();
            execute(
                &db,
                "INSERT OR REPLACE INTO videos VALUES (?, ?, ?, ?, 0)",
                params![id, video.title, filter, video.duration.0 as i64],
            )?;
            execute(&db, "DELETE FROM transcripts WHERE video_id = ?", [id])?;

            let owners = rows(
                &db,
                "SELECT DISTINCT owner FROM passages WHERE video_id = ?",
                [id],
                |row| row.get(0),
            )?;
            let mut obsolete: BTreeSet<String> = owners.into_iter().collect();
            for meta in metas {
                let owner = meta.transcript_id.as_str();
                execute(
                    &db,
                    "INSERT INTO transcripts VALUES (?, ?, ?, ?)",
                    params![owner, id, meta.created_at_ms, serde_json::to_string(meta)?],
                )?;
                if !obsolete.remove(owner) {
                    let kind = if meta.source == Origin::Whisper {
                        Kind::Speech
                    } else {
                        Kind::Captions
                    };
                    let transcript = load(meta)
                        .inspect_err(|cause| tracing::warn!("{cause}"))
                        .unwrap_or_default();
                    insert(
                        &db,
                        &video.video_id,
                        owner,
                        kind,
                        passages(&transcript.segments),
                    )?;
                }
            }
            let title = [Segment::new(Millis::ZERO, Millis::ZERO, &video.title)];
            let chapters: Vec<Segment> = details
                .chapters
                .iter()
                .map(|chapter| Segment::new(chapter.start_time, chapter.start_time, &chapter.title))
                .collect();
            for (kind, segments) in [
                (Kind::Title, &title[..]),
                (Kind::Chapter, &chapters),
                (Kind::ScreenText, screen_text),
            ] {
                let owner = digest(serde_json::to_vec(&(kind, segments))?);
                if !obsolete.remove(&owner) {
                    // These are apart in meaning, however close in time.
                    insert(
                        &db,
                        &video.video_id,
                        &owner,
                        kind,
                        segments.chunks(1).flat_map(passages),
                    )?;
                }
            }
            for owner in obsolete {
                execute(
                    &db,
                    "DELETE FROM passages WHERE video_id = ? AND owner = ?",
                    [id, &owner],
                )?;
            }
            db.commit().sql()
        })
    }
}

fn insert(
    db: &Connection,
    id: &VideoId,
    owner: &str,
    kind: Kind,
    passages: impl IntoIterator<Item = Passage>,
) -> Result<()> {
    let scope = format!("{} {}", words::video_word(id), words::kind_word(kind));
    for passage in passages {
        let (starts, lines): (Vec<Millis>, Vec<String>) = passage.lines.into_iter().unzip();
        let body = separated(&lines.join("\n"));
        let row = params![
            id.as_str(),
            owner,
            kind as u8,
            serde_json::to_string(&starts)?,
            passage.end.0 as i64,
            body,
            scope
        ];
        execute(
            db,
            "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            row,
        )?;
        execute(
            db,
            "INSERT INTO words (rowid, body, scope) VALUES (?, ?, ?)",
            params![db.last_insert_rowid(), body, scope],
        )?;
    }
    Ok(())
}
