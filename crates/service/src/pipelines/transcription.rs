//! From a source's sound to a stored transcript, with a checkpoint after each window.

use super::speakers::{self, WORDS_SHARE};
use super::{Pipelines, words};
use crate::jobs::record::PieceRecord;
use crate::jobs::{Run, Transcribed, Transcription};
use crate::sources::Source;
use crate::speech::{Hearing, slot_cost};
use crate::transcripts::Transcripts;
use parking_lot::Mutex;
use std::sync::Arc;
use video_mcp_core::transcript::{Lineage, Meta, Segment, Task};
use video_mcp_core::{Error, Millis, Result, SourceKind, TimeRange, audio_tracks};
use video_mcp_speech::{Options, Piece};

/// What answers the request from the library, with any corrections that were made since.
pub async fn stored(
    transcripts: &Transcripts,
    spec: &Transcription,
) -> Result<Option<Transcribed>> {
    let words = stored_words(transcripts, spec).await?;
    let (Some(words), Some(wanted)) = (&words, spec.options.speakers) else {
        return Ok(words);
    };
    let meta = speakers::stored(transcripts, &words.meta, wanted, spec.options.range).await?;
    Ok(meta.map(|meta| Transcribed {
        meta,
        cached: words.cached,
    }))
}

/// The same, with or without its speakers.
pub(super) async fn stored_words(
    transcripts: &Transcripts,
    asked: &Transcription,
) -> Result<Option<Transcribed>> {
    let all = transcripts.of_video(asked.source.id()).await?;
    let spec = asked.without_speakers();
    let earlier = spec
        .options
        .under_earlier_default()
        .map(|options| Transcription::new(spec.source.clone(), options));
    let keys = [&spec]
        .into_iter()
        .chain(&earlier)
        .map(Transcription::transcript_key);
    let whole = || all.iter().filter(|meta| !meta.partial);
    let found = keys
        .filter_map(|key| whole().find(|meta| meta.key == key))
        .next();
    let found = found.or_else(|| whole().find(|meta| can_take_speakers(meta, asked)));
    // A forced job that finds its own transcript was cut off just after storing it.
    let is_own = |meta: &Meta| meta.transcript_id == spec.transcript_id;
    let answer = found.filter(|meta| !spec.force || is_own(meta));
    Ok(answer.map(|meta| Transcribed {
        cached: !is_own(meta),
        meta: Lineage(&all).corrected(meta).clone(),
    }))
}

/// A caller who asks only for speakers need not repeat the language or hotwords that made the words.
fn can_take_speakers(meta: &Meta, asked: &Transcription) -> bool {
    let options = &asked.options;
    let asks_only_for_speakers = options.speakers.is_some()
        && (
            &options.language,
            &options.hotwords,
            options.word_timestamps,
        ) == (&None, &None, false)
        && (options.task, options.range) == (Task::Transcribe, TimeRange::ALL)
        && asked.source.video.details.audio_tracks.len() < 2;
    let is_asked_for = |name: &str| {
        options
            .model
            .parts()
            .iter()
            .any(|part| part.to_string() == name)
    };
    let is_by_model = meta
        .model
        .as_ref()
        .is_some_and(|names| names.split('+').all(is_asked_for));
    asks_only_for_speakers && is_by_model && meta.is_whole_original() && meta.made_from.is_none()
}

pub(super) async fn run(parts: &Pipelines, spec: &Transcription, run: &Run) -> Result<Transcribed> {
    if let Some(stored) = stored(&parts.transcripts, spec).await? {
        return Ok(stored);
    }
    let Some(wanted) = spec.options.speakers else {
        return transcribe(parts, spec, run).await;
    };
    speakers::await_models(parts, run).await?;
    let progress = |share| run.work.advance(share);
    run.work.set_stage("transcribing");
    let words = words::from_speech(parts, spec, false, run, &|share| {
        progress(share * WORDS_SHARE)
    })
    .await?;
    let wanted = speakers::Wanted {
        source: &spec.source,
        options: &spec.options,
        speakers: wanted,
        keep: spec.keep,
    };
    let words = speakers::add(parts, words, wanted, run, &progress).await?;
    run.work.warn(words.warnings);
    let transcript = words
        .transcript
        .ok_or_else(|| Error::internal("Speech gave no transcript."))?;
    Ok(Transcribed {
        meta: transcript.meta,
        cached: false,
    })
}

