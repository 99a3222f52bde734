//! [`Media`] by yt-dlp and ffmpeg.

use super::{ClipOrder, FrameOrder, Media, Samples, Sound, Still, frames, sound};
use crate::disk::Disk;
use crate::metrics::Metrics;
use crate::preparations::{Frames, RETAINED_SOURCE};
use crate::sources::{Source, gone};
use crate::{Limits, Settings};
use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hashlink::LruCache;
use parking_lot::Mutex;
use std::path::Path;
use std::sync::Arc;
use video_mcp_core::audio_tracks::AudioTrack;
use video_mcp_core::captions::{Location, Track};
use video_mcp_core::frames::{Micros, Sizing};
use video_mcp_core::video::Video;
use video_mcp_core::{Millis, Result, SourceKind, TimeRange, VideoId, audio_tracks};
use video_mcp_media::audio::AudioReader;
use video_mcp_media::clip::{self, Clip};
use video_mcp_media::local::{LocalFile, Stamp};
use video_mcp_media::probe::{Probe, probe};
use video_mcp_media::video::{CLIP_LINES, Stream};
use video_mcp_media::youtube::{self, Playlist, Want, Youtube};
use video_mcp_media::{Input, subtitles};
use video_mcp_speech::Options;
use video_mcp_store::Store;
use video_mcp_store::shelf::Shelf;

const PROBES_KEPT: usize = 256;

pub struct Programs {
    youtube: Arc<Youtube>,
    probes: Mutex<LruCache<Stamp, Probe>>,
    shelf: Arc<Shelf>,
    pub(super) disk: Arc<Disk>,
    metrics: Arc<Metrics>,
    limits: Limits,
}

/// Something that ffmpeg can read, and what it holds.
pub(super) struct Probed {
    pub input: Input,
    pub probe: Probe,
}

pub(super) struct PictureStream {
    pub stream: Stream,
    pub input: Input,
}

impl Programs {
    pub fn new(
        settings: &Settings,
        store: &Store,
        disk: &Arc<Disk>,
        metrics: &Arc<Metrics>,
    ) -> Result<Self> {
        let youtube = Youtube::new(youtube::Settings {
            command: settings.ytdlp.clone(),
            cookies: settings.cookies.clone(),
            proxy: settings.proxy.clone(),
            cache: settings.cache_dir.join("yt-dlp"),
            scratch: disk.scratch_root().to_owned(),
        })?;
        Ok(Self {
            youtube,
            probes: Mutex::new(LruCache::new(PROBES_KEPT)),
            shelf: store.shelf.clone(),
            disk: disk.clone(),
            metrics: metrics.clone(),
            limits: settings.limits,
        })
    }

    /// The source's file, or the wanted stream of YouTube's with `download` for its bytes.
    async fn open(&self, source: &Source, want: Want, download: &Path) -> Result<Probed> {
        match source.id().kind() {
            SourceKind::File => {
                let file = source.file()?;
                Ok(Probed {
                    probe: self.probe(file).await?,
                    input: Input::File(file.clone()),
                })
            }
            SourceKind::Youtube => {
                let max_bytes = self.limits.source_bytes;
                let input = self
                    .youtube
                    .open(source.id(), want, download, max_bytes)
                    .await?;
                Ok(Probed {
                    probe: probe(&input).await?,
                    input,
                })
            }
        }
    }

