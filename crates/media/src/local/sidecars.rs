//! Recognises the caption files beside a video by their names.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use video_mcp_core::captions::{Kind, Location, Track, is_partial_by_name};
use video_mcp_core::{language, text};

pub const MAX_SIDECARS: usize = 64;
const EXTENSIONS: [&str; 9] = [
    "ass", "dfxp", "itt", "json3", "sbv", "srt", "ssa", "ttml", "vtt",
];
const FOLDERS: [&str; 3] = ["captions", "subs", "subtitles"];
/// Captions for the deaf also describe sounds. After a language, `hi` is not Hindi.
const FOR_THE_DEAF: [&str; 5] = ["cc", "hi", "sdh", "hearing", "impaired"];
/// Other parts of a name that are no language.
const MARKS: [&str; 21] = [
    "ai",
    "auto",
    "automatic",
    "caption",
    "captions",
    "complete",
    "cyrillic",
    "default",
    "dialogue",
    "full",
    "generated",
    "latin",
    "orig",
    "simplified",
    "sub",
    "subs",
    "subtitle",
    "subtitles",
    "synced",
    "traditional",
    "transcript",
];
/// Bazarr's codes, and those of Chinese releases.
const OWN_CODES: [(&str, &str); 13] = [
    ("pb", "pt-BR"),
    ("pob", "pt-BR"),
    ("ea", "es-419"),
    ("spl", "es-419"),
    ("zt", "zh-Hant"),
    ("zht", "zh-Hant"),
    ("cht", "zh-Hant"),
    ("tc", "zh-Hant"),
    ("big5", "zh-Hant"),
    ("zhs", "zh-Hans"),
    ("chs", "zh-Hans"),
    ("sc", "zh-Hans"),
    ("gb", "zh-Hans"),
];

/// The video's caption files, the better of two in one language first.
pub fn beside(video: &Path) -> Vec<PathBuf> {
    let list = |folder: &Path| -> Vec<PathBuf> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    };
    let neighbours = video.parent().map(list).unwrap_or_default();
    let is_caption_folder = |path: &&PathBuf| FOLDERS.contains(&lower(path.file_name()).as_str());
    let mut below: Vec<PathBuf> = neighbours
        .iter()
        .filter(is_caption_folder)
        .flat_map(|folder| list(folder))
        .collect();
    if let Some(own) = below.iter().find(|path| is_folder_of(video, path)) {
        below.extend(list(own));
    }
    let mut found: Vec<&PathBuf> = neighbours.iter().chain(&below).collect();
    found.retain(|sidecar| track_of(video, sidecar).is_some());
    let is_for_the_deaf = |path: &Path| text::has_word(&lower(path.file_name()), &FOR_THE_DEAF);
    found.sort_by_cached_key(|path| (is_for_the_deaf(path), *path));
    found.truncate(MAX_SIDECARS);
    let is_other_video = |path: &&PathBuf| path.file_stem() != video.file_stem() && is_media(path);
    let rivals: Vec<&PathBuf> = neighbours.iter().filter(is_other_video).collect();
    found.retain(|sidecar| {
        let own = Claim::of(video, sidecar).map_or(0, |claim| claim.strength);
        let is_stronger = |claim: Claim| claim.strength > own || own == 0;
        !rivals
            .iter()
            .filter_map(|rival| Claim::of(rival, sidecar))
            .any(is_stronger)
    });
    found.into_iter().cloned().collect()
}

