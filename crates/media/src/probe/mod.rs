//! What ffprobe says of a file, reduced to what the pipelines need.

mod length;

use crate::Input;
use crate::picture::HdrCurve;
use crate::process::{Program, Tool};
use serde::Deserialize;
use std::collections::HashMap;
use video_mcp_core::audio_tracks::{AudioTrack, Role};
use video_mcp_core::captions::{Kind, Location, Track, is_partial_by_name};
use video_mcp_core::frames::Size;
use video_mcp_core::video::{Chapter, Picture};
use video_mcp_core::{Millis, Result, error, fail, language, text};

const TEXT_SUBTITLES: [&str; 7] = ["ass", "mov_text", "srt", "ssa", "subrip", "text", "webvtt"];
const SEEKABLE: [&str; 4] = ["flac", "matroska", "mov", "ogg"];

#[derive(Clone, Debug)]
pub struct Probe {
    pub title: Option<String>,
    pub duration: Millis,
    pub chapters: Vec<Chapter>,
    pub tracks: Vec<Track>,
    pub video: Option<VideoStream>,
    pub audio_tracks: Vec<AudioTrack>,
    /// False if the writer never finished the header, as in a browser's recording.
    pub states_length: bool,
    /// The index of each audio track.
    pub(crate) audio_streams: Vec<u32>,
    /// By index.
    pub(crate) caption_codecs: HashMap<u32, String>,
    /// Several files were joined, each with its own timestamps.
    pub(crate) clock_restarts: bool,
    pub(crate) container: String,
    /// The container's timestamp, in seconds, that a player shows as zero.
    pub(crate) origin: f64,
    /// Whether ffmpeg can go straight to an exact time, without reading or guessing its way there.
    pub(crate) is_seekable: bool,
}

#[derive(Clone, Debug)]
pub struct VideoStream {
    pub picture: Picture,
    pub(crate) index: u32,
    /// At the start, before the pixels are made square and the picture is turned.
    pub(crate) stored: Size,
    /// Seconds per unit of the stream's timestamps.
    pub(crate) tick: f64,
    /// Clockwise, as a player turns it.
    pub(crate) quarter_turns: u8,
    pub(crate) hdr: Option<HdrCurve>,
    pub(crate) interlaced: bool,
}

pub async fn probe(input: &Input) -> Result<Probe> {
    let mut tool = Tool::new(Program::Ffprobe);
    tool.flags(
        "-v warning -of json -show_format -show_streams -show_chapters -max_pixels 268435456",
    );
    let (json, exit) = input.open_in(&mut tool).output(8 << 20).await?;
    input.judge(&exit)?;
    let mut probe = parse(&json)?;
    length::verify(input, &mut probe, &exit.log).await?;
    Ok(probe)
}

pub fn parse(json: &[u8]) -> Result<Probe> {
    let report: Report = serde_json::from_slice(json).map_err(|cause| {
        error!(
            InvalidMedia,
            "ffprobe's report on the file could not be read: {cause}."
        )
        .caused_by(cause)
    })?;
    let origin = number(&report.format.start_time);
    let container = report
        .format
        .format_name
        .split(',')
        .next()
        .unwrap_or_default()
        .to_owned();
    // Of equals `max_by_key` takes the last, and the first is wanted.
    let of_type = |kind: &'static str| {
        report
            .streams
            .iter()
            .rev()
            .filter(move |stream| stream.codec_type == kind)
    };
    let video = of_type("video")
        .filter(|stream| {
            !stream.is("attached_pic")
                && !stream.is("timed_thumbnails")
                && stream.width > 0
                && stream.height > 0
        })
        .max_by_key(|stream| {
            (
                !matches!(&*stream.codec_name, "mjpeg" | "png"),
                stream.is("default"),
                stream.width,
            )
        })
        .map(Stream::video);
    let audio: Vec<&Stream> = of_type("audio").rev().collect();
    if video.is_none() && audio.is_empty() {
        fail!(
            InvalidMedia,
            "The file holds no video or audio. Give the path of a media file."
        );
    }
    let mut subtitles: Vec<&Stream> = report
        .streams
        .iter()
        .filter(|stream| TEXT_SUBTITLES.contains(&&*stream.codec_name))
        .collect();
    subtitles.retain(|stream| !stream.leaves_out_dialogue());
    subtitles.sort_by_key(|stream| !stream.is("default"));
    let track = |stream: &&Stream| Track {
        language: stream.language(),
        kind: Kind::Manual,
        translated: false,
        location: Location::Embedded(stream.index),
    };
    let chapter = |chapter: &RawChapter| Chapter {
        title: tag(&chapter.tags, "title").unwrap_or_default(),
        start_time: Millis::from_seconds(number(&chapter.start_time) - origin),
        end_time: Millis::from_seconds(number(&chapter.end_time) - origin),
    };
    // Matroska counts its duration from timestamp zero, not from its first packet.
    let before_start = if container == "matroska" {
        origin.max(0.0)
    } else {
        0.0
    };
    Ok(Probe {
        title: tag(&report.format.tags, "title"),
        duration: Millis::from_seconds(number(&report.format.duration) - before_start),
        chapters: report.chapters.iter().map(chapter).collect(),
        tracks: subtitles.iter().map(track).collect(),
        video,
        audio_tracks: (1..)
            .zip(&audio)
            .map(|(number, stream)| stream.audio_track(number))
            .collect(),
        states_length: true,
        audio_streams: audio.iter().map(|stream| stream.index).collect(),
        caption_codecs: subtitles
            .iter()
            .map(|stream| (stream.index, stream.codec_name.clone()))
            .collect(),
        clock_restarts: false,
        is_seekable: SEEKABLE.contains(&container.as_str()),
        container,
        origin,
    })
}

