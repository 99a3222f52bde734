//! Transcribes an upload and keeps nothing. It shares the device with the jobs, but is not one.

use crate::jobs::Jobs;
use crate::sources::{Sources, Upload};
use crate::speakers::{Diarizer, labelled};
use crate::speech::{Hearing, Speech, slot_cost};
use crate::tasks::blocking;
use futures::TryStreamExt;
use parking_lot::Mutex;
use video_mcp_core::transcript::{Speakers, Task, Transcript};
use video_mcp_core::{Millis, Result, fail, text};
use video_mcp_speech::{Options, Piece, Priority};

/// Only the end of a prompt leads into the recording.
const PROMPT_BYTES: usize = 600;

#[derive(Default)]
pub struct OnceArgs {
    pub model: Option<String>,
    pub language: Option<String>,
    pub prompt: Option<String>,
    pub task: Task,
    pub word_timestamps: bool,
    pub speakers: Option<Speakers>,
}

pub struct OnceReply {
    pub transcript: Transcript,
    pub duration: Millis,
    pub warning: Option<String>,
}

pub async fn transcribe_once(
    diarizer: &Diarizer,
    jobs: &Jobs,
    sources: &Sources,
    speech: &Speech,
    upload: Upload,
    args: OnceArgs,
) -> Result<OnceReply> {
    let prompt = text::one_line(args.prompt.as_deref().unwrap_or_default());
    let prompt = &prompt[prompt.ceil_char_boundary(prompt.len().saturating_sub(PROMPT_BYTES))..];
    let options = &Options {
        hotwords: Some(prompt.to_owned()).filter(|words| !words.is_empty()),
        word_timestamps: args.word_timestamps,
        ..speech.options(
            args.model.as_deref(),
            args.language.as_deref(),
            Some(args.task),
        )?
    };
    let _place = jobs.admit()?;
    let source = &sources.passing_source(&upload).await?;
    let duration = source.video.duration;
    sources.limits.check_length(duration, options.range)?;
    if args.speakers.is_some() {
        diarizer.listener().await?;
    }
    speech.await_model(&options.model).await?;

    let priority = Priority::foreground();
    let slot = speech.slots.acquire(slot_cost(duration, &priority)).await;
    let transcript = Mutex::new(Transcript::new(options.language.clone(), Vec::new()));
    let hearing = Hearing {
        source,
        options,
        priority,
        resumed: Piece::default(),
    };
    let take = |piece: Piece| {
        piece.add_to(&mut transcript.lock());
        std::future::ready(Ok(()))
    };
    let broke_off = speech.hear(hearing, take).await?;
    let warning = broke_off.map(|time| format!("The file breaks off at {}.", time.clock()));
    // A browser's recording that is sent while it grows has no end to miss.
    if let Some(warning) = &warning
        && sources.states_length(source).await?
    {
        fail!(
            InvalidMedia,
            "{warning} Send all of it, or use transcribe_video for the part that there is."
        );
    }
    drop(slot);
    let mut transcript = transcript.into_inner();
    if let Some(wanted) = args.speakers {
        let _slot = diarizer.slots.acquire(duration.0).await;
        let stretches: Vec<_> = diarizer
            .listen(source, options, Millis::ZERO)
            .await?
            .try_collect()
            .await?;
        let range = options.range.within(duration.max(Millis(1)))?;
        transcript = blocking(move || Ok(labelled(&transcript, &stretches, wanted, range))).await?;
    }
    Ok(OnceReply {
        transcript,
        duration,
        warning,
    })
}