fn lower(part: Option<&OsStr>) -> String {
    part.unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_media(path: &Path) -> bool {
    const USUAL: &str =
        "aac avi flac flv m2ts m4a m4v mka mkv mov mp3 mp4 mpg mts ogg opus ts wav webm wmv";
    let extension = lower(path.extension());
    USUAL.split(' ').any(|usual| usual == extension)
}

fn is_folder_of(video: &Path, folder: &Path) -> bool {
    lower(folder.file_name()) == lower(video.file_stem())
        && FOLDERS.contains(&lower(folder.parent().and_then(Path::file_name)).as_str())
}

/// That a caption file is named after a video.
struct Claim {
    /// How much of the video's name it has. Zero if other videos may well have that too.
    strength: usize,
    /// The rest of its name.
    marks: String,
}

impl Claim {
    fn of(video: &Path, sidecar: &Path) -> Option<Self> {
        let stem = sidecar.file_stem()?.to_str()?;
        let own = lower(video.file_stem());
        if sidecar
            .parent()
            .is_some_and(|folder| is_folder_of(video, folder))
            && !stem.to_lowercase().starts_with(&own)
        {
            let marks = format!(".{stem}");
            return Some(Self {
                strength: usize::MAX,
                marks,
            });
        }
        // Zoom adds a view and a size to `…_Recording`. Teams adds a time to the meeting's title.
        let zoom = own
            .rfind("_recording_")
            .map(|at| &own[..at + "_recording".len()]);
        let teams = own.strip_suffix("-meeting recording");
        let title = teams.and_then(|name| Some(name.rsplit_once('-')?.0));
        let whole = [Some(own.as_str()), zoom]
            .into_iter()
            .flatten()
            .map(|name| (name.to_owned(), name.len()));
        let transcript = teams.map(|name| (format!("{name}-meeting transcript"), name.len()));
        let mut names = whole
            .chain(transcript)
            .chain(title.map(|title| (title.to_owned(), 0)));
        names.find_map(|(name, strength)| {
            let mut ends = stem.char_indices().map(|(at, _)| at).chain([stem.len()]);
            let (start, marks) = stem.split_at(ends.nth(name.chars().count())?);
            let is_named =
                start.to_lowercase() == name && !marks.starts_with(char::is_alphanumeric);
            is_named.then(|| Self {
                strength,
                marks: marks.to_owned(),
            })
        })
    }
}

/// `talk.srt`, `talk_en.vtt` and `Talk.mp4.pt-BR.sdh.SRT` belong to `talk.mp4`. `talk.part2.srt`
/// does not, and `talk.en.forced.srt` lacks the speech.
pub fn track_of(video: &Path, sidecar: &Path) -> Option<Track> {
    if !EXTENSIONS.contains(&lower(sidecar.extension()).as_str()) || sidecar == video {
        return None;
    }
    let Claim { marks, strength } = Claim::of(video, sidecar)?;
    if is_partial_by_name(&marks) {
        return None;
    }
    let is_plain_mark = |mark: &str| MARKS.contains(&mark) || mark == lower(video.extension());
    let mut tag: Option<String> = None;
    let mut is_numbered = false;
    for field in marks.split(['.', ' ', '(', ')', '[', ']', ',']) {
        let (mut follows_language, mut is_subtag) = (tag.is_some(), false);
        for part in field.split(['-', '_']).filter(|part| !part.is_empty()) {
            let mark = part.to_lowercase();
            let own_code = OWN_CODES.iter().find(|(code, _)| *code == mark);
            if is_plain_mark(&mark)
                || (FOR_THE_DEAF.contains(&mark.as_str()) && (follows_language || mark != "hi"))
            {
                continue;
            } else if let Some(tag) = tag.as_mut().filter(|_| is_subtag && own_code.is_none()) {
                *tag = format!("{tag}-{part}");
            } else if mark.len() <= 2 && mark.bytes().all(|byte| byte.is_ascii_digit()) {
                is_numbered = true;
            } else if let Some((_, meaning)) = own_code {
                tag = Some((*meaning).to_owned());
            } else if language::is_known(part)
                || (marks.starts_with('.') && !follows_language && language::is_tag(part))
            {
                // A second language is the name of a country, or of the file's other half.
                tag = tag.or(Some(language::primary(part)));
                (follows_language, is_subtag) = (true, !follows_language);
            } else if !follows_language || !marks.starts_with('.') {
                return None;
            }
        }
    }
    // A number tells tracks in one language apart. By itself it is another part or episode.
    if is_numbered && (tag.is_none() || !(marks.starts_with('.') || strength == usize::MAX)) {
        return None;
    }
    let is_automatic = text::has_word(&marks, &["auto", "automatic", "orig"]);
    Some(Track {
        language: tag.map(|tag| language::with_script_from(&marks, tag)),
        kind: if is_automatic {
            Kind::Auto
        } else {
            Kind::Manual
        },
        translated: false,
        location: Location::Sidecar(sidecar.file_name()?.to_str()?.to_owned()),
    })
}
