//! Opens a SQLite file and brings its schema up to date.

use rusqlite::{Connection, ErrorCode};
use rusqlite_migration::{M, Migrations};
use std::path::Path;
use video_mcp_core::{Error, Result, fail};

/// A damaged file is moved aside, and an empty one takes its place.
pub fn open(path: &Path, migrations: &[&'static str]) -> Result<Connection> {
    let mut connection = match connect(path) {
        Err(cause) if is_damage(&cause) => {
            set_aside(path)?;
            connect(path)
        }
        outcome => outcome,
    }
    .sql()?;
    let version: i64 = connection
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .sql()?;
    if version > migrations.len() as i64 {
        fail!(
            Internal,
            "{} was written by a newer video-mcp. Upgrade to open it.",
            path.display()
        );
    }
    let migrations = Migrations::new(migrations.iter().map(|sql| M::up(sql)).collect());
    migrations
        .to_latest(&mut connection)
        .map_err(Error::internal)?;
    Ok(connection)
}

pub fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA busy_timeout = 10000;
         PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16000000; SELECT count(*) FROM sqlite_schema;",
    )?;
    Ok(connection)
}

/// Deleted rows linger in the write-ahead log until it is emptied.
pub fn scrub(connection: &Connection) -> Result<()> {
    connection
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .sql()
}

pub fn is_damage(cause: &rusqlite::Error) -> bool {
    matches!(
        cause.sqlite_error_code(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}

pub fn set_aside(path: &Path) -> Result<()> {
    let aside = path.with_extension("damaged");
    tracing::warn!(
        "{} is damaged: it is now {}, and a new one is being made",
        path.display(),
        aside.display()
    );
    for companion in ["sqlite-wal", "sqlite-shm"] {
        crate::files::absent_is_none(std::fs::remove_file(path.with_extension(companion)))?;
    }
    Ok(std::fs::rename(path, aside)?)
}

pub trait Sql<T> {
    fn sql(self) -> Result<T>;
}

impl<T> Sql<T> for rusqlite::Result<T> {
    fn sql(self) -> Result<T> {
        self.map_err(|cause| match cause.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => {
                std::io::Error::from(std::io::ErrorKind::StorageFull).into()
            }
            _ if is_damage(&cause) => Error::internal(
                "A database is damaged. Stop the daemon and delete index.sqlite, which is rebuilt.",
            ),
            _ => Error::internal(cause),
        })
    }
}

/// Runs a query and collects its rows.
pub fn rows<T>(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    connection
        .prepare_cached(query)
        .and_then(|mut statement| statement.query_map(parameters, read)?.collect())
        .sql()
}

pub fn execute(
    connection: &Connection,
    statement: &str,
    parameters: impl rusqlite::Params,
) -> Result<usize> {
    connection
        .prepare_cached(statement)
        .and_then(|mut statement| statement.execute(parameters))
        .sql()
}