    /// The sound, and the tracks of it that are heard. A download goes into `downloads`.
    async fn sound_tracks(
        &self,
        source: &Source,
        track: Option<u32>,
        language: Option<&str>,
        downloads: &Path,
    ) -> Result<(Probed, Vec<AudioTrack>)> {
        let heard = |tracks: &[AudioTrack]| -> Result<Vec<AudioTrack>> {
            Ok(audio_tracks::heard(tracks, track, language)?
                .into_iter()
                .cloned()
                .collect())
        };
        let download = downloads.join("audio");
        match source.id().kind() {
            SourceKind::File => {
                let media = self.open(source, Want::Audio, &download).await?;
                heard(&media.probe.audio_tracks).map(|tracks| (media, tracks))
            }
            // There each track is a stream of its own.
            SourceKind::Youtube => {
                let extraction = self.youtube.extract(source.id()).await?;
                let chosen = heard(&extraction.video.details.audio_tracks)?;
                let want = chosen
                    .first()
                    .map_or(Want::Audio, |track| Want::AudioTrack(track.number));
                let media = self.open(source, want, &download).await?;
                let tracks = media.probe.audio_tracks.iter().take(1).cloned().collect();
                Ok((media, tracks))
            }
        }
    }

    async fn decode(
        &self,
        source: &Source,
        options: &Options,
        range: TimeRange,
        limit: Millis,
        metrics: Option<Arc<Metrics>>,
    ) -> Result<Samples> {
        let downloads = self.disk.scratch_folder()?;
        let language = options.language.as_deref();
        let (media, tracks) = self
            .sound_tracks(source, options.audio_track, language, downloads.path())
            .await?;
        let reader =
            AudioReader::open(&media.input, &media.probe, &Vec::from_iter(&tracks), range)?;
        let samples = sound::decode(reader, limit, metrics);
        Ok(Samples {
            blocks: holding(downloads, samples.blocks),
            ..samples
        })
    }

    /// The picture, on YouTube with at most this many lines. A retained download is used if there
    /// is one, and a new one goes into `downloads`.
    pub(super) async fn picture_stream(
        &self,
        source: &Source,
        lines: u32,
        downloads: &Path,
    ) -> Result<PictureStream> {
        let largest = source.video.details.picture.as_ref();
        let largest = largest.map_or(lines, |picture| picture.width.min(picture.height));
        let name = format!("picture-{}", lines.min(largest));
        let shelved = self.shelf.of_video(source.id()).into_iter();
        let mut retained = shelved.map(|(_, folder)| folder.join(RETAINED_SOURCE).join(&name));
        let download = retained
            .find(|file| file.exists())
            .unwrap_or(downloads.join(&name));
        let Probed { input, probe } = self.open(source, Want::Picture(lines), &download).await?;
        let stream = Stream::new(input.clone(), &probe, self.limits.pixels_a_side)?;
        Ok(PictureStream { stream, input })
    }

    /// Whether there is a stream of at least `small` lines, and half the one of `large` or fewer.
    pub(super) async fn has_smaller_stream(
        &self,
        id: &VideoId,
        small: u32,
        large: u32,
    ) -> Result<bool> {
        match id.kind() {
            SourceKind::File => Ok(false),
            SourceKind::Youtube => {
                let extraction = self.youtube.extract(id).await?;
                let lines = |most| {
                    extraction
                        .format(Want::Picture(most))
                        .map_or(0, |it| it.lines())
                };
                Ok(lines(small) >= small && lines(small) * 2 <= lines(large))
            }
        }
    }
}

#[async_trait]
impl Media for Programs {
    async fn video(&self, id: &VideoId) -> Result<Video> {
        Ok(self.youtube.extract(id).await?.video.clone())
    }

    fn forget(&self, id: &VideoId) {
        self.youtube.forget(id);
    }

    async fn playlist(&self, url: &str, max_videos: usize) -> Result<Playlist> {
        self.youtube.ytdlp.playlist(url, max_videos).await
    }

    async fn probe(&self, file: &Arc<LocalFile>) -> Result<Probe> {
        let stamp = file.stamp()?;
        if let Some(known) = self.probes.lock().get(&stamp) {
            return Ok(known.clone());
        }
        let probed = probe(&Input::File(file.clone())).await?;
        self.probes.lock().insert(stamp, probed.clone());
        Ok(probed)
    }