async fn transcribe(parts: &Pipelines, spec: &Transcription, run: &Run) -> Result<Transcribed> {
    let Pipelines {
        sources,
        speech,
        transcripts,
        ..
    } = parts;
    let work = &run.work;
    let options = &spec.options;
    work.words.lock().hides_words = !options.word_timestamps;
    let range = options
        .range
        .within(spec.source.video.duration.max(Millis(1)))?;
    let windows = FinishedWindows::load(run, range).await?;
    if speech.is_installing(&options.model) {
        work.set_stage("installing_model");
    }
    speech.await_model(&options.model).await?;
    let source = &sources.reopen(&spec.source).await?;

    let hear_the_rest = || async {
        let resumed = windows.resume_point();
        let cost = slot_cost(range.end() - resumed.until, &work.priority);
        let _step = run.step_in(&speech.slots, cost).await?;
        work.set_stage("transcribing");
        let hearing = Hearing {
            source,
            options,
            priority: work.priority.clone(),
            resumed,
        };
        speech.hear(hearing, |piece| windows.save(piece)).await
    };
    let broke_off = run.outlast_outages(hear_the_rest).await?;
    work.warn(broke_off.map(|time| {
        format!(
            "The media breaks off at {}. The transcript is partial, and will not answer a repeat \
             request.",
            time.clock()
        )
    }));
    work.warn(unheard_tracks(source, options)?);

    sources.confirm_unchanged(source).await?;
    let mut transcript = work.words.lock().clone();
    work.warn(doubts(&transcript.segments));
    let mut meta = spec.meta(transcript.language.take(), broke_off.is_some());
    meta.model = windows.resume_point().model.or(meta.model);
    transcript.language = meta.language.clone();
    if spec.keep {
        let _step = run.step().await?;
        work.set_stage("storing");
        transcripts
            .put(source.video.clone(), meta.clone(), Arc::new(transcript))
            .await?;
        // A playlist would otherwise hold each of its transcripts twice. A partial one answers no
        // repeat, so a resumed parent still needs its windows.
        if !meta.partial {
            run.clear_checkpoints().await?;
        }
    }
    Ok(Transcribed {
        meta,
        cached: false,
    })
}

fn doubts(segments: &[Segment]) -> Option<String> {
    const MOST_NAMED: usize = 5;
    let runs = segments.chunk_by(|one, next| one.doubtful == next.doubtful);
    let times: Vec<String> = runs
        .filter(|run| run[0].doubtful)
        .map(|run| run[0].start.clock())
        .collect();
    let more = if times.len() > MOST_NAMED {
        " and later"
    } else {
        ""
    };
    let named = times[..times.len().min(MOST_NAMED)].join(", ");
    (!times.is_empty()).then(|| format!("The model is unsure of the words at {named}{more}. The json format marks them as doubtful."))
}

/// Says which tracks were taken for alternatives, since that is only a judgement of their tags.
fn unheard_tracks(source: &Source, options: &Options) -> Result<Option<String>> {
    if options.audio_track.is_some() || source.id().kind() == SourceKind::Youtube {
        return Ok(None);
    }
    let tracks = &source.video.details.audio_tracks;
    let heard = audio_tracks::heard(tracks, None, options.language.as_deref())?;
    let others = audio_tracks::labels(tracks.iter().filter(|track| !heard.contains(track)));
    let heard = audio_tracks::labels(heard);
    Ok((!others.is_empty())
        .then(|| format!("This is audio track {heard}. For {others}, pass audio_track.")))
}

/// The windows that are safe in the journal. Only those show in the work's words and progress.
struct FinishedWindows<'a> {
    run: &'a Run,
    range: TimeRange,
    tally: Mutex<Tally>,
}

struct Tally {
    count: usize,
    until: Millis,
    model: Option<String>,
}

impl<'a> FinishedWindows<'a> {
    async fn load(run: &'a Run, range: TimeRange) -> Result<Self> {
        let tally = Mutex::new(Tally {
            count: 0,
            until: range.start(),
            model: None,
        });
        let windows = Self { run, range, tally };
        for record in run.checkpoints::<PieceRecord>().await? {
            windows.add(record.into());
        }
        Ok(windows)
    }

    /// Where the recogniser goes on, and the language and models that it had.
    fn resume_point(&self) -> Piece {
        let tally = self.tally.lock();
        Piece {
            until: tally.until,
            model: tally.model.clone(),
            segments: Vec::new(),
            language: self.run.work.words.lock().language.clone(),
        }
    }

    async fn save(&self, piece: Piece) -> Result<()> {
        let position = self.tally.lock().count;
        self.run
            .save_checkpoint(position, PieceRecord::from(&piece))
            .await?;
        self.add(piece);
        Ok(())
    }

    fn add(&self, piece: Piece) {
        let mut tally = self.tally.lock();
        tally.count += 1;
        tally.until = piece.until;
        tally.model.clone_from(&piece.model);
        piece.add_to(&mut self.run.work.words.lock());
        self.run.work.advance(self.range.share(tally.until));
    }
}
