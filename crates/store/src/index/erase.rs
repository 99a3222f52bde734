//! Takes the words of obsolete passages off the disk.
//!
//! FTS5 has two ways to do that. Its secure delete cuts each word out of its page, which costs over
//! a hundred times as much as indexing it did. A plain delete only writes a tombstone, and the
//! words go when the whole full-text index is rewritten. The cheaper way is chosen each time.
//!
//! Both run as many small transactions, so that other writers get their turn and the log fits in
//! the reserve. The `obsolete` table lets the next start finish what a crash cut off.

use super::Index;
use super::file::IndexFile;
use crate::database::{Database, Sql, execute, rows, value};
use rusqlite::Connection;
use video_mcp_core::{Code, Result};

/// Securely deleting one passage takes about as long as rewriting this many.
const SECURE_DELETE_COST: i64 = 800;
const SECURE_DELETE_BATCH: usize = 16;
const TOMBSTONE_BATCH: usize = 512;
const MERGE_STEP_PAGES: i64 = 64;
/// Up to this many passages, indexing them all again is one short transaction.
const QUICK_TO_REINDEX: i64 = 2000;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    SecureDelete,
    Tombstones,
}

impl Index {
    /// When this returns, every passage that was obsolete before has been scrubbed from the files.
    pub(crate) fn erase_obsolete(&self) -> Result<()> {
        let _erasing = self.erasing_or_checking.lock();
        self.at_any_cost(erase)
    }

    /// Runs a deletion. If the disk has no room for it, the whole index is thrown away instead.
    pub(super) fn at_any_cost(&self, delete: impl Fn(&IndexFile) -> Result<()>) -> Result<()> {
        let generation = self.current.read().generation;
        match self.with_file(delete) {
            Err(cause) if cause.code == Code::DiskFull => {
                tracing::warn!("the disk has no room to delete from the index, so it is rebuilt");
                self.replace_file(generation)
            }
            outcome => outcome,
        }
    }
}

fn erase(file: &IndexFile) -> Result<()> {
    let query = "SELECT passage FROM obsolete ORDER BY passage";
    let obsolete: Vec<i64> = file.read(|db| rows(db, query, [], |row| row.get(0)))?;
    if !obsolete.is_empty() {
        let method = file.read(|db| choose_method(db, obsolete.len() as i64))?;
        let deleted = delete_passages(&file.writer, &obsolete, method);
        file.vectors.forget(&obsolete);
        deleted?;
        if method == Method::Tombstones {
            rewrite_words(&file.writer)?;
            file.writer
                .write_with_reserve(|db| mark_erased(db, &obsolete))?;
        }
    }
    file.writer.scrub()
}

fn choose_method(db: &Connection, obsolete: i64) -> Result<Method> {
    let query = "SELECT count(*) FROM obsolete WHERE passage NOT IN (SELECT id FROM passages)";
    let has_tombstones = value::<i64>(db, query, [])? > 0;
    if has_tombstones || obsolete * SECURE_DELETE_COST > count_passages(db)? {
        Ok(Method::Tombstones)
    } else {
        Ok(Method::SecureDelete)
    }
}

fn delete_passages(writer: &Database, ids: &[i64], method: Method) -> Result<()> {
    let is_secure = method == Method::SecureDelete;
    writer.write_with_reserve(|db| command(db, "secure-delete", i64::from(is_secure)))?;
    let statements = [
        "INSERT INTO words (words, rowid, body, scope) SELECT 'delete', id, body, scope
         FROM passages WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
        "DELETE FROM vectors WHERE passage IN (SELECT value FROM json_each(?))",
        // Deleting moves the remaining rows between pages, which can leave copies of them behind.
        // So the words are first overwritten where they lie.
        "UPDATE passages SET body = zeroblob(octet_length(body))
         WHERE id IN (SELECT value FROM json_each(?))",
        "DELETE FROM passages WHERE id IN (SELECT value FROM json_each(?))",
    ];
    let batch_size = match method {
        Method::SecureDelete => SECURE_DELETE_BATCH,
        Method::Tombstones => TOMBSTONE_BATCH,
    };
    for batch in ids.chunks(batch_size) {
        let json = serde_json::to_string(batch)?;
        writer.write_with_reserve(|connection| {
            let db = connection.transaction().sql()?;
            for statement in statements {
                execute(&db, statement, [&json])?;
            }
            if is_secure {
                mark_erased(&db, batch)?;
            }
            db.commit().sql()
        })?;
    }
    Ok(())
}

fn mark_erased(db: &Connection, ids: &[i64]) -> Result<()> {
    let statement = "DELETE FROM obsolete WHERE passage IN (SELECT value FROM json_each(?))";
    execute(db, statement, [serde_json::to_string(ids)?]).map(drop)
}

/// Writes the full-text index anew, without the tombstones and the words that they cancel.
fn rewrite_words(writer: &Database) -> Result<()> {
    if writer.write(|db| count_passages(db))? <= QUICK_TO_REINDEX {
        let rebuild = "INSERT INTO words (words) VALUES ('rebuild')";
        return writer.write_with_reserve(|db| execute(db, rebuild, []).map(drop));
    }
    writer.write_with_reserve(begin_full_merge)?;
    while writer.write_with_reserve(|db| continue_merge(db))? {}
    Ok(())
}

/// FTS5 drops tombstones, which spell out their words, only when it merges into its top level. A
/// full merge goes there unless all segments happen to share a lower level. Beginning the merge,
/// adding a segment and beginning again rules that out.
fn begin_full_merge(connection: &mut Connection) -> Result<()> {
    let add_segment = "INSERT INTO words (rowid, body, scope) VALUES (0, '0', '');
        INSERT INTO words (words, rowid, body, scope) VALUES ('delete', 0, '0', '');";
    let db = connection.transaction().sql()?;
    // A negative number of pages asks for a full merge.
    command(&db, "merge", -1)?;
    db.execute_batch(add_segment).sql()?;
    command(&db, "merge", -1)?;
    db.commit().sql()
}

/// Returns whether there was anything left to merge.
fn continue_merge(db: &Connection) -> Result<bool> {
    let before = db.total_changes();
    command(db, "merge", MERGE_STEP_PAGES)?;
    // The command itself counts as one change.
    Ok(db.total_changes() - before > 1)
}

fn command(db: &Connection, name: &str, argument: i64) -> Result<()> {
    let statement = "INSERT INTO words (words, rank) VALUES (?, ?)";
    execute(db, statement, (name, argument)).map(drop)
}

fn count_passages(db: &Connection) -> Result<i64> {
    value(db, "SELECT count(*) FROM words_docsize", [])
}
