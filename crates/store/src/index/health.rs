//! Finds damage to the index. Some makes no query fail and only loses hits, so the whole file is
//! also checked behind: at the start, and then now and again while it changes.

use super::file::MIGRATIONS;
use super::{Index, list, words};
use crate::database::{self, Sql, damage, rows, schema, sqlite_cause, value};
use crate::files::Stamp;
use rusqlite::{Connection, Error as SqliteError};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use video_mcp_core::{Error, Result};

/// Up to this size a check is quick enough for the first list or search to wait for it.
const QUICK_TO_CHECK_BYTES: u64 = 32 << 20;
const SHORTEST_REST: Duration = Duration::from_secs(1);
/// The watcher rests this many times as long as its last check took.
const REST_FACTOR: u32 = 100;
/// How many passages, evenly spread, a check looks up through the full-text index.
const SAMPLED_PASSAGES: i64 = 64;

impl Index {
    /// Readies the index for catching up with the files, and lets it answer queries again.
    pub(crate) fn begin_catching_up(&self) {
        let file = self.path.metadata();
        if !file.is_ok_and(|file| file.len() > QUICK_TO_CHECK_BYTES) {
            self.check();
        }
        let query = "SELECT EXISTS (SELECT 1 FROM obsolete)";
        let was_cut_off = self.with_file(|file| file.read(|db| value(db, query, [])));
        if was_cut_off == Ok(true)
            && let Err(cause) = self.erase_obsolete()
        {
            tracing::warn!("deleted words are still in the index: {cause}");
        }
        self.awaits_rebuild.store(false, SeqCst);
    }

    /// Replaces the file if any of it is damaged.
    fn check(&self) {
        let _checking = self.erasing_or_checking.lock();
        if let Err(cause) = self.with_file(|_| check_everything(&self.path)) {
            tracing::warn!("{} could not be checked: {cause}", self.path.display());
        }
    }
}

/// Starts a thread that checks the index for as long as it exists.
pub fn watch(index: &Arc<Index>) -> Result<()> {
    let index = Arc::downgrade(index);
    let thread = std::thread::Builder::new().name("index-check".to_owned());
    thread.spawn(move || keep_checking(&index))?;
    Ok(())
}

fn keep_checking(index: &Weak<Index>) {
    let mut checked = None;
    let mut rest = SHORTEST_REST;
    loop {
        std::thread::sleep(rest);
        let Some(index) = index.upgrade() else {
            return;
        };
        let [file, log, _shared_memory] = database::files_of(&index.path);
        let stamps = Some([Stamp::of(&file), Stamp::of(&log)]);
        let started = Instant::now();
        if stamps != checked {
            checked = stamps;
            index.check();
        }
        rest = SHORTEST_REST.max(started.elapsed() * REST_FACTOR);
    }
}

/// Whether the file is to blame for a failure. SQLite gives one code to a missing table and to a
/// query that it cannot parse, so where there is doubt the file is looked at.
pub fn is_due_to_damage(path: &Path, failure: &Error) -> bool {
    match sqlite_cause(failure) {
        None => false,
        Some(_) if database::is_damage(failure) => true,
        Some(
            SqliteError::FromSqlConversionFailure(..)
            | SqliteError::IntegralValueOutOfRange(..)
            | SqliteError::InvalidColumnType(..)
            | SqliteError::Utf8Error(..),
        ) => true,
        Some(_) if matches!(path.try_exists(), Ok(false)) => true,
        Some(_) => database::connect_reader(path)
            .and_then(|db| schema::check(&db, &MIGRATIONS))
            .is_err_and(|cause| database::is_unreadable(&cause)),
    }
}

/// Uses a new connection, which has no sound pages cached from before the damage.
fn check_everything(path: &Path) -> Result<()> {
    let mut connection = database::connect_reader(path)?;
    let snapshot = connection.transaction().sql()?;
    schema::check(&snapshot, &MIGRATIONS)?;
    schema::check_integrity(&snapshot)?;
    rows(&snapshot, "SELECT meta FROM transcripts", [], |row| {
        list::meta_in(row, 0).map(drop)
    })?;
    check_passages(&snapshot)
}

/// SQLite checks the structure of the file, but neither the text of the passages nor that the
/// full-text index agrees with them.
fn check_passages(db: &Connection) -> Result<()> {
    let passages = rows(db, "SELECT starts_ms, body FROM passages", [], |row| {
        row.get_ref(1)?.as_str()?;
        words::starts_in(row, 0).map(drop)
    })?;
    let indexed: i64 = value(db, "SELECT count(*) FROM words_docsize", [])?;
    if indexed != passages.len() as i64 {
        return Err(damage("its passages are not those that are indexed"));
    }
    let unfindable = "SELECT count(*) FROM passages WHERE id % ? = 0 AND NOT EXISTS
        (SELECT 1 FROM words WHERE words MATCH '\"' || passages.scope || '\"' AND rowid = id)";
    let step = 1 + indexed / SAMPLED_PASSAGES;
    if value::<i64>(db, unfindable, [step])? > 0 {
        return Err(damage("some passages cannot be found"));
    }
    Ok(())
}
