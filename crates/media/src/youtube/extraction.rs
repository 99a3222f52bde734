//! yt-dlp's report on one video, and the choice of its streams and caption tracks.

use super::failure;
use crate::remote::Location;
use serde::Deserialize;
use serde_json::Value;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use video_mcp_core::audio_tracks::{AudioTrack, Role};
use video_mcp_core::captions::{self, Kind, Track};
use video_mcp_core::video::{Audio, Chapter, Details, Picture, Video};
use video_mcp_core::{Millis, Result, VideoId, error, fail, language, text};

const CAPTION_FORMATS: [&str; 3] = ["json3", "vtt", "srt"];
/// yt-dlp's `language_preference` for these.
const ORIGINAL_AUDIO: i64 = 10;
const DESCRIPTIVE_AUDIO: i64 = -10;

/// Holds signed addresses and maybe cookies, so it lives only in memory.
pub struct Extraction {
    pub video: Video,
    pub(super) formats: Vec<Format>,
    manual: Captions,
    automatic: Captions,
}

/// Which of a video's streams is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Want {
    /// The original.
    Audio,
    /// By its number among the video's audio tracks.
    AudioTrack(u32),
    /// The largest picture whose shorter side is at most this.
    Picture(u32),
}

type Captions = BTreeMap<String, Vec<Value>>;

#[derive(Deserialize)]
struct Report {
    title: Option<String>,
    uploader: Option<String>,
    channel: Option<String>,
    description: Option<String>,
    duration: Option<f64>,
    upload_date: Option<String>,
    view_count: Option<u64>,
    language: Option<String>,
    live_status: Option<String>,
    chapters: Option<Vec<RawChapter>>,
    formats: Option<Vec<Value>>,
    subtitles: Option<Captions>,
    automatic_captions: Option<Captions>,
}

#[derive(Deserialize)]
struct RawChapter {
    title: Option<String>,
    start_time: Option<f64>,
    end_time: Option<f64>,
}

#[derive(Clone, Deserialize)]
pub struct Format {
    pub format_id: String,
    pub(super) url: String,
    protocol: Option<String>,
    acodec: Option<String>,
    vcodec: Option<String>,
    width: Option<u32>,
    height: Option<u32>,
    fps: Option<f64>,
    tbr: Option<f64>,
    audio_channels: Option<u32>,
    filesize: Option<f64>,
    filesize_approx: Option<f64>,
    language: Option<String>,
    language_preference: Option<i64>,
    format_note: Option<String>,
    available_at: Option<f64>,
    http_headers: Option<BTreeMap<String, String>>,
    #[serde(skip)]
    pub(super) raw: Value,
}

impl Format {
    /// Whether it is one file that can be read by byte range, and not a list of fragments.
    pub fn is_seekable(&self) -> bool {
        matches!(self.protocol.as_deref(), Some("http" | "https"))
    }

    pub fn size(&self) -> Option<u64> {
        self.filesize
            .or(self.filesize_approx)
            .map(|size| size as u64)
    }

    /// The shorter side, so that an upright 1080×1920 counts as 1080p.
    pub fn lines(&self) -> u32 {
        self.height.unwrap_or(0).min(self.width.unwrap_or(u32::MAX))
    }

    fn has_audio(&self) -> bool {
        self.acodec.as_deref() != Some("none")
    }

    fn has_picture(&self) -> bool {
        self.vcodec.as_deref() != Some("none") && self.height.is_some()
    }

    fn audio_track(&self, number: u32) -> AudioTrack {
        let role = match (number, self.language_preference) {
            (_, Some(ORIGINAL_AUDIO..)) => Role::Original,
            (1, _) => Role::Main,
            (_, Some(..=DESCRIPTIVE_AUDIO)) => Role::Description,
            _ => Role::Dub,
        };
        AudioTrack {
            number,
            codec: self.acodec.clone().unwrap_or_default(),
            channels: self.audio_channels.unwrap_or(2),
            language: self.language.as_deref().map(|tag| text::excerpt(tag, 40)),
            title: None,
            role,
            default: number == 1,
        }
    }

