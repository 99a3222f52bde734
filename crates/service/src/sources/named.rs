//! The three ways in which a caller names a video.

use std::path::PathBuf;
use video_mcp_core::{Result, VideoId, fail, youtube_url};

const LONGEST_PATH: usize = 4096;

/// Declares an operation's arguments with the three ways to name a video first.
/// `#[serde(flatten)]` cannot do it, since it lets unknown fields through.
macro_rules! with_source {
    ($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        #[derive(Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub struct $name {
            /// YouTube link or id. Give exactly one of url, path and video_id.
            pub url: Option<String>,
            /// A video or audio file on the server.
            pub path: Option<String>,
            /// From an earlier result.
            pub video_id: Option<video_mcp_core::VideoId>,
            $($fields)*
        }

        impl $name {
            fn named(&self) -> video_mcp_core::Result<$crate::sources::Named> {
                $crate::sources::Named::one_of(&self.url, &self.path, &self.video_id)
            }
        }
    };
}
pub(crate) use with_source;

#[derive(Clone, Debug)]
pub enum Named {
    Youtube(VideoId),
    Path(PathBuf),
    Stored(VideoId),
}

impl Named {
    /// Fails unless exactly one is given, and is well formed.
    pub fn one_of(
        url: &Option<String>,
        path: &Option<String>,
        video_id: &Option<VideoId>,
    ) -> Result<Self> {
        match (url, path, video_id) {
            (Some(url), None, None) => youtube_url::video_id(url).map(Self::Youtube),
            (None, Some(path), None) if path.len() > LONGEST_PATH => {
                fail!(InvalidArgument, "path is too long to name a file.")
            }
            (None, Some(path), None) if path.contains("://") => fail!(
                InvalidArgument,
                "path takes a plain file name such as /media/talk.mp4. A YouTube link goes in url."
            ),
            (None, Some(path), None) => Ok(Self::Path(path.into())),
            (None, None, Some(id)) => Ok(Self::Stored(id.clone())),
            _ => fail!(
                InvalidArgument,
                "Give exactly one of url, path and video_id."
            ),
        }
    }
}
