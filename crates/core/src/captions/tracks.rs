//! A video's caption tracks, and which of them a request means.

use crate::language::{self, Script};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Manual,
    Auto,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// A key in yt-dlp's caption tables.
    Youtube(String),
    /// A stream index in the file.
    Embedded(u32),
    /// A file name beside the video.
    Sidecar(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Track {
    /// `None` if the file does not say.
    pub language: Option<String>,
    pub kind: Kind,
    /// Translated by machine from another track.
    pub translated: bool,
    pub location: Location,
}

impl Track {
    fn is_in(&self, tag: &str) -> bool {
        self.language
            .as_deref()
            .is_some_and(|own| language::same(own, tag))
    }

    /// The script that the words must be put into for a reader of `wanted`, unless they are in it.
    pub fn conversion_for(&self, wanted: &str) -> Option<Script> {
        let own = self.language.as_deref().and_then(Script::of);
        Script::of(wanted).filter(|&script| !own.is_some_and(|own| own.serves(script)))
    }

    /// Whether these are other words than the ones spoken.
    pub fn is_translation(&self, spoken: Option<&str>) -> bool {
        self.translated
            || (self.language.is_some() && spoken.is_some_and(|spoken| !self.is_in(spoken)))
    }
}

/// The best track in `wanted`, or without it in the `spoken` language: manual before automatic, and
/// a translation only on request. Of equals, the first wins.
pub fn choose<'a>(
    tracks: &'a [Track],
    wanted: Option<&str>,
    spoken: Option<&str>,
) -> Option<&'a Track> {
    let target = wanted.or(spoken);
    let fits = |track: &&Track| match wanted {
        Some(wanted) => {
            track.is_in(wanted)
                || (track.language.is_none() && spoken.is_some_and(|s| language::same(s, wanted)))
        }
        None => !track.is_translation(spoken),
    };
    tracks.iter().filter(fits).min_by_key(|track| {
        let own = track.language.as_deref();
        let exact = own
            .zip(target)
            .is_some_and(|(own, target)| own.eq_ignore_ascii_case(target));
        let embedded = matches!(track.location, Location::Embedded(_));
        // With nothing to go by, English is the best guess.
        let unlikely = target.is_none() && own.is_some() && !track.is_in("en");
        let other_script = target.is_some_and(|target| track.conversion_for(target).is_some());
        (
            track.translated,
            track.kind,
            other_script,
            embedded,
            !exact,
            unlikely,
        )
    })
}

/// Whether a track's title, or the marks in its file's name, say that it leaves out the dialogue.
pub fn is_partial_by_name(name: &str) -> bool {
    const PARTIAL: [&str; 16] = [
        "commentary",
        "erzwungen",
        "forcé",
        "forcés",
        "forced",
        "foreign",
        "forzado",
        "forzados",
        "forzati",
        "karaoke",
        "narrative",
        "partial",
        "sign",
        "signs",
        "songs",
        "форсированные",
    ];
    const WHOLE: [&str; 6] = ["complete", "dialog", "dialogue", "full", "non", "not"];
    let has = |wanted: &[&str]| crate::text::has_word(name, wanted);
    has(&PARTIAL) && (!has(&WHOLE) || has(&["foreign", "only"]))
}

/// The languages of the tracks of one kind, without machine translations. Unknown is `und`.
pub fn languages(tracks: &[Track], kind: Kind) -> Vec<String> {
    let mut tags: Vec<String> = tracks
        .iter()
        .filter(|track| track.kind == kind && !track.translated)
        .map(|track| track.language.clone().unwrap_or_else(|| "und".to_owned()))
        .collect();
    tags.sort();
    tags.dedup();
    tags
}
