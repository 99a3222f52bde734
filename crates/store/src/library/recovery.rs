//! Reads a record, and recovers one that is damaged without destroying it.

use super::Library;
use crate::files::{self, absent_is_none};
use crate::records::{self, Stored};
use serde::de::{DeserializeOwned, IgnoredAny};
use std::path::Path;
use video_mcp_core::Result;

/// A record that has been made again from what was left.
pub(super) struct Recovered<T> {
    pub value: T,
    /// What its file should hold.
    pub json: String,
    /// Where it came from, for the log.
    pub source: &'static str,
}

impl Library {
    /// Reads a record. If it is damaged or missing, `recover` is asked for a replacement, which is
    /// then stored. Without one, the record stays `Damaged` or `Missing`.
    pub(super) fn read_or_recover<R: DeserializeOwned, T: From<R>>(
        &self,
        path: &Path,
        recover: impl FnOnce() -> Result<Option<Recovered<T>>>,
    ) -> Result<Stored<T>> {
        let read = || records::read::<R>(path).map(|stored| stored.map(T::from));
        let is_final = |stored: &Stored<T>| matches!(stored, Stored::Sound(_) | Stored::Newer);
        let stored = read()?;
        if is_final(&stored) || !path.parent().is_some_and(Path::is_dir) {
            return Ok(stored);
        }
        // A writer may be in the middle of making or replacing the file.
        let _writing = self.writing.lock();
        let stored = read()?;
        if is_final(&stored) {
            return Ok(stored);
        }
        let problem = match &stored {
            Stored::Damaged(reason) => format!("{} is damaged ({reason})", path.display()),
            _ => format!("{} is missing", path.display()),
        };
        let Some(recovered) = recover()? else {
            if matches!(stored, Stored::Damaged(_)) {
                tracing::warn!("{problem}, and is skipped");
            }
            return Ok(stored);
        };
        tracing::warn!("{problem}, and is recovered from {}", recovered.source);
        self.repair(path, &recovered.json);
        Ok(Stored::Sound(recovered.value))
    }

    /// Sets aside whatever is at `path`, and writes `text` there. A failure is only logged, since
    /// the reader already has the text.
    pub(super) fn repair(&self, path: &Path, text: &str) {
        let replace = || {
            // Written first, so that a full disk leaves the damaged file in place.
            let staged = self.staging.folder()?;
            let file = staged.path().join("repaired");
            self.staging.write(&file, text.as_bytes())?;
            set_aside(path)?;
            Result::<()>::Ok(fs_err::rename(file, path)?)
        };
        if let Err(cause) = replace() {
            tracing::warn!("{} could not be repaired: {cause}", path.display());
        }
    }
}

/// Fails, naming the file, if a newer release wrote it.
pub(super) fn refuse_newer(path: &Path) -> Result<()> {
    match records::read::<IgnoredAny>(path)? {
        Stored::Newer => Err(records::from_newer_release(path)),
        Stored::Sound(_) | Stored::Missing | Stored::Damaged(_) => Ok(()),
    }
}

/// Frees a name, if it is taken, by renaming what has it.
pub(super) fn set_aside(path: &Path) -> Result<()> {
    let aside = files::damaged_name(path);
    if absent_is_none(fs_err::rename(path, &aside))?.is_some() {
        tracing::warn!("{} is kept as {}", path.display(), aside.display());
    }
    Ok(())
}
