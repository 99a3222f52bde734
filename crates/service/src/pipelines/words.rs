//! Gets a video's words by a policy: from captions, from the recogniser, or not at all.

use super::speakers::{self, WORDS_SHARE};
use super::{Pipelines, transcription};
use crate::jobs::{Outcome, Policy, Run, Spec, Transcription, WordsWanted, Work};
use crate::media::ReportProgress;
use crate::sources::Source;
use crate::transcripts::TranscriptRef;
use std::convert::Infallible;
use std::sync::Arc;
use video_mcp_core::captions::{Kind, Track};
use video_mcp_core::transcript::Task;
use video_mcp_core::{Code, Error, Result};
use video_mcp_speech::Priority;

const SPARSE: &str = "The captions cover little of the video.";

#[derive(Default)]
pub struct Words {
    /// `None` if the policy found nothing to take.
    pub transcript: Option<TranscriptRef>,
    pub warnings: Vec<String>,
}

/// `progress` hears only of speech and speakers, since captions take no time to speak of.
pub async fn obtain(
    parts: &Pipelines,
    source: Source,
    wanted: &WordsWanted,
    run: &Run,
    progress: ReportProgress<'_>,
) -> Result<Words> {
    let Some(speakers) = wanted.options.speakers else {
        return by_policy(parts, source, wanted, run, progress).await;
    };
    speakers::await_models(parts, run).await?;
    let words = by_policy(parts, source.clone(), wanted, run, &|share| {
        progress(share * WORDS_SHARE)
    })
    .await?;
    let wanted = speakers::Wanted {
        source: &source,
        options: &wanted.options,
        speakers,
        keep: wanted.keep,
    };
    speakers::add(parts, words, wanted, run, progress).await
}

async fn by_policy(
    parts: &Pipelines,
    mut source: Source,
    wanted: &WordsWanted,
    run: &Run,
    progress: ReportProgress<'_>,
) -> Result<Words> {
    let policy = wanted.policy;
    let can_hear = policy.allows_whisper() && source.video.details.audio.is_some();
    let mut warnings = Vec::new();
    match from_captions(parts, &mut source, wanted, run).await {
        Ok(None) => {}
        Ok(Some(captions)) if captions.meta.partial && can_hear => {
            warnings.push(format!("{SPARSE} Whisper was used instead."));
        }
        Ok(Some(captions)) => {
            warnings.extend(captions.meta.partial.then(|| SPARSE.to_owned()));
            return Ok(Words {
                transcript: Some(captions),
                warnings,
            });
        }
        Err(cause) if !policy.allows_whisper() => return Err(cause),
        Err(cause) if wanted.background && cause.code == Code::RateLimited => return Err(cause),
        Err(cause) => warnings.push(format!("{cause} Whisper was used instead.")),
    }
    let why_none = match policy {
        Policy::None => return Ok(Words::default()),
        Policy::CaptionsOnly => "The video has no captions in that language",
        _ if source.video.details.audio.is_none() => "The video has no audio",
        _ => {
            let spec = Transcription {
                keep: wanted.keep,
                ..Transcription::new(source, wanted.options.clone())
            };
            let mut words = from_speech(parts, &spec, wanted.background, run, progress).await?;
            words.warnings.splice(..0, warnings);
            return Ok(words);
        }
    };
    warnings.push(format!("{why_none}, so there is no transcript."));
    Ok(Words {
        transcript: None,
        warnings,
    })
}

async fn from_captions(
    parts: &Pipelines,
    source: &mut Source,
    wanted: &WordsWanted,
    run: &Run,
) -> Result<Option<TranscriptRef>> {
    let accept: fn(&Track) -> bool = match wanted.policy {
        // Captions do not say which track they follow.
        _ if wanted.options.audio_track.is_some() => return Ok(None),
        Policy::CreatorCaptionsThenWhisper => |track| track.kind == Kind::Manual,
        Policy::AnyCaptionsThenWhisper | Policy::CaptionsOnly => |track| !track.translated,
        Policy::WhisperOnly | Policy::None => return Ok(None),
    };
    let language = match wanted.options.task {
        Task::Translate => Some("en"),
        Task::Transcribe => wanted.options.language.as_deref(),
    };
    let Some(candidates) = parts.captions.candidates(source, language, accept).await else {
        return Ok(None);
    };
    let source = &*source;
    let get = || async {
        let _step = run.step().await?;
        let captioned = parts.captions.get(source, &candidates, wanted.keep).await;
        if captioned.as_ref().is_err_and(Error::is_transient) {
            parts.sources.ensure_reachable(source.id()).await?;
        }
        captioned
    };
    Ok(Some(run.outlast_outages(get).await?.transcript))
}

/// Nests a transcription, which other jobs may share, and holds nothing while it waits for that.
/// The words have no speakers yet.
pub async fn from_speech(
    parts: &Pipelines,
    asked: &Transcription,
    is_background: bool,
    run: &Run,
    progress: ReportProgress<'_>,
) -> Result<Words> {
    let spec = asked.without_speakers();
    if let Some(stored) = transcription::stored_words(&parts.transcripts, asked).await? {
        run.clear_checkpoints_of(&stored.meta).await?;
        let transcript = Some(TranscriptRef::stored(stored.meta));
        return Ok(Words {
            transcript,
            warnings: Vec::new(),
        });
    }
    parts.speech.check(&spec.source, &spec.options).await?;
    let priority = if is_background {
        Priority::background()
    } else {
        Priority::foreground()
    };
    let keep = spec.keep;
    let claim = run.nest(Spec::Transcribe(spec.into()), priority);
    let ending = tokio::select! {
        ending = claim.work.ended() => ending,
        never = relay(&claim.work, &run.work, progress) => match never {},
    };
    run.work.set_setback(None);
    let Outcome::Transcribed(done) = ending.result? else {
        return Err(Error::internal("A transcription ended as something else."));
    };
    let is_unstored = !keep && !done.cached;
    let unstored = is_unstored.then(|| Arc::new(claim.work.words.lock().clone()));
    let transcript = Some(TranscriptRef {
        meta: done.meta,
        unstored,
    });
    Ok(Words {
        transcript,
        warnings: ending.warnings,
    })
}

/// Shows the nested work's progress and setbacks as the parent's.
async fn relay(nested: &Work, parent: &Work, progress: ReportProgress<'_>) -> Infallible {
    let mut states = nested.watch();
    let mut setback = None;
    loop {
        let state = states.borrow_and_update().clone();
        progress(state.progress);
        if state.setback != setback {
            setback = state.setback;
            parent.set_setback(setback.clone());
        }
        // It cannot fail, since `nested` holds the sender.
        let _ = states.changed().await;
    }
}
