//! Makes a video's frames and transcript side by side, and publishes them as one folder.

use super::Pipelines;
use super::words::{self, Words};
use crate::jobs::{Preparation, Prepared, Run, Work};
use crate::media::{FrameOrder, ReportProgress};
use crate::preparations::{
    Contents, Frames, Metadata, Preparations, StagedFolder, speech_rows, timeline_rows,
};
use crate::sources::Source;
use parking_lot::Mutex;
use video_mcp_core::frames::Content;
use video_mcp_core::transcript::Transcript;
use video_mcp_core::{Code, Error, Result};

/// However small the picture, a second of video costs as much as one of this many pixels.
const FEWEST_PIXELS: u64 = 320 * 180;

pub async fn run(parts: &Pipelines, spec: &Preparation, run: &Run) -> Result<Prepared> {
    let Pipelines {
        preparations,
        sources,
        transcripts,
        ..
    } = parts;
    let work = &run.work;
    if let Some(warnings) = preparations.warnings_if_whole(&work.key).await? {
        work.warn(warnings);
        return Ok(Prepared {
            partial: false,
            cached: true,
        });
    }
    let source = sources.reopen(&spec.source).await?;
    let shares = Shares {
        work,
        done: Mutex::default(),
    };
    let frames = async {
        let made = make_frames(preparations, spec, &source, run, &|share| {
            shares.frames(share)
        })
        .await?;
        shares.frames(1.0);
        work.set_stage("transcribing");
        Ok::<_, Error>(made)
    };
    let words = async {
        let report = |share| shares.words(share);
        let words = words::obtain(parts, source.clone(), &spec.words, run, &report).await;
        shares.words(1.0);
        Ok(words)
    };
    let ((folder, frames), words) = tokio::try_join!(frames, words)?;

    let _step = run.step().await?;
    work.set_stage("publishing");
    sources.confirm_unchanged(&source).await?;
    let transcript_failed = words.is_err();
    let mut words = match words {
        Ok(words) => words,
        Err(cause) if frames.frames.is_empty() || cause.code == Code::SourceChanged => {
            return Err(cause);
        }
        Err(cause) => Words {
            transcript: None,
            warnings: vec![format!("The transcript failed ({}): {cause}", cause.code)],
        },
    };
    if let Some(transcript) = words.transcript.take() {
        // It may have been corrected while the frames were made.
        words.transcript = Some(transcripts.corrected(transcript).await?);
    }
    let transcript = match &words.transcript {
        Some(transcript) => transcripts.words(transcript).await?.during(spec.plan.range),
        None => Transcript::default(),
    };
    let mut metadata = metadata(spec, &frames, words);
    metadata.partial |= transcript_failed;
    let prepared = Prepared {
        partial: metadata.partial,
        cached: false,
    };
    let warnings = metadata.warnings.clone();
    let speech = speech_rows(spec.plan.range, &transcript, spec.segment_timestamps);
    let chapters = &source.video.details.chapters;
    let timeline = timeline_rows(spec.plan.range, chapters, &frames.frames, speech);
    if spec.words.keep {
        sources.remember(&source).await?;
    }
    let contents = Contents {
        metadata,
        frames,
        transcript,
        timeline,
    };
    preparations.publish(&work.key, folder, contents).await?;
    work.warn(warnings);
    Ok(prepared)
}

/// The slot is held only while frames are made, never while the words are awaited.
async fn make_frames(
    preparations: &Preparations,
    spec: &Preparation,
    source: &Source,
    run: &Run,
    progress: ReportProgress<'_>,
) -> Result<(StagedFolder, Frames)> {
    let Some(picture) = &source.video.details.picture else {
        return Ok((preparations.stage()?, Frames::default()));
    };
    let pixels = u64::from(picture.width) * u64::from(picture.height);
    let cost = spec
        .plan
        .range
        .length()
        .0
        .saturating_mul(pixels.max(FEWEST_PIXELS));
    run.outlast_outages(|| async {
        let _step = run.step_in(&preparations.slots, cost).await?;
        run.work.set_stage("frames");
        let folder = preparations.stage()?;
        let order = FrameOrder {
            source,
            plan: &spec.plan,
            retain_source: spec.retain_source,
            folder: &folder,
            progress,
        };
        let frames = preparations.media.frames(order).await?;
        Ok((folder, frames))
    })
    .await
}

fn metadata(spec: &Preparation, frames: &Frames, words: Words) -> Metadata {
    let video = &spec.source.video;
    let meta = words.transcript.as_ref().map(|transcript| &transcript.meta);
    let stored = words
        .transcript
        .as_ref()
        .filter(|transcript| transcript.unstored.is_none());
    Metadata {
        version: Metadata::VERSION,
        video_id: video.video_id.clone(),
        title: video.title.clone(),
        duration_sec: video.duration.seconds(),
        range: spec.plan.range,
        optimization_profile: spec.plan.profile,
        content_profile: if frames.text_heavy {
            Content::TextHeavy
        } else {
            Content::General
        },
        frame_count: frames.frames.len(),
        frames_left_out: frames.left_out,
        contact_sheet_count: frames.contact_sheets.len(),
        transcript_source: meta.map(|meta| meta.source).into(),
        transcript_id: stored.map(|stored| stored.meta.transcript_id.clone()),
        language: meta.and_then(|meta| meta.language.clone()),
        ephemeral: !spec.words.keep,
        partial: frames.broke_off || meta.is_some_and(|meta| meta.partial),
        warnings: [words.warnings, frame_warnings(frames)].concat(),
        extras: spec.extras,
    }
}

fn frame_warnings(frames: &Frames) -> Vec<String> {
    let mut warnings = Vec::new();
    if frames.frames.is_empty() {
        warnings.push("The file has no picture, so there are no frames.".to_owned());
    }
    if frames.broke_off {
        warnings.push("The file is cut short, so the frames end early.".to_owned());
    }
    if frames.left_out > 0 {
        warnings.push(format!(
            "{} more frames were left out to stay within the frame budget, the least telling \
             first. For them, narrow the range or raise sampling.soft_target_frames and \
             request_max_frames.",
            frames.left_out
        ));
    }
    warnings
}

/// Makes one figure of the progress of the frames and of the words.
struct Shares<'a> {
    work: &'a Work,
    done: Mutex<Done>,
}

#[derive(Default)]
struct Done {
    frames: f32,
    words: f32,
}

impl Shares<'_> {
    fn frames(&self, share: f32) {
        self.done.lock().frames = share;
        self.report();
    }

    fn words(&self, share: f32) {
        self.done.lock().words = share;
        self.report();
    }

    fn report(&self) {
        let Done { frames, words } = *self.done.lock();
        // Until the words report, their pace is unknown, and the frames count for half.
        self.work.advance(if words > 0.0 {
            frames.min(words)
        } else {
            frames / 2.0
        });
    }
}
