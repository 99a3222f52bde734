//! Which of a video's transcripts were made from which.

use super::{Meta, Speakers};
use crate::TranscriptId;

/// All the transcripts of one video.
#[derive(Clone, Copy)]
pub struct Lineage<'a>(pub &'a [Meta]);

impl<'a> Lineage<'a> {
    /// Whether `meta` is the transcript `ancestor`, or was made from it in any number of steps.
    fn descends_from(self, meta: &Meta, ancestor: &TranscriptId) -> bool {
        let parent = |id: &&TranscriptId| {
            self.0
                .iter()
                .find(|one| one.transcript_id == **id)?
                .made_from
                .as_ref()
        };
        // The bound is for records that were edited into a circle.
        let mut ancestors =
            std::iter::successors(meta.made_from.as_ref(), parent).take(self.0.len() + 1);
        meta.transcript_id == *ancestor || ancestors.any(|id| id == ancestor)
    }

    /// Whether both go back to one transcript.
    pub fn are_related(self, meta: &Meta, other: &TranscriptId) -> bool {
        let other = self.0.iter().find(|one| one.transcript_id == *other);
        let is_shared = |id: &TranscriptId| {
            other.is_some_and(|other| self.descends_from(other, id)) && self.descends_from(meta, id)
        };
        self.0.iter().any(|one| is_shared(&one.transcript_id))
    }

    /// Whether another has all of its words, corrected or with their speakers.
    pub fn is_superseded(self, meta: &Meta) -> bool {
        self.0
            .iter()
            .any(|other| other.made_from.as_ref() == Some(&meta.transcript_id))
    }

    /// The newest correction of a transcript, or else that transcript.
    pub fn corrected(self, meta: &'a Meta) -> &'a Meta {
        self.newest_from(meta, |one| one.edited).unwrap_or(meta)
    }

    /// The newest form of a transcript that has the speakers which are wanted.
    pub fn with_speakers(self, meta: &Meta, wanted: Speakers) -> Option<&'a Meta> {
        self.newest_from(meta, |one| one.speakers == Some(wanted))
    }

    fn newest_from(self, ancestor: &Meta, accept: impl Fn(&Meta) -> bool) -> Option<&'a Meta> {
        let heirs = self
            .0
            .iter()
            .filter(|one| accept(one) && self.descends_from(one, &ancestor.transcript_id));
        heirs.max_by_key(|one| one.created_at_ms)
    }
}
