//! Brings a database's schema up to date, and checks that the file is what it should be.

use super::sql::{Sql, damage, rows, value};
use crate::records::from_newer_release;
use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};
use std::path::Path;
use video_mcp_core::{Error, Result};

/// Runs the migrations that the file lacks. A file from a newer release is refused.
pub fn migrate(connection: &mut Connection, path: &Path, migrations: &[&str]) -> Result<()> {
    let version: i64 = value(connection, "PRAGMA user_version", [])?;
    let Ok(version) = usize::try_from(version) else {
        return Err(damage("its version is negative"));
    };
    if version > migrations.len() {
        return Err(from_newer_release(path));
    }
    check(connection, &migrations[..version])?;
    let steps = Migrations::new(migrations.iter().map(|sql| M::up(sql)).collect());
    steps.to_latest(connection).map_err(Error::internal)
}

/// Fails with damage unless the file has every table, index and column that the migrations make.
pub fn check(connection: &Connection, migrations: &[&str]) -> Result<()> {
    let model = Connection::open_in_memory().sql()?;
    for migration in migrations {
        model.execute_batch(migration).sql()?;
    }
    let expected = outline(&model)?;
    let found = outline(connection)?;
    if expected.is_empty() && !found.is_empty() {
        return Err(damage("it has tables but no version"));
    }
    match expected.iter().find(|part| !found.contains(part)) {
        Some(missing) => Err(damage(format!("it lacks {missing}"))),
        None => Ok(()),
    }
}

/// Reads every page, and fails with damage if any is unsound.
pub fn check_integrity(connection: &Connection) -> Result<()> {
    let verdict: String = value(connection, "PRAGMA integrity_check(1)", [])?;
    if verdict == "ok" {
        Ok(())
    } else {
        Err(damage(verdict))
    }
}

/// Names only, since the text of a schema varies with SQLite's version.
fn outline(connection: &Connection) -> Result<Vec<Part>> {
    let query = "SELECT CAST(entry.name || coalesce('.' || field.name, '') AS BLOB)
        FROM sqlite_schema AS entry LEFT JOIN pragma_table_info(entry.name) AS field";
    rows(connection, query, [], |row| {
        Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).into_owned())
    })
}

/// An index, a trigger, or `table.column`.
type Part = String;
