//! Makes the index say what the library's files say.

use super::{Index, words};
use crate::database::{Sql, execute, rows};
use crate::records::{self, MetaRecord};
use rusqlite::{Connection, params};
use std::collections::{BTreeMap, HashSet};
use video_mcp_core::search::{Kind, passages, separated};
use video_mcp_core::transcript::{Lineage, Meta, Origin, Segment, Transcript};
use video_mcp_core::video::Video;
use video_mcp_core::{Millis, Result, VideoId, digest};

/// What a video's files hold.
pub(crate) struct Contents<'a> {
    pub video: &'a Video,
    pub metas: &'a [Meta],
    pub screen_text: &'a [Segment],
    /// Called only for the transcripts that the index lacks.
    pub load: &'a dyn Fn(&Meta) -> Transcript,
}

impl Index {
    /// Each indexed video's id, and whether its files may be ahead of the index.
    pub(crate) fn staleness(&self) -> Result<BTreeMap<String, bool>> {
        let query = "SELECT video_id, stale FROM videos";
        let found =
            self.with_file(|file| file.read(|db| rows(db, query, [], |row| row.try_into())))?;
        Ok(found.into_iter().collect())
    }

    /// Announces a change to a video's files. Returns whether an earlier one was never finished.
    pub(crate) fn mark_stale(&self, id: &VideoId) -> Result<bool> {
        let statement = "INSERT INTO videos VALUES (?, '', '', 0, 1)
            ON CONFLICT DO UPDATE SET stale = 1 WHERE NOT stale";
        let changed = self.with_file(|file| {
            file.writer
                .write(|db| execute(db, statement, [id.as_str()]))
        })?;
        Ok(changed == 0)
    }

    /// Takes a video out of lists and searches. Its words stay until [`Self::erase_obsolete`].
    pub(crate) fn remove(&self, id: &VideoId) -> Result<()> {
        let statements = [
            "INSERT OR IGNORE INTO obsolete SELECT id FROM passages WHERE video_id = ?",
            "DELETE FROM transcripts WHERE video_id = ?",
            "DELETE FROM videos WHERE video_id = ?",
        ];
        let remove = |connection: &mut Connection| {
            let db = connection.transaction().sql()?;
            for statement in statements {
                execute(&db, statement, [id.as_str()])?;
            }
            db.commit().sql()
        };
        self.at_any_cost(|file| file.writer.write_with_reserve(remove))
    }

    /// Indexes a video, and leaves its unchanged passages alone. Returns whether any passage became
    /// obsolete, whose words then stay until [`Self::erase_obsolete`].
    pub(crate) fn update(&self, contents: &Contents<'_>) -> Result<bool> {
        let update = |connection: &mut Connection| {
            let db = connection.transaction().sql()?;
            put_rows(&db, contents)?;
            let any_obsolete = put_passages(&db, contents)?;
            db.commit().sql()?;
            Ok(any_obsolete)
        };
        self.with_file(|file| file.writer.write(update))
    }
}

fn put_rows(db: &Connection, contents: &Contents<'_>) -> Result<()> {
    let video = contents.video;
    let id = video.video_id.as_str();
    let uploader = video.details.uploader.as_deref().unwrap_or_default();
    let filter = format!("{} {uploader} {id}", video.title).to_lowercase();
    let row = params![id, video.title, filter, video.duration.0 as i64];
    execute(db, "REPLACE INTO videos VALUES (?, ?, ?, ?, 0)", row)?;
    execute(db, "DELETE FROM transcripts WHERE video_id = ?", [id])?;
    for meta in contents.metas {
        let json = records::encode_compact(&MetaRecord::from(meta))?;
        let row = params![meta.transcript_id.as_str(), id, meta.created_at_ms, json];
        execute(db, "INSERT INTO transcripts VALUES (?, ?, ?, ?)", row)?;
    }
    Ok(())
}

/// Adds the passages of new owners, and marks as obsolete those of owners that are gone.
fn put_passages(db: &Connection, contents: &Contents<'_>) -> Result<bool> {
    let id = &contents.video.video_id;
    let query = "SELECT DISTINCT owner FROM passages WHERE video_id = ? AND id NOT IN obsolete";
    let indexed: Vec<String> = rows(db, query, [id.as_str()], |row| row.get(0))?;
    let indexed: HashSet<String> = indexed.into_iter().collect();
    let mut wanted = HashSet::new();
    let mut is_new = |owner: &str| wanted.insert(owner.to_owned()) && !indexed.contains(owner);

    let lineage = Lineage(contents.metas);
    for meta in contents
        .metas
        .iter()
        .filter(|meta| !lineage.is_superseded(meta))
    {
        let owner = meta.transcript_id.as_str();
        if is_new(owner) {
            let kind = match meta.source {
                Origin::Whisper => Kind::Speech,
                Origin::ManualCaptions | Origin::AutoCaptions => Kind::Captions,
            };
            insert(db, id, owner, kind, &(contents.load)(meta).segments)?;
        }
    }
    for (kind, row) in standalone_rows(contents) {
        let identity = format!("{} {} {} {}", kind as u8, row.start.0, row.end.0, row.text);
        let owner = digest(identity);
        if is_new(&owner) {
            insert(db, id, &owner, kind, &[row])?;
        }
    }

    let statement =
        "INSERT OR IGNORE INTO obsolete SELECT id FROM passages WHERE video_id = ? AND owner = ?";
    let mut obsolete = 0;
    for owner in indexed.difference(&wanted) {
        obsolete += execute(db, statement, [id.as_str(), owner])?;
    }
    Ok(obsolete > 0)
}

/// The title, chapters and rows of screen text. Each is apart in meaning, however close in time.
fn standalone_rows(contents: &Contents<'_>) -> Vec<(Kind, Segment)> {
    let video = contents.video;
    let instant = |time, text: &str| Segment::new(time, time, text);
    let mut rows = vec![(Kind::Title, instant(Millis::ZERO, &video.title))];
    for chapter in &video.details.chapters {
        rows.push((Kind::Chapter, instant(chapter.start_time, &chapter.title)));
    }
    for row in contents.screen_text {
        rows.push((Kind::ScreenText, row.clone()));
    }
    rows
}

fn insert(
    db: &Connection,
    id: &VideoId,
    owner: &str,
    kind: Kind,
    segments: &[Segment],
) -> Result<()> {
    let scope = format!("{} {}", words::video_word(id), words::kind_word(kind));
    for passage in passages(segments) {
        let (starts, lines): (Vec<Millis>, Vec<String>) = passage.lines.into_iter().unzip();
        let starts = serde_json::to_string(&starts)?;
        let end = passage.end.0 as i64;
        let body = separated(&lines.join("\n"));
        execute(
            db,
            "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![id.as_str(), owner, kind as u8, starts, end, body, scope],
        )?;
        execute(
            db,
            "INSERT INTO words (rowid, body, scope) VALUES (?, ?, ?)",
            params![db.last_insert_rowid(), body, scope],
        )?;
    }
    Ok(())
}
