//! One error type: a stable code for programs, and a message that says what to do next.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::io;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Part of the public contract: codes are added, never renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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

/// Only the code and the message reach a caller or the disk.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(skip)]
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
    #[serde(skip)]
    transient: bool,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            cause: None,
            transient: false,
        }
    }

    /// A fault of the server's, worded by its cause, which may be an error or text.
    pub fn internal(cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self::new(Code::Internal, cause.to_string()).caused_by(cause)
    }

    /// Keeps the error that this one explains, as its `source`.
    pub fn caused_by(mut self, cause: impl Into<Cause>) -> Self {
        self.cause = Some(cause.into().into());
        self
    }

    /// Marks a failure that may pass by itself, such as a network outage. Jobs wait these out.
    pub fn transient(mut self) -> Self {
        self.transient = true;
        self
    }

    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// The message, then what each cause adds to it. For the log.
    pub fn with_causes(&self) -> String {
        let mut text = self.message.clone();
        let first = std::error::Error::source(self);
        for cause in std::iter::successors(first, |cause| cause.source()) {
            let words = cause.to_string();
            if !text.contains(&words) {
                text += &format!(" Cause: {words}");
            }
        }
        text
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

/// Errors are equal if a caller could not tell them apart.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code && self.message == other.message
    }
}

/// Files are opened through `fs_err`, whose errors name the path.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                let advice = "The disk is full. Free some space, then try again.";
                Self::new(Code::DiskFull, advice).caused_by(cause)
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
        $crate::Error::new($crate::Code::$code, format!($($message)+))
    };
}

/// Returns early with an [`error!`].
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}