    pub(super) fn location(&self) -> Location {
        let headers = self.http_headers.iter().flatten();
        let headers =
            headers.filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
        let available_at = UNIX_EPOCH
            + Duration::from_millis(Millis::from_seconds(self.available_at.unwrap_or(0.0)).0);
        Location {
            url: self.url.clone(),
            headers: headers.collect(),
            available_at,
        }
    }
}

impl Extraction {
    pub fn parse(id: &VideoId, json: &[u8]) -> Result<Self> {
        let report: Report = serde_json::from_slice(json).map_err(|cause| {
            error!(
                DownloadFailed,
                "yt-dlp's report could not be read (column {}): the operator should upgrade \
                 yt-dlp.",
                cause.column()
            )
        })?;
        match report.live_status.as_deref() {
            Some("is_live") => fail!(
                LiveStream,
                "This is a live stream: ask again after it has ended."
            ),
            Some("is_upcoming") => return Err(failure::not_started()),
            Some("post_live") => fail!(
                LiveStream,
                "This stream has just ended and YouTube is still processing it: ask again later."
            ),
            _ => {}
        }
        let usable = |raw: Value| {
            let format = Format::deserialize(&raw).ok()?;
            let damaged = format
                .format_note
                .as_deref()
                .is_some_and(|note| note.contains("DAMAGED"));
            (raw["has_drm"] != true && !damaged && !format.format_id.contains("-sr"))
                .then_some(Format { raw, ..format })
        };
        let formats: Vec<Format> = report
            .formats
            .into_iter()
            .flatten()
            .filter_map(usable)
            .collect();
        let (manual, automatic) = (
            report.subtitles.unwrap_or_default(),
            report.automatic_captions.unwrap_or_default(),
        );
        let tracks = tracks(&manual, &automatic);
        let (audio, picture) = (
            choose(&formats, Want::Audio),
            choose(&formats, Want::Picture(u32::MAX)),
        );
        let recognised = captions::languages(&tracks, Kind::Auto);
        let language = (audio.filter(|audio| audio.language_preference >= Some(ORIGINAL_AUDIO)))
            .and_then(|audio| audio.language.clone())
            .or_else(|| {
                recognised
                    .first()
                    .filter(|_| recognised.len() == 1)
                    .cloned()
            })
            .or(report.language);
        let line = |words: String| text::excerpt(&text::one_line(&words), 200);
        let time = |seconds: Option<f64>| Millis::from_seconds(seconds.unwrap_or(0.0));
        let chapter = |raw: RawChapter| Chapter {
            title: line(raw.title.unwrap_or_default()),
            start_time: time(raw.start_time),
            end_time: time(raw.end_time),
        };
        let details = Details {
            uploader: report.uploader.or(report.channel).map(line),
            upload_date: report.upload_date.map(line),
            view_count: report.view_count,
            description: text::excerpt(&report.description.unwrap_or_default(), 10_000),
            language,
            chapters: report.chapters.into_iter().flatten().map(chapter).collect(),
            tracks,
            picture: picture.map(|format| Picture {
                codec: format.vcodec.clone().unwrap_or_default(),
                width: format.width.unwrap_or(0),
                height: format.height.unwrap_or(0),
                fps: format.fps,
            }),
            audio: audio.map(|format| Audio {
                codec: format.acodec.clone().unwrap_or_default(),
                channels: format.audio_channels.unwrap_or(2),
            }),
            audio_tracks: (1..)
                .zip(audio_tracks(&formats))
                .map(|(number, format)| format.audio_track(number))
                .collect(),
            size_bytes: [audio, picture]
                .iter()
                .flatten()
                .map(|format| format.size())
                .reduce(|a, b| a?.checked_add(b?))
                .flatten(),
            path: None,
            sha256: None,
            fetched_at: SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs() as i64,
        };
        let title = line(report.title.unwrap_or_else(|| id.to_string()));
        let video = Video {
            video_id: id.clone(),
            title,
            duration: time(report.duration),
            details,
        };
        Ok(Self {
            video,
            formats,
            manual,
            automatic,
        })
    }

    pub fn format(&self, want: Want) -> Option<&Format> {
        choose(&self.formats, want)
    }

