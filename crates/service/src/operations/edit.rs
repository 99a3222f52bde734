//! `edit_transcript`

use super::read::Available;
use crate::jobs::{Jobs, Spec};
use crate::preparations::Preparations;
use crate::sources::Sources;
use crate::tasks::blocking;
use crate::transcripts::Transcripts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use video_mcp_core::transcript::edit::{Edit, Edited};
use video_mcp_core::transcript::{Lineage, Meta, Origin, Transcript};
use video_mcp_core::{Result, TranscriptId, VideoId, captions, digest, fail};
use video_mcp_store::now_ms;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditArgs {
    pub video_id: VideoId,
    /// Default: the one that read_transcript gives.
    pub transcript_id: Option<TranscriptId>,
    /// Whole words or phrases. A from in lower case matches any case.
    pub replace: Option<Vec<Replace>>,
    /// From old name to new. Give two the same name to merge them.
    pub speakers: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replace {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EditReply {
    pub video_id: VideoId,
    pub transcript_id: TranscriptId,
    /// The transcript that was corrected, which stays as it was.
    pub original_id: TranscriptId,
    pub replacements: usize,
}

pub async fn edit_transcript(
    jobs: &Jobs,
    preparations: &Preparations,
    sources: &Sources,
    transcripts: &Transcripts,
    args: EditArgs,
) -> Result<EditReply> {
    let edit = Edit::new(
        args.replace
            .iter()
            .flatten()
            .map(|one| (one.from.as_str(), one.to.as_str())),
        args.speakers
            .iter()
            .flatten()
            .map(|(old, new)| (old.as_str(), new.as_str())),
    )?;
    let _turn = transcripts.edits.lock().await;
    let available = Available::look_up(jobs, transcripts, &args.video_id).await?;
    let original = available.choose(args.transcript_id.as_ref())?;
    if original.unstored.is_some() {
        fail!(
            NotReady,
            "That transcript is still being made. Wait for its job with get_job_status."
        );
    }
    let words = transcripts.words(&original).await?;
    let is_captions = original.meta.source != Origin::Whisper;
    let Edited {
        transcript,
        replacements,
    } = blocking(move || {
        let mut words = Transcript::clone(&words);
        // Earlier releases left the names in the text.
        if is_captions && !words.has_speakers() {
            words.segments = captions::with_written_speakers(&words.segments);
        }
        edit.apply(words)
    })
    .await?;

    let (transcript, transcript_id) = (Arc::new(transcript), TranscriptId::random());
    let original_id = original.meta.transcript_id.clone();
    let newest = available.stored.iter().map(|meta| meta.created_at_ms).max();
    let meta = Meta {
        transcript_id: transcript_id.clone(),
        // A key of its own, so that nothing ever replaces a person's work.
        key: digest(transcript_id.as_str()),
        created_at_ms: now_ms().max(newest.unwrap_or(0) + 1),
        made_from: Some(original_id.clone()),
        edited: true,
        ..original.meta
    };
    let video = Arc::new(sources.video(&args.video_id).await?);
    transcripts
        .put(video, meta.clone(), transcript.clone())
        .await?;
    correct_timelines(
        jobs,
        preparations,
        Lineage(&available.stored),
        &meta,
        &transcript,
    )
    .await?;
    Ok(EditReply {
        video_id: args.video_id,
        transcript_id,
        original_id,
        replacements,
    })
}

/// Each preparation that shows an earlier form of these words gets the new ones.
async fn correct_timelines(
    jobs: &Jobs,
    preparations: &Preparations,
    lineage: Lineage<'_>,
    correction: &Meta,
    words: &Arc<Transcript>,
) -> Result<()> {
    for published in preparations.of_video(&correction.video_id) {
        let folder = published.clone();
        let shown = blocking(move || folder.metadata())
            .await
            .ok()
            .and_then(|metadata| metadata.transcript_id);
        if shown.is_some_and(|id| lineage.are_related(correction, &id)) {
            let makers = jobs.of_work(&published.name).await?;
            let by_segment = makers
                .iter()
                .all(|job| !matches!(&job.spec, Spec::Prepare(spec) if !spec.segment_timestamps));
            preparations
                .replace_words(
                    published,
                    correction.transcript_id.clone(),
                    words.clone(),
                    by_segment,
                )
                .await?;
        }
    }
    Ok(())
}
