//! A video's audio tracks, and which of them are heard.

use crate::{Result, fail, language, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AudioTrack {
    /// Counts from 1.
    #[serde(rename = "audio_track")]
    pub number: u32,
    pub codec: String,
    pub channels: u32,
    pub language: Option<String>,
    pub title: Option<String>,
    pub role: Role,
    /// A player starts with it.
    pub default: bool,
}

/// From the last choice to the first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Commentary,
    Description,
    Dub,
    Main,
    Original,
}

impl Role {
    /// What a track's title says of it.
    pub fn by_title(title: &str, has_language: bool) -> Self {
        let has = |words: &[&str]| text::has_word(title, words);
        // Those who record games give their own microphone this name.
        let is_microphone = !has_language && title.eq_ignore_ascii_case("commentary");
        if has(&["commentary", "commentaire", "comentario", "audiokommentar"]) && !is_microphone {
            Self::Commentary
        } else if has(&[
            "description",
            "descriptive",
            "described",
            "audiodescription",
            "audiodeskription",
            "hörfilm",
        ]) {
            Self::Description
        } else if has(&[
            "dub",
            "dubbed",
            "dubbing",
            "doblaje",
            "doublage",
            "dublado",
            "дубляж",
        ]) {
            Self::Dub
        } else if has(&["original", "originale", "originalton", "оригинал"]) {
            Self::Original
        } else {
            Self::Main
        }
    }
}

impl AudioTrack {
    fn is_in(&self, tag: &str) -> bool {
        self.language
            .as_deref()
            .is_some_and(|own| language::same(own, tag))
    }

    /// Such as `2 (de)`.
    pub fn label(&self) -> String {
        let role = format!("{:?}", self.role).to_lowercase();
        let role = (self.role != Role::Main).then_some(role);
        let facts: Vec<String> = self.language.clone().into_iter().chain(role).collect();
        match facts.is_empty() {
            true => self.number.to_string(),
            false => format!("{} ({})", self.number, facts.join(", ")),
        }
    }
}

/// The track that stands for the video's sound: in `language` if there is one, or else the original.
pub fn main_track<'a>(tracks: &'a [AudioTrack], language: Option<&str>) -> Option<&'a AudioTrack> {
    // Of equals `max_by_key` takes the last, and the first is wanted.
    tracks.iter().rev().max_by_key(|track| {
        let is_programme = track.role >= Role::Dub;
        let is_wanted = language.is_some_and(|tag| track.is_in(tag));
        (is_programme, is_wanted, track.role, track.default)
    })
}

/// The track with the `number` that was asked for. Without one, the main track and all that are
/// parts of the same recording, such as a microphone beside a screen's sound.
pub fn heard<'a>(
    tracks: &'a [AudioTrack],
    number: Option<u32>,
    language: Option<&str>,
) -> Result<Vec<&'a AudioTrack>> {
    let Some(main) = main_track(tracks, language) else {
        return Ok(Vec::new());
    };
    if let Some(number) = number {
        let Some(track) = tracks.iter().find(|track| track.number == number) else {
            let labels = labels(tracks);
            fail!(
                InvalidArgument,
                "There is no audio_track {number}. The video has {labels}."
            );
        };
        return Ok(vec![track]);
    }
    let peers: Vec<&AudioTrack> = tracks
        .iter()
        .filter(|track| track.role == main.role)
        .collect();
    let mut tags = peers.iter().filter_map(|track| track.language.as_deref());
    let first_tag = tags.next();
    // Recorders tag a track or not by chance, so a missing tag counts only among several languages.
    let is_one_recording =
        tags.all(|tag| Some(tag) == first_tag) && !language.is_some_and(|tag| main.is_in(tag));
    let is_part = |track: &&AudioTrack| is_one_recording || track.language == main.language;
    Ok(peers.into_iter().filter(is_part).collect())
}

/// Such as `1 (en), 2 (de, dub)`.
pub fn labels<'a>(tracks: impl IntoIterator<Item = &'a AudioTrack>) -> String {
    let labels: Vec<String> = tracks.into_iter().map(AudioTrack::label).collect();
    text::excerpt(&labels.join(", "), 400)
}