    async fn captions(&self, source: &Source, track: &Track) -> Result<Vec<u8>> {
        match track.location {
            Location::Youtube(_) => {
                let extraction = self.youtube.extract(source.id()).await?;
                self.youtube.ytdlp.captions(&extraction, track).await
            }
            Location::Embedded(index) => {
                let file = source.file()?;
                subtitles::embedded(file.clone(), &self.probe(file).await?, index).await
            }
            Location::Sidecar(_) => {
                subtitles::sidecar(source.sidecar(track).ok_or_else(gone)?.clone()).await
            }
        }
    }

    async fn sound(
        &self,
        source: &Source,
        options: &Options,
        range: TimeRange,
        limit: Millis,
    ) -> Result<Sound> {
        let metrics = Some(self.metrics.clone());
        let Samples {
            blocks,
            channels,
            start,
            broke_off,
        } = self.decode(source, options, range, limit, metrics).await?;
        let windows = video_mcp_speech::windows(blocks, channels, start).boxed();
        Ok(Sound { windows, broke_off })
    }

    async fn samples(
        &self,
        source: &Source,
        options: &Options,
        range: TimeRange,
        limit: Millis,
    ) -> Result<Samples> {
        self.decode(source, options, range, limit, None).await
    }

    async fn clip(&self, order: ClipOrder<'_>) -> Result<()> {
        let ClipOrder { source, range, .. } = order;
        let downloads = self.disk.scratch_folder()?;
        let picture = match order.has_picture {
            true => Some(
                self.picture_stream(source, CLIP_LINES, downloads.path())
                    .await?,
            ),
            false => None,
        };
        let sound = match source.video.details.audio {
            Some(_) => Some(
                self.sound_tracks(source, None, None, downloads.path())
                    .await?,
            ),
            None => None,
        };
        let clip = Clip {
            range,
            picture: picture
                .as_ref()
                .map(|picture| (&picture.stream, &picture.input)),
            sound: sound
                .as_ref()
                .map(|(Probed { input, probe }, tracks)| clip::Sound {
                    input,
                    probe,
                    tracks: tracks.iter().collect(),
                }),
        };
        clip.write(order.path, &|written| {
            (order.progress)(range.share(range.start() + written))
        })
        .await
    }

    async fn frames(&self, order: FrameOrder<'_>) -> Result<Frames> {
        frames::make(self, order).await
    }

    async fn stills(
        &self,
        source: &Source,
        times: &[Millis],
    ) -> Result<BoxStream<'static, Result<Still>>> {
        match source.id().kind() {
            SourceKind::Youtube => self.disk.ensure_space(0)?,
            SourceKind::File => {}
        }
        let downloads = self.disk.scratch_folder()?;
        let stream = self
            .picture_stream(source, u32::MAX, downloads.path())
            .await?
            .stream;
        let listing = stream
            .packets_around(times.iter().map(|&time| time.into()))
            .await?;
        let shown = |&asked: &Millis| Some((listing.packets.shown_at(asked.into())?, asked));
        let mut wanted: Vec<(Micros, Millis)> = times.iter().filter_map(shown).collect();
        wanted.dedup_by_key(|(frame, _)| *frame);
        let (frames, asked): (Vec<Micros>, Vec<Millis>) = wanted.into_iter().unzip();
        let pictures = stream.pictures(Arc::new(listing), &frames, Sizing::Original);
        let stills = pictures.map_ok(move |(time, picture)| Still {
            asked: asked[frames::place_of(time, &frames)],
            time: time.millis(),
            picture,
        });
        Ok(holding(downloads, stills))
    }
}

/// The same stream, which keeps the folder that it reads from.
fn holding<T>(
    folder: tempfile::TempDir,
    stream: impl futures::Stream<Item = T> + Send + 'static,
) -> BoxStream<'static, T> {
    let keep = move |_: &T| {
        let _ = &folder;
    };
    stream.inspect(keep).boxed()
}
