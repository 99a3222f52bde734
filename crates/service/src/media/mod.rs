//! The seam between the service and the programs that it runs.

mod choose;
mod frames;
mod programs;
mod sound;

pub(crate) use programs::Programs;

use crate::preparations::{Frames, StagedFolder};
use crate::sources::Source;
use async_trait::async_trait;
use futures::stream::BoxStream;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use video_mcp_core::captions::Track;
use video_mcp_core::frames::Plan;
use video_mcp_core::video::Video;
use video_mcp_core::{Millis, Result, TimeRange, VideoId};
use video_mcp_media::local::LocalFile;
use video_mcp_media::picture::Picture;
use video_mcp_media::probe::Probe;
use video_mcp_media::youtube::Playlist;
use video_mcp_speech::{Options, Window};

/// Hears how far a step has come, from 0 to 1.
pub type ReportProgress<'a> = &'a (dyn Fn(f32) + Sync);

/// All that the service asks of yt-dlp and ffmpeg. Dropping a call or a stream stops its children.
/// A failure that may pass by itself is marked as transient.
#[async_trait]
pub trait Media: Send + Sync {
    /// What YouTube says of a video. A recent answer is used again.
    async fn video(&self, id: &VideoId) -> Result<Video>;

    /// Drops that recent answer.
    fn forget(&self, id: &VideoId);

    async fn playlist(&self, url: &str, max_videos: usize) -> Result<Playlist>;

    /// What ffprobe says of a file. It runs again only if the file has been touched.
    async fn probe(&self, file: &Arc<LocalFile>) -> Result<Probe>;

    /// A caption track, in a format that the parser reads.
    async fn captions(&self, source: &Source, track: &Track) -> Result<Vec<u8>>;

    /// The speech in `range`, on the tracks that `options` choose. Sound later than `limit` fails as
    /// too long, whatever the header says.
    async fn sound(
        &self,
        source: &Source,
        options: &Options,
        range: TimeRange,
        limit: Millis,
    ) -> Result<Sound>;

    /// The same sound as it is, with its pauses.
    async fn samples(
        &self,
        source: &Source,
        options: &Options,
        range: TimeRange,
        limit: Millis,
    ) -> Result<Samples>;

    /// Writes an MP4 of a range.
    async fn clip(&self, order: ClipOrder<'_>) -> Result<()>;

    /// Chooses frames by the plan, and writes their images into the folder.
    async fn frames(&self, order: FrameOrder<'_>) -> Result<Frames>;

    /// What a player shows at each of the sorted `times`, at full size. Times that show the same
    /// frame give it once.
    async fn stills(
        &self,
        source: &Source,
        times: &[Millis],
    ) -> Result<BoxStream<'static, Result<Still>>>;
}

pub struct Sound {
    pub windows: BoxStream<'static, Result<Window>>,
    /// By the end of `windows`, this holds where the media broke off, if it did.
    pub broke_off: Arc<OnceLock<Millis>>,
}

pub struct Samples {
    /// Interleaved, at 16 kHz.
    pub blocks: BoxStream<'static, Result<Vec<f32>>>,
    pub channels: usize,
    pub start: Millis,
    /// By the end of `blocks`, this holds where the media broke off, if it did.
    pub broke_off: Arc<OnceLock<Millis>>,
}

pub struct ClipOrder<'a> {
    pub source: &'a Source,
    pub range: TimeRange,
    pub has_picture: bool,
    pub path: &'a Path,
    pub progress: ReportProgress<'a>,
}

pub struct FrameOrder<'a> {
    pub source: &'a Source,
    pub plan: &'a Plan,
    /// Keep the fetched stream in the folder, for later calls.
    pub retain_source: bool,
    pub folder: &'a StagedFolder,
    pub progress: ReportProgress<'a>,
}

pub struct Still {
    pub asked: Millis,
    /// When this frame appears.
    pub time: Millis,
    pub picture: Picture,
}