    /// yt-dlp's entries for the track, one for each format that we read, best first.
    pub(super) fn caption_entries(&self, track: &Track) -> Vec<&Value> {
        let captions::Location::Youtube(key) = &track.location else {
            return Vec::new();
        };
        let table = if track.kind == Kind::Manual {
            &self.manual
        } else {
            &self.automatic
        };
        let spoken = self.video.details.language.as_deref().unwrap_or_default();
        let from_spoken = |entry: &Value| {
            query(entry, "lang").is_some_and(|source| language::same(&source, spoken))
        };
        let best = |format: &&str| {
            let entries = table
                .get(key)?
                .iter()
                .filter(|entry| entry["ext"] == *format);
            entries
                .filter(|entry| is_translated(entry) == track.translated)
                .min_by_key(|entry| !from_spoken(entry))
        };
        CAPTION_FORMATS.iter().filter_map(best).collect()
    }
}

fn bitrate(format: &Format) -> i64 {
    format.tbr.unwrap_or(0.0) as i64
}

/// The best format in each language, the original first.
fn audio_tracks(formats: &[Format]) -> Vec<&Format> {
    let mut sounds: Vec<&Format> = formats
        .iter()
        .rev()
        .filter(|format| format.has_audio())
        .collect();
    // yt-dlp's own order puts a dub of higher quality above the original.
    sounds.sort_by_key(|format| {
        let plain = !format.format_id.contains("drc");
        let clear = bitrate(format) >= 40;
        Reverse((
            format.language_preference.unwrap_or(-1),
            format.is_seekable(),
            !format.has_picture(),
            plain,
            clear,
            -bitrate(format),
        ))
    });
    let mut languages = HashSet::new();
    // A format without a language is the original once more.
    sounds.retain(|format| {
        (languages.is_empty() || format.language.is_some()) && languages.insert(&format.language)
    });
    if let Some(dubs) = sounds.get_mut(1..) {
        dubs.sort_by_key(|format| &format.language);
    }
    sounds
}

fn choose(formats: &[Format], want: Want) -> Option<&Format> {
    match want {
        Want::Audio => audio_tracks(formats).first().copied(),
        Want::AudioTrack(number) => audio_tracks(formats)
            .get(number.checked_sub(1)? as usize)
            .copied(),
        Want::Picture(most) => formats
            .iter()
            .filter(|format| format.has_picture())
            .max_by_key(|format| {
                let lines = i64::from(format.lines());
                let nearness = if format.lines() <= most {
                    lines
                } else {
                    -lines
                };
                // H.264 is the cheapest to decode in software, and AV1 the dearest.
                let codec = format.vcodec.as_deref().unwrap_or_default();
                let cheapness = ["vp", "avc"]
                    .iter()
                    .position(|family| codec.starts_with(family));
                let fps = format.fps.unwrap_or(0.0) as i64;
                (
                    format.is_seekable(),
                    nearness,
                    cheapness,
                    !format.has_audio(),
                    -fps,
                    -bitrate(format),
                )
            }),
    }
}

fn tracks(manual: &Captions, automatic: &Captions) -> Vec<Track> {
    let mut tracks = Vec::new();
    for (kind, table) in [(Kind::Manual, manual), (Kind::Auto, automatic)] {
        for (key, entries) in table {
            // `live_chat` has no entry in a caption format.
            let readable = entries
                .iter()
                .filter(|entry| CAPTION_FORMATS.iter().any(|format| entry["ext"] == *format));
            let Some(entry) = readable.min_by_key(|entry| is_translated(entry)) else {
                continue;
            };
            if table.contains_key(&format!("{key}-orig")) {
                continue;
            }
            // A key can carry a track's name after the language.
            let tag = query(entry, "tlang").or_else(|| query(entry, "lang"));
            let tag = tag.unwrap_or_else(|| key.trim_end_matches("-orig").to_owned());
            let location = captions::Location::Youtube(key.clone());
            let language = Some(text::excerpt(&tag, 40));
            tracks.push(Track {
                language,
                kind,
                translated: is_translated(entry),
                location,
            });
        }
    }
    tracks
}

fn is_translated(entry: &Value) -> bool {
    query(entry, "tlang").is_some()
}

fn query(entry: &Value, name: &str) -> Option<String> {
    let url = url::Url::parse(entry["url"].as_str()?).ok()?;
    url.query_pairs()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}