type Tags = HashMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    format: Format,
    streams: Vec<Stream>,
    chapters: Vec<RawChapter>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Format {
    format_name: String,
    start_time: String,
    duration: String,
    tags: Tags,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawChapter {
    start_time: String,
    end_time: String,
    tags: Tags,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stream {
    index: u32,
    codec_type: String,
    codec_name: String,
    width: u32,
    height: u32,
    channels: u32,
    sample_aspect_ratio: String,
    avg_frame_rate: String,
    time_base: String,
    color_transfer: String,
    field_order: String,
    disposition: HashMap<String, u8>,
    side_data_list: Vec<SideData>,
    tags: Tags,
}

#[derive(Deserialize)]
struct SideData {
    rotation: Option<f64>,
}

impl Stream {
    fn is(&self, disposition: &str) -> bool {
        self.disposition.get(disposition) == Some(&1)
    }

    fn language(&self) -> Option<String> {
        let known = |tag: &String| {
            language::is_tag(tag) && !["und", "mul", "mis", "zxx"].contains(&tag.as_str())
        };
        tag(&self.tags, "language").filter(known).map(|tag| {
            language::with_script_from(&self.title().unwrap_or_default(), language::tidy(&tag))
        })
    }

    /// MP4 keeps it as the handler's name, where most writers put their own.
    fn title(&self) -> Option<String> {
        let is_own = |name: &String| {
            !["andle", "Core Media", "ISO Media", "Apple"]
                .iter()
                .any(|usual| name.contains(usual))
        };
        let title = tag(&self.tags, "title").or_else(|| tag(&self.tags, "name"));
        title.or_else(|| tag(&self.tags, "handler_name").filter(is_own))
    }

    /// A forced track, for one, holds only the lines in a foreign language.
    fn leaves_out_dialogue(&self) -> bool {
        ["forced", "comment", "descriptions", "metadata"]
            .iter()
            .any(|mark| self.is(mark))
            || self.title().is_some_and(|title| is_partial_by_name(&title))
    }

    fn audio_track(&self, number: u32) -> AudioTrack {
        let marks = [
            ("comment", Role::Commentary),
            ("visual_impaired", Role::Description),
            ("descriptions", Role::Description),
            ("original", Role::Original),
            ("dub", Role::Dub),
        ];
        let marked = marks
            .into_iter()
            .find(|(mark, _)| self.is(mark))
            .map(|(_, role)| role);
        let (language, title) = (self.language(), self.title());
        AudioTrack {
            number,
            codec: self.codec_name.clone(),
            channels: self.channels,
            role: marked.unwrap_or_else(|| {
                Role::by_title(title.as_deref().unwrap_or_default(), language.is_some())
            }),
            default: self.is("default"),
            language,
            title,
        }
    }

    fn video(&self) -> VideoStream {
        let counterclockwise = self
            .side_data_list
            .iter()
            .find_map(|data| data.rotation)
            .unwrap_or(0.0);
        let quarter_turns = ((-counterclockwise / 90.0).round() as i64).rem_euclid(4) as u8;
        let stretched = (f64::from(self.width) * ratio(&self.sample_aspect_ratio).unwrap_or(1.0))
            .round()
            .max(1.0) as u32;
        let (width, height) = if quarter_turns % 2 == 1 {
            (self.height, stretched)
        } else {
            (stretched, self.height)
        };
        let fps = ratio(&self.avg_frame_rate).map(|fps| (fps * 1000.0).round() / 1000.0);
        VideoStream {
            picture: Picture {
                codec: self.codec_name.clone(),
                width,
                height,
                fps,
            },
            index: self.index,
            stored: Size {
                width: self.width,
                height: self.height,
            },
            tick: ratio(&self.time_base).unwrap_or(0.001),
            quarter_turns,
            hdr: match &*self.color_transfer {
                "smpte2084" => Some(HdrCurve::Pq),
                "arib-std-b67" => Some(HdrCurve::Hlg),
                _ => None,
            },
            interlaced: matches!(&*self.field_order, "tt" | "bb" | "tb" | "bt"),
        }
    }
}

fn tag(tags: &Tags, name: &str) -> Option<String> {
    let (_, value) = tags
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(text::excerpt(&text::one_line(value), 200)).filter(|value| !value.is_empty())
}

fn number(text: &str) -> f64 {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .unwrap_or(0.0)
}

fn ratio(text: &str) -> Option<f64> {
    let (top, bottom) = text.split_once([':', '/'])?;
    Some(number(top) / number(bottom)).filter(|ratio| ratio.is_finite() && *ratio > 0.0)
}
