//! Recognises the caption files beside a video by their names.

use std::path::Path;
use video_mcp_core::captions::{Kind, Location, Track};
use video_mcp_core::language;

pub const MAX_SIDECARS: usize = 64;
const EXTENSIONS: [&str; 5] = ["srt", "vtt", "json3", "ass", "ssa"];
/// Parts of a name that are no language.
const MARKS: [&str; 5] = ["auto", "cc", "default", "forced", "sdh"];

/// `talk.srt`, `talk.en.vtt` and `Talk.mp4.pt-BR.sdh.SRT` belong to `talk.mp4`. `talk.part2.srt`
/// does not.
pub fn track_of(video: &Path, sidecar: &Path) -> Option<Track> {
    let lower = |part: Option<&std::ffi::OsStr>| Some(part?.to_str()?.to_lowercase());
    let name = sidecar.file_name()?.to_str()?;
    if !EXTENSIONS.contains(&lower(sidecar.extension())?.as_str()) || sidecar == video {
        return None;
    }
    let (video_stem, video_extension) = (lower(video.file_stem())?, lower(video.extension()));
    let parts: Vec<&str> = sidecar.file_stem()?.to_str()?.split('.').collect();
    let (stem, marks) = parts.split_at_checked(video_stem.split('.').count())?;
    if stem.join(".").to_lowercase() != video_stem {
        return None;
    }
    let mut track = Track {
        language: None,
        kind: Kind::Manual,
        translated: false,
        location: Location::Sidecar(name.to_owned()),
    };
    for mark in marks {
        let lower = mark.to_lowercase();
        if lower == "auto" || lower.ends_with("-orig") {
            track.kind = Kind::Auto;
        }
        if !MARKS.contains(&lower.as_str()) && Some(&lower) != video_extension.as_ref() {
            track.language = Some(
                language::is_tag(mark).then(|| language::tidy(mark.trim_end_matches("-orig")))?,
            );
        }
    }
    Some(track)
}
