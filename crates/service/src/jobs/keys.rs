//! The names of work and of transcripts. They are stored, so their recipes must never change.
//!
//! A job's work key is made once, from the request, and read from the journal ever after.

use super::record::{IngestionRecord, PlanRecord, WordsRecord};
use super::{Preparation, Spec, Transcription};
use crate::preparations::NAME_PREFIX;
use crate::sources::Source;
use serde::Serialize;
use video_mcp_core::transcript::{Meta, Speakers};
use video_mcp_core::{TimeRange, VideoId, audio_tracks, digest};
use video_mcp_speech::Options;

/// Begins the key of a transcription for the library, whose checkpoints outlive a failed job.
pub(super) const RESUMABLE_PREFIX: &str = "speech-";

impl Spec {
    /// Equal for requests that can share their work.
    pub(super) fn work_key(&self) -> String {
        match self {
            Self::Transcribe(spec) => {
                let kind = if spec.keep {
                    RESUMABLE_PREFIX
                } else {
                    "passing-"
                };
                transcription_key(kind, spec.source.id(), &spec.transcript_key())
            }
            Self::Prepare(spec) => spec.name(),
            Self::Clip(spec) => format!("clip-{}", digest(&spec.name)),
            Self::Playlist(spec) => format!("playlist-{}", digest_of(IngestionRecord::from(spec))),
        }
    }
}

impl Transcription {
    /// Stands for everything that changes the words.
    pub fn transcript_key(&self) -> String {
        let options = &self.options;
        let key = digest_of((
            options.model.as_str(),
            options.task,
            &options.language,
            options.range.start(),
            options.range.end(),
            &options.hotwords,
            options.word_timestamps,
        ));
        let key = with_tracks(key, &self.source, options);
        match options.speakers {
            Some(wanted) => speakers_key(&key, wanted, options.range),
            None => key,
        }
    }
}

impl Preparation {
    /// The work key of a new request, which is also the name of its folder.
    pub fn name(&self) -> String {
        let recipe = digest_of((
            self.source.id(),
            PlanRecord::from(&self.plan),
            WordsRecord::from(&self.words),
            self.segment_timestamps,
            self.extras,
            self.retain_source,
            &self.sidecars,
        ));
        let recipe = with_tracks(recipe, &self.source, &self.words.options);
        format!("{NAME_PREFIX}{recipe}")
    }
}

/// The key of a transcript that adds the speakers in `range` to the one of `words_key`.
pub fn speakers_key(words_key: &str, wanted: Speakers, range: TimeRange) -> String {
    digest_of((
        "speakers",
        words_key,
        wanted.count,
        range.start(),
        range.end(),
    ))
}

/// Adds the tracks that are heard to a digest, unless that is the main one alone.
fn with_tracks(recipe: String, source: &Source, options: &Options) -> String {
    let tracks = &source.video.details.audio_tracks;
    let heard = audio_tracks::heard(tracks, options.audio_track, options.language.as_deref());
    let numbers: Vec<u32> = match heard {
        Ok(heard) if !heard.is_empty() => heard.iter().map(|track| track.number).collect(),
        _ => options.audio_track.into_iter().collect(),
    };
    let main = audio_tracks::main_track(tracks, None).map_or(1, |track| track.number);
    match numbers.iter().all(|&number| number == main) {
        true => recipe,
        false => digest_of((recipe, numbers)),
    }
}

/// The key of the work that made a stored transcript.
pub(super) fn work_key_of(stored: &Meta) -> String {
    transcription_key(RESUMABLE_PREFIX, &stored.video_id, &stored.key)
}

fn transcription_key(prefix: &str, video_id: &VideoId, transcript_key: &str) -> String {
    format!("{prefix}{video_id}-{transcript_key}")
}

fn digest_of(recipe: impl Serialize) -> String {
    digest(serde_json::to_vec(&recipe).expect("a recipe holds no map"))
}
