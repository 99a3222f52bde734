//! Adds speakers to a transcript, with a checkpoint after each stretch of sound.

use super::Pipelines;
use super::words::Words;
use crate::jobs::record::StretchRecord;
use crate::jobs::{Run, speakers_key};
use crate::media::ReportProgress;
use crate::sources::Source;
use crate::speakers::labelled;
use crate::tasks::blocking;
use crate::transcripts::{TranscriptRef, Transcripts};
use futures::TryStreamExt;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::sync::Arc;
use video_mcp_core::transcript::{Lineage, Meta, Speakers, Transcript};
use video_mcp_core::{Millis, Result, TimeRange, TranscriptId};
use video_mcp_speakers::Stretch;
use video_mcp_speech::Options;
use video_mcp_store::now_ms;

/// Of a job's progress, so much goes to the words, and the rest to their speakers.
pub const WORDS_SHARE: f32 = 0.6;

const ONLY_NAMED: &str = "The only speakers are those that the captions name. To find all in the sound, use the policy whisper_only.";

/// What a caller wants of the speakers in one source.
pub struct Wanted<'a> {
    pub source: &'a Source,
    pub options: &'a Options,
    pub speakers: Speakers,
    /// Whether the result goes into the library.
    pub keep: bool,
}

/// The stored transcript that has these speakers in `range`, and the words of `base`.
pub async fn stored(
    transcripts: &Transcripts,
    base: &Meta,
    wanted: Speakers,
    range: TimeRange,
) -> Result<Option<Meta>> {
    let all = transcripts.of_video(&base.video_id).await?;
    let (lineage, key) = (Lineage(&all), speakers_key(&base.key, wanted, range));
    // One that has only a part of the words is no heir of theirs.
    let of_range = || {
        all.iter()
            .find(|one| one.key == key && one.created_at_ms >= base.created_at_ms)
    };
    let found = lineage
        .with_speakers(base, wanted)
        .or_else(|| of_range().map(|one| lineage.corrected(one)));
    Ok(found.cloned())
}

/// Comes before the words, so that a model which is not to be had costs nothing.
pub async fn await_models(parts: &Pipelines, run: &Run) -> Result<()> {
    if !parts.diarizer.is_loaded() {
        run.work.set_stage("installing_model");
    }
    parts.diarizer.listener().await.map(drop)
}

pub async fn add(
    parts: &Pipelines,
    mut words: Words,
    wanted: Wanted<'_>,
    run: &Run,
    progress: ReportProgress<'_>,
) -> Result<Words> {
    let Wanted {
        source,
        options,
        speakers,
        keep,
    } = wanted;
    let Some(base) = words.transcript.clone() else {
        return Ok(words);
    };
    if let Some(meta) = stored(&parts.transcripts, &base.meta, speakers, options.range).await? {
        words.transcript = Some(TranscriptRef::stored(meta));
        return Ok(words);
    }
    let plain = parts.transcripts.words(&base).await?;
    // Captions that name their speakers know better.
    let is_named = plain.has_speakers() && base.meta.speakers.is_none();
    if is_named || source.video.details.audio.is_none() {
        let has_gaps = plain
            .segments
            .iter()
            .any(|segment| segment.speaker.is_none());
        words
            .warnings
            .extend(has_gaps.then(|| ONLY_NAMED.to_owned()));
        return Ok(words);
    }
    let source = &parts.sources.reopen(source).await?;
    let range = options.range.within(source.video.duration.max(Millis(1)))?;
    let stretches = listen(parts, source, options, range, run, progress).await?;

    let _step = run.step().await?;
    let asked = options.range;
    let transcript = Arc::new(
        blocking(move || Ok(labelled(&plain.during(asked), &stretches, speakers, range))).await?,
    );
    words.warnings.extend(shortfall(&transcript, speakers));
    let range = Some(asked).filter(|range| *range != TimeRange::ALL);
    let meta = Meta {
        transcript_id: TranscriptId::random(),
        key: speakers_key(&base.meta.key, speakers, asked),
        range,
        created_at_ms: now_ms().max(base.meta.created_at_ms + 1),
        made_from: (range == base.meta.range).then(|| base.meta.transcript_id.clone()),
        edited: false,
        speakers: Some(speakers),
        ..base.meta
    };
    parts.sources.confirm_unchanged(source).await?;
    if keep {
        parts
            .transcripts
            .put(source.video.clone(), meta.clone(), transcript.clone())
            .await?;
    }
    words.transcript = Some(TranscriptRef {
        meta,
        unstored: (!keep).then_some(transcript),
    });
    Ok(words)
}

async fn listen(
    parts: &Pipelines,
    source: &Source,
    options: &Options,
    range: TimeRange,
    run: &Run,
    progress: ReportProgress<'_>,
) -> Result<Vec<Stretch>> {
    let saved = run.checkpoints::<StretchRecord>().await?;
    let stretches = Mutex::new(saved.into_iter().map(Stretch::from).collect::<Vec<_>>());
    let listen_to_the_rest = || async {
        let start = stretches
            .lock()
            .last()
            .map_or(range.start(), |last| last.until);
        let _step = run
            .step_in(&parts.diarizer.slots, (range.end() - start).0)
            .await?;
        run.work.set_stage("speakers");
        if start >= range.end() {
            return Ok(());
        }
        let mut found = parts.diarizer.listen(source, options, start).await?;
        while let Some(stretch) = found.try_next().await? {
            let position = stretches.lock().len();
            run.save_checkpoint(position, StretchRecord::from(&stretch))
                .await?;
            progress(WORDS_SHARE + (1.0 - WORDS_SHARE) * range.share(stretch.until));
            stretches.lock().push(stretch);
        }
        Ok(())
    };
    run.outlast_outages(listen_to_the_rest).await?;
    Ok(stretches.into_inner())
}

fn shortfall(transcript: &Transcript, wanted: Speakers) -> Option<String> {
    let names: HashSet<&String> = transcript
        .segments
        .iter()
        .flat_map(|segment| &segment.speaker)
        .collect();
    match (names.len(), wanted.count) {
        _ if transcript.segments.is_empty() => None,
        (0, _) => Some("No voice could be made out, so the words have no speakers.".to_owned()),
        (found, Some(count)) if found < count => Some(format!(
            "Only {found} of the {count} speakers were found to say anything."
        )),
        _ => None,
    }
}
