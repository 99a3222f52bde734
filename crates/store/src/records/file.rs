//! Reads and writes a record as JSON with a version.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::io::ErrorKind;
use std::path::Path;
use video_mcp_core::{Error, Result, error};

/// The newest version that this release reads, and the one that it writes.
const VERSION: u64 = 1;

/// What was found where a record should be.
pub(crate) enum Stored<T> {
    Sound(T),
    Missing,
    /// With the reason.
    Damaged(String),
    /// From a newer release, so never to be overwritten or deleted.
    Newer,
}

impl<T> Stored<T> {
    pub fn and_then<U>(self, parse: impl FnOnce(T) -> Stored<U>) -> Stored<U> {
        match self {
            Self::Sound(value) => parse(value),
            Self::Missing => Stored::Missing,
            Self::Damaged(reason) => Stored::Damaged(reason),
            Self::Newer => Stored::Newer,
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Stored<U> {
        self.and_then(|value| Stored::Sound(convert(value)))
    }

    pub fn sound(self) -> Option<T> {
        match self {
            Self::Sound(value) => Some(value),
            Self::Missing | Self::Damaged(_) | Self::Newer => None,
        }
    }
}

/// The refusal of a file that a newer release wrote.
pub(crate) fn from_newer_release(path: &Path) -> Error {
    error!(
        InvalidArgument,
        "{} was written by a newer video-mcp. Upgrade to open it.",
        path.display()
    )
}

/// A record that is a JSON object, with the version as its first field.
#[derive(Serialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    record: T,
}

impl<T> Versioned<T> {
    fn current(record: T) -> Self {
        Self {
            version: VERSION,
            record,
        }
    }
}

/// The record with its version, laid out for people to read.
pub(crate) fn encode(record: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Versioned::current(record))?)
}

/// The record with its version, on one line.
pub(crate) fn encode_compact(record: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned::current(record))?)
}

/// A record without a version is version 1.
pub(crate) fn decode<T: DeserializeOwned>(json: &str) -> Stored<T> {
    if is_newer(json) {
        return Stored::Newer;
    }
    match serde_json::from_str(json) {
        Ok(record) => Stored::Sound(record),
        Err(cause) => Stored::Damaged(cause.to_string()),
    }
}

/// Fails only if the file cannot be read at all, as when permission is denied.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Stored<T>> {
    Ok(read_text(path)?.and_then(|json| decode(&json)))
}

/// Reads a text file the same after an editor has added a byte order mark or carriage returns.
pub(crate) fn read_text(path: &Path) -> Result<Stored<String>> {
    let bytes = match fs_err::read(path) {
        Err(cause) if cause.kind() == ErrorKind::IsADirectory => {
            return Ok(Stored::Damaged("it is a folder".to_owned()));
        }
        outcome => crate::files::absent_is_none(outcome)?,
    };
    let Some(bytes) = bytes else {
        return Ok(Stored::Missing);
    };
    let (text, _encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    Ok(if malformed {
        Stored::Damaged("it is not text".to_owned())
    } else if text.contains('\r') {
        Stored::Sound(text.replace("\r\n", "\n"))
    } else {
        Stored::Sound(text.into_owned())
    })
}

/// The version is read on its own, since a newer record may have any other shape.
fn is_newer(json: &str) -> bool {
    #[derive(Deserialize)]
    struct Header {
        version: Value,
    }
    json.trim_start().starts_with('{')
        && json.contains("\"version\"")
        && serde_json::from_str(json)
            .is_ok_and(|Header { version }| version.as_u64().is_none_or(|number| number > VERSION))
}
