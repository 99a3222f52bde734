//! Identifiers. Each is checked once, so it is safe as a file name and as an argument.

use crate::{Error, Result, fail, text::excerpt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

macro_rules! id {
    ($name:ident, $valid:expr, $field:literal, $shape:literal) => {
        #[derive(
            Clone,
            Debug,
            PartialEq,
            Eq,
            Hash,
            PartialOrd,
            Ord,
            Serialize,
            Deserialize,
            schemars::JsonSchema,
        )]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                if !$valid(text) {
                    let text = excerpt(text, 60);
                    fail!(
                        InvalidArgument,
                        "{text:?} is not a {}, which is {}.",
                        $field,
                        $shape
                    );
                }
                Ok(Self(text.to_owned()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

id!(
    VideoId,
    is_video_id,
    "video_id",
    "YouTube's 11 characters, or local- and 16 hex digits"
);
id!(JobId, |text| is_hex(text, 32), "job_id", "32 hex digits");
id!(
    TranscriptId,
    |text| is_hex(text, TRANSCRIPT_ID_LENGTH),
    "transcript_id",
    "12 hex digits"
);

const LOCAL_PREFIX: &str = "local-";
const YOUTUBE_ID_LENGTH: usize = 11;
const TRANSCRIPT_ID_LENGTH: usize = 12;

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub(crate) fn is_url_safe(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

fn is_video_id(text: &str) -> bool {
    (text.len() == YOUTUBE_ID_LENGTH && is_url_safe(text))
        || text
            .strip_prefix(LOCAL_PREFIX)
            .is_some_and(|hash| is_hex(hash, 16))
}

/// Where a video comes from. Match on it without a wildcard, so that a new kind is not missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    Youtube,
    /// A local file or an upload.
    File,
}

impl VideoId {
    /// The id of a local file, from the bytes that identify it.
    pub fn local(fingerprint: &[u8]) -> Self {
        Self(format!("{LOCAL_PREFIX}{}", &digest(fingerprint)[..16]))
    }

    pub fn kind(&self) -> SourceKind {
        if self.0.len() == YOUTUBE_ID_LENGTH {
            SourceKind::Youtube
        } else {
            SourceKind::File
        }
    }
}

impl JobId {
    pub fn random() -> Self {
        Self(random_hex())
    }
}

impl TranscriptId {
    pub fn random() -> Self {
        Self(random_hex()[..TRANSCRIPT_ID_LENGTH].to_owned())
    }

    /// The id that a [`digest`] stands for, the same each time.
    pub fn from_digest(digest: &str) -> Result<Self> {
        digest.get(..TRANSCRIPT_ID_LENGTH).unwrap_or(digest).parse()
    }
}

/// 32 hex digits from the system's secure generator.
pub fn random_hex() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// 32 hex digits that stand for `bytes`.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
