//! One error type: a stable code for programs, and a message that says what to do next.

use serde::{Deserialize, Serialize};
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Part of the public contract: codes are added, never renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    InvalidUrl,
    PathNotAllowed,
    NotFound,
    InvalidMedia,
    InvalidCaptions,
    NoAudio,
    NoVideo,
    SourceChanged,
    SourceGone,
    TooLong,
    LimitExceeded,
    BotCheck,
    RateLimited,
    PrivateVideo,
    AgeRestricted,
    MembersOnly,
    GeoBlocked,
    LiveStream,
    VideoUnavailable,
    CaptionsUnavailable,
    DownloadFailed,
    ToolMissing,
    ModelMissing,
    OutOfMemory,
    InferenceFailed,
    DiskFull,
    Busy,
    InUse,
    NotReady,
    Timeout,
    Cancelled,
    Unauthorized,
    Forbidden,
    Internal,
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        crate::error!(Internal, "{cause}")
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                crate::error!(
                    DiskFull,
                    "The disk is full. Free some space, then try again."
                )
            }
            _ => Self::internal(cause),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::internal(cause)
    }
}

/// `error!(NoAudio, "{name} has no audio.")`
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error { code: $crate::Code::$code, message: format!($($message)+) }
    };
}

/// Returns early with an [`error!`].
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}
