//! YouTube and ffmpeg, as the [`World`] has them.

use crate::world::{Fault, WINDOW, World};
use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::captions::{Kind, Location, Track};
use video_mcp_core::frames::{Rank, Size};
use video_mcp_core::video::{Audio, Details, Picture, Video};
use video_mcp_core::{Millis, Result, TimeRange, VideoId, error, fail};
use video_mcp_media::local::LocalFile;
use video_mcp_media::probe::Probe;
use video_mcp_media::youtube::{Entry, Playlist};
use video_mcp_service::media::{ClipOrder, FrameOrder, Media, Samples, Sound, Still};
use video_mcp_service::{Frame, Frames, Source};
use video_mcp_speech::Window;

pub const CAPTION: &str = "captioned";
const SAMPLES_A_MILLISECOND: u64 = 16;
/// Frames are made this many times faster than the video plays.
const FRAME_SPEED: u64 = 20;
const SIZE: Size = Size {
    width: 640,
    height: 360,
};

pub struct FakeMedia(pub Arc<World>);

#[async_trait]
impl Media for FakeMedia {
    async fn video(&self, id: &VideoId) -> Result<Video> {
        self.0.reach_youtube().await?;
        let clip = self.0.clip(id);
        let track = Track {
            language: Some("en".to_owned()),
            kind: Kind::Manual,
            translated: false,
            location: Location::Youtube("en".to_owned()),
        };
        let details = Details {
            language: Some("en".to_owned()),
            tracks: Vec::from_iter(clip.has_captions.then_some(track)),
            picture: Some(Picture {
                codec: "h264".to_owned(),
                width: SIZE.width,
                height: SIZE.height,
                fps: None,
            }),
            audio: Some(Audio {
                codec: "opus".to_owned(),
                channels: 1,
            }),
            fetched_at: video_mcp_store::now_ms() / 1000,
            ..Details::default()
        };
        Ok(Video {
            video_id: id.clone(),
            title: id.to_string(),
            duration: clip.duration,
            details,
        })
    }

    fn forget(&self, _: &VideoId) {}

    async fn playlist(&self, url: &str, max_videos: usize) -> Result<Playlist> {
        self.0.reach_youtube().await?;
        let number: usize = url.rsplit_once("PL").unwrap().1.parse().unwrap();
        let clips = self.0.state().playlists[number].clone();
        let entries = clips.iter().map(|clip| Entry {
            id: clip.id(),
            title: clip.id().to_string(),
            unavailable: None,
        });
        Ok(Playlist {
            title: "A playlist".to_owned(),
            videos: entries.take(max_videos).collect(),
        })
    }

    async fn probe(&self, _: &Arc<LocalFile>) -> Result<Probe> {
        unreachable!("files are tested with the real ffprobe")
    }

    async fn captions(&self, _: &Source, _: &Track) -> Result<Vec<u8>> {
        let reached = self.0.reach_youtube().await;
        if reached.is_err() || self.0.state().captions_are_down {
            return Err(error!(CaptionsUnavailable, "No captions came.").transient());
        }
        Ok(format!("1\n00:00:00,000 --> 00:00:00,900\n{CAPTION}\n").into_bytes())
    }

    /// A window's first sample is the number of its clip.
    async fn sound(
        &self,
        source: &Source,
        _: &video_mcp_speech::Options,
        range: TimeRange,
        _: Millis,
    ) -> Result<Sound> {
        let world = self.0.clone();
        let clip = world.clip(source.id());
        let starts = (range.start().0..clip.duration.0).step_by(WINDOW.0 as usize);
        let windows = stream::iter(starts).then(move |start| {
            let world = world.clone();
            async move {
                world.reach_youtube().await?;
                let length = WINDOW.0.min(clip.duration.0 - start);
                let mut samples = vec![0.0; (length * SAMPLES_A_MILLISECOND) as usize];
                samples[0] = clip.number as f32;
                Ok(Window::of_speech(Millis(start), samples))
            }
        });
        Ok(Sound {
            windows: windows.boxed(),
            broke_off: Arc::default(),
        })
    }

    /// One frame for each window.
    async fn frames(&self, order: FrameOrder<'_>) -> Result<Frames> {
        let clip = self.0.clip(order.source.id());
        let mut made = Frames::default();
        for index in 0..clip.window_count() {
            self.0.reach_youtube().await?;
            tokio::time::sleep(Duration::from_millis(WINDOW.0 / FRAME_SPEED)).await;
            let mut state = self.0.state();
            if state.faults.get(&clip) == Some(&Fault::FailFrames)
                && index == clip.window_count() / 2
            {
                state.note_interruption();
                fail!(InvalidMedia, "The picture is damaged.");
            }
            let frame_id = format!("f_{:06}", index + 1);
            let file = Frame::file_of(&frame_id, made.encoding);
            order.folder.write(&file, frame_id.as_bytes())?;
            let time_ms = Millis(index * WINDOW.0);
            made.frames.push(Frame {
                bytes: frame_id.len(),
                frame_id,
                time_ms,
                reason: Rank::Grid,
                size: SIZE,
                file,
            });
            (order.progress)(index as f32 / clip.window_count() as f32);
        }
        Ok(made)
    }

    async fn samples(
        &self,
        _: &Source,
        _: &video_mcp_speech::Options,
        _: TimeRange,
        _: Millis,
    ) -> Result<Samples> {
        unreachable!("speakers are tested with the real models")
    }

    async fn clip(&self, _: ClipOrder<'_>) -> Result<()> {
        unreachable!("clips are tested with the real ffmpeg")
    }

    async fn stills(&self, _: &Source, _: &[Millis]) -> Result<BoxStream<'static, Result<Still>>> {
        unreachable!("stills are no job, and are tested with the real ffmpeg")
    }
}
