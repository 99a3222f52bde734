//! Runs statements, and turns SQLite's errors into ours.

use rusqlite::{Connection, ErrorCode, Params, Row, ffi};
use video_mcp_core::{Error, Result};

/// Turns SQLite's error into ours, and keeps it as the cause.
pub trait Sql<T> {
    fn sql(self) -> Result<T>;
}

impl<T> Sql<T> for rusqlite::Result<T> {
    fn sql(self) -> Result<T> {
        self.map_err(Error::internal)
    }
}

/// Runs a query and collects its rows.
pub fn rows<T>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    connection
        .prepare_cached(query)
        .and_then(|mut statement| statement.query_map(parameters, read)?.collect())
        .sql()
}

/// Runs a query that gives exactly one value.
pub fn value<T: rusqlite::types::FromSql>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
) -> Result<T> {
    connection
        .prepare_cached(query)
        .and_then(|mut statement| statement.query_row(parameters, |row| row.get(0)))
        .sql()
}

/// Runs a statement, and returns how many rows it changed.
pub fn execute(connection: &Connection, statement: &str, parameters: impl Params) -> Result<usize> {
    connection
        .prepare_cached(statement)
        .and_then(|mut statement| statement.execute(parameters))
        .sql()
}

/// The error of SQLite's that lies behind one of ours, if any does.
pub fn sqlite_cause(error: &Error) -> Option<&rusqlite::Error> {
    let first = std::error::Error::source(error);
    std::iter::successors(first, |cause| cause.source()).find_map(|cause| cause.downcast_ref())
}

/// SQLite's code for the failure, if it was SQLite that failed.
pub fn sqlite_code(error: &Error) -> Option<ErrorCode> {
    sqlite_cause(error)?.sqlite_error_code()
}

/// Damage that we found, in the form in which SQLite reports what it finds.
pub fn damage(what: impl Into<String>) -> Error {
    Error::internal(corrupt(what.into()))
}

/// Damage in the form of a column that does not hold what it should.
pub fn bad_value(what: &str) -> rusqlite::Error {
    corrupt(format!("{what} cannot be read"))
}

fn corrupt(message: String) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(message))
}

/// SQLite's own words for a failure, without the advice that was added for users.
pub fn reason(error: &Error) -> String {
    sqlite_cause(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// Whether the failure proves that the database's file is damaged.
pub fn is_damage(error: &Error) -> bool {
    matches!(
        sqlite_code(error),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}
