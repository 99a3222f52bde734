//! The names of work and of transcripts. They are stored, so their recipes must never change.
//!
//! A job's work key is made once, from the request, and read from the journal ever after.

use super::record::{IngestionRecord, PlanRecord, WordsRecord};
use super::{Preparation, Spec, Transcription};
use crate::preparations::NAME_PREFIX;
use serde::Serialize;
use video_mcp_core::transcript::Meta;
use video_mcp_core::{VideoId, digest};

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
            Self::Playlist(spec) => format!("playlist-{}", digest_of(IngestionRecord::from(spec))),
        }
    }
}

impl Transcription {
    /// Stands for everything that changes the words.
    pub fn transcript_key(&self) -> String {
        let options = &self.options;
        digest_of((
            options.model.as_str(),
            options.task,
            &options.language,
            options.range.start(),
            options.range.end(),
            &options.hotwords,
            options.word_timestamps,
        ))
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
        format!("{NAME_PREFIX}{recipe}")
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
