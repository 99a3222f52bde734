//! A SQLite file with one writer, whose deletions work on a full disk and reach the disk.

pub mod schema;
mod sql;

pub use sql::{
    Sql, bad_value, damage, execute, is_damage, reason, rows, sqlite_cause, sqlite_code, value,
};

use crate::files::{self, absent_is_none};
use crate::{Reserve, free_bytes};
use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use video_mcp_core::{Code, Error, Result, error, fail};

/// With less room than this, a failure to open or write a file is put down to a full disk.
const NEARLY_FULL_BYTES: u64 = 64 << 10;
/// Up to this size, writing a whole database anew holds other writers only for a moment.
const QUICK_TO_VACUUM_BYTES: i64 = 32 << 20;

pub struct Database {
    path: PathBuf,
    connection: Mutex<Connection>,
    reserve: Arc<Reserve>,
}

impl Database {
    /// Opens a small database and checks all of it. A damaged file is set aside, and an empty one
    /// takes its place. One from a newer release is refused and left alone.
    pub fn open(path: &Path, migrations: &[&str], reserve: Arc<Reserve>) -> Result<Self> {
        let checked =
            Self::open_unchecked(path, migrations, reserve.clone()).and_then(|database| {
                database.write(|connection| schema::check_integrity(connection))?;
                Ok(database)
            });
        match checked {
            Err(cause) if is_unreadable(&cause) => {
                set_aside(path, &cause)?;
                Self::open_unchecked(path, migrations, reserve)
            }
            outcome => outcome,
        }
    }

    /// Opens or makes the file, and reads no more of it than its schema.
    pub fn open_unchecked(path: &Path, migrations: &[&str], reserve: Arc<Reserve>) -> Result<Self> {
        let open = || {
            let mut connection = connect(path, OpenFlags::default())?;
            schema::migrate(&mut connection, path, migrations)?;
            Ok(connection)
        };
        let connection = reserve.lend_to(|| open().map_err(|cause| explain(path, cause)))?;
        Ok(Self {
            path: path.to_owned(),
            connection: Mutex::new(connection),
            reserve,
        })
    }

    /// Runs `work` with the one connection that writes. It may also just read.
    pub fn write<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        let outcome = work(&mut connection);
        // A caller that writes in a loop must not starve the others.
        MutexGuard::unlock_fair(connection);
        outcome.map_err(|cause| explain(&self.path, cause))
    }

    /// Like [`Self::write`], but on a full disk `work` is run again with room made for it. So it
    /// should be one transaction, or safe to repeat.
    pub fn write_with_reserve<T>(
        &self,
        mut work: impl FnMut(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        match self.write(&mut work) {
            Err(cause) if cause.code == Code::DiskFull => {}
            outcome => return outcome,
        }
        // An empty log often gives room enough.
        self.empty_log()?;
        self.reserve.lend_to(|| {
            let value = self.write(&mut work)?;
            // The borrowed room is in the log now, and the reserve needs it back.
            let _ = self.write(|connection| checkpoint(connection));
            Ok(value)
        })
    }

    /// Runs a deletion as [`Self::write_with_reserve`] does, and then [`Self::scrub`]s.
    pub fn erase<T>(&self, work: impl FnMut(&mut Connection) -> Result<T>) -> Result<T> {
        let value = self.write_with_reserve(work)?;
        self.scrub()?;
        Ok(value)
    }

    /// Removes what lingers of deleted rows.
    ///
    /// SQLite zeroes a row that it deletes. But a row that was once moved between pages can have
    /// left a copy in the unused part of one, which only a vacuum clears. A large file, or one on
    /// a full disk, goes without.
    pub fn scrub(&self) -> Result<()> {
        match self.write(|connection| vacuum_if_small(connection)) {
            Err(cause) if cause.code != Code::DiskFull => Err(cause),
            _ => self.empty_log(),
        }
    }

    /// Moves the write-ahead log into the file. Deleted rows linger in the log until then.
    fn empty_log(&self) -> Result<()> {
        self.reserve
            .lend_to(|| self.write(|connection| checkpoint(connection)))
    }
}

/// A further connection to a file that must already exist.
pub fn connect_reader(path: &Path) -> Result<Connection> {
    connect(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)
}

/// The file, its write-ahead log and its shared memory, whether or not they exist.
pub fn files_of(path: &Path) -> [PathBuf; 3] {
    ["", "-wal", "-shm"].map(|suffix| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

/// Whether opening or checking a file failed because of what it holds. SQLite reports a damaged
/// header or schema as a plain error.
pub fn is_unreadable(cause: &Error) -> bool {
    is_damage(cause) || sqlite_code(cause) == Some(ErrorCode::Unknown)
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, flags).sql()?;
    let settings = "PRAGMA busy_timeout = 10000;
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        PRAGMA secure_delete = ON;
        PRAGMA temp_store = MEMORY;
        PRAGMA journal_size_limit = 16000000;";
    connection.execute_batch(settings).sql()?;
    Ok(connection)
}

fn vacuum_if_small(connection: &Connection) -> Result<()> {
    let query = "SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    if value::<i64>(connection, query, [])? <= QUICK_TO_VACUUM_BYTES {
        connection.execute_batch("VACUUM").sql()?;
    }
    Ok(())
}

fn checkpoint(connection: &Connection) -> Result<()> {
    let blocked: bool = value(connection, "PRAGMA wal_checkpoint(TRUNCATE)", [])?;
    if blocked {
        fail!(
            Busy,
            "Another program is reading {}, so what was deleted is still in its log. Close that \
             program, then try again.",
            connection.path().unwrap_or_default()
        );
    }
    Ok(())
}

/// Words a failure of SQLite's so that it names the file and says what to do.
fn explain(path: &Path, cause: Error) -> Error {
    let is_nearly_full = || free_bytes(path).is_ok_and(|free| free < NEARLY_FULL_BYTES);
    let is_full = match sqlite_code(&cause) {
        None => return cause,
        Some(ErrorCode::DiskFull) => true,
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => is_nearly_full(),
        Some(_) => false,
    };
    let path = path.display();
    let explained = if is_full {
        error!(
            DiskFull,
            "The disk is full, so {path} cannot be written. Free some space, then try again."
        )
    } else if is_damage(&cause) {
        error!(
            Internal,
            "{path} is damaged. Restart the daemon, which replaces it."
        )
    } else {
        error!(Internal, "{path}: {cause}")
    };
    explained.caused_by(cause)
}

fn set_aside(path: &Path, cause: &Error) -> Result<()> {
    let aside = files::damaged_name(&path.with_extension(""));
    // The file goes last, or after a crash a new file would meet the old log.
    for (from, to) in files_of(path).iter().zip(files_of(&aside)).rev() {
        absent_is_none(fs_err::rename(from, to))?;
    }
    tracing::warn!(
        "{} is damaged ({}): it is now {}, and a new one takes its place",
        path.display(),
        reason(cause),
        aside.display()
    );
    Ok(())
}
