//! Makes a video's frames and transcript side by side, and publishes them as one folder.

use super::outputs::{self, Extras, Frames, METADATA, Metadata, Published, TranscriptSource};
use super::words::{Wanted, Words};
use crate::Service;
use crate::jobs::Work;
use crate::source::Source;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::SemaphorePermit;
use video_mcp_core::frames::{Content, Plan};
use video_mcp_core::transcript::Transcript;
use video_mcp_core::{Result, digest};

pub const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const EPHEMERAL_LIFETIME: Duration = Duration::from_secs(15 * 60);
pub const NAME_PREFIX: &str = "prepared-";

#[derive(Clone, Serialize, Deserialize)]
pub struct Preparation {
    pub source: Source,
    pub plan: Plan,
    pub words: Wanted,
    pub segment_timestamps: bool,
    pub extras: Extras,
    pub retain_source: bool,
    /// The ids of the caption files beside the video, so that editing one makes a new preparation.
    pub sidecars: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Prepared {
    pub partial: bool,
    pub cached: bool,
}

impl Preparation {
    /// Also the name of its folder.
    pub fn work_key(&self) -> String {
        let Self {
            source,
            plan,
            words,
            segment_timestamps,
            extras,
            retain_source,
            sidecars,
        } = self;
        let recipe = serde_json::json!([
            source.id(),
            plan,
            words,
            segment_timestamps,
            extras,
            retain_source,
            sidecars
        ]);
        format!("{NAME_PREFIX}{}", digest(recipe.to_string()))
    }
}

impl Service {
    /// The warnings of a whole preparation that an earlier identical request published.
    pub(crate) async fn published_warnings(
        self: &Arc<Self>,
        name: String,
    ) -> Result<Option<Vec<String>>> {
        self.blocking(move |service| {
            let metadata = service
                .store
                .shelf
                .get(&name)
                .and_then(|held| Published(held).json::<Metadata>(METADATA).ok());
            Ok(metadata
                .filter(|metadata| !metadata.partial)
                .map(|metadata| metadata.warnings))
        })
        .await
    }

    /// `slot` is given up as soon as the frames are made.
    pub(crate) async fn run_preparation(
        self: &Arc<Self>,
        spec: &Preparation,
        work: &Work,
        slot: SemaphorePermit<'_>,
    ) -> Result<Prepared> {
        if let Some(warnings) = self.published_warnings(work.key.clone()).await? {
            warnings.into_iter().for_each(|warning| work.warn(warning));
            return Ok(Prepared {
                partial: false,
                cached: true,
            });
        }
        let (staged, video) = (self.store.scratch.folder()?, &spec.source.video);
        let shares = Mutex::new([0.0; 2]);
        let report = |part: usize, share: f32| {
            let mut shares = shares.lock();
            shares[part] = share;
            // Until Whisper reports, the words are taken to cost nothing.
            work.advance(
                if shares[1] > 0.0 {
                    shares[0].min(shares[1])
                } else {
                    shares[0] * 0.5
                }
                .min(0.999),
            );
        };
        let frames = async {
            work.stage("frames");
            let frames = match video.details.picture {
                Some(_) => {
                    self.make_frames(spec, staged.path(), &|share| report(0, share))
                        .await?
                }
                None => Frames::default(),
            };
            drop(slot);
            report(0, 1.0);
            work.stage("transcribing");
            Ok(frames)
        };
        let words = async {
            let words = self
                .words(spec.source.clone(), &spec.words, &|share| report(1, share))
                .await;
            report(1, 1.0);
            Ok::<_, video_mcp_core::Error>(words)
        };
        let (frames, words) = tokio::try_join!(frames, words)?;
        work.stage("publishing");

        let failed = words.is_err();
        let Words {
            obtained,
            mut warnings,
            ..
        } = match words {
            Err(cause) if frames.frames.is_empty() => return Err(cause),
            Err(cause) => Words {
                warnings: vec![format!("The transcript failed ({}): {cause}", cause.code)],
                ..Words::default()
            },
            Ok(words) => words,
        };
        warnings.extend(frame_warnings(&frames));
        let transcript = match &obtained {
            Some(obtained) => self.words_of(obtained).await?.during(spec.plan.range),
            None => Transcript::default(),
        };
        let meta = obtained.as_ref().map(|obtained| &obtained.meta);
        let metadata = Metadata {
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
            transcript_source: meta.map_or(TranscriptSource::None, |meta| {
                TranscriptSource::From(meta.source)
            }),
            transcript_id: obtained
                .as_ref()
                .filter(|obtained| obtained.unstored.is_none())
                .map(|stored| stored.meta.transcript_id.clone()),
            language: meta.and_then(|meta| meta.language.clone()),
            ephemeral: !spec.words.keep,
            partial: failed || frames.broke_off || meta.is_some_and(|meta| meta.partial),
            warnings,
            extras: spec.extras,
        };
        let rows = outputs::rows(
            video,
            spec.plan.range,
            &frames.frames,
            &transcript,
            spec.segment_timestamps,
        );
        outputs::write_all(staged.path(), &metadata, &frames, &transcript, &rows)?;
        if spec.words.keep {
            self.remember(&spec.source).await?;
        }
        self.stop_reading_screen(&work.key).await;
        let lifetime = if metadata.ephemeral {
            EPHEMERAL_LIFETIME
        } else {
            LIFETIME
        };
        let held = tokio::task::block_in_place(|| {
            self.store
                .shelf
                .put(&work.key, &video.video_id, staged, lifetime)
        })?;
        self.read_screen(&work.key, Published(held.clone()));
        self.sweep().await;
        metadata
            .warnings
            .into_iter()
            .for_each(|warning| work.warn(warning));
        Ok(Prepared {
            partial: metadata.partial,
            cached: false,
        })
    }
}

fn frame_warnings(frames: &Frames) -> impl Iterator<Item = String> {
    let left_out = format!(
        "{} more frames were left out to stay within the frame budget, the least telling first. For them, narrow the range or raise \
         sampling.soft_target_frames and request_max_frames.",
        frames.left_out
    );
    [
        (
            frames.frames.is_empty(),
            "The file has no picture, so there are no frames.".to_owned(),
        ),
        (
            frames.broke_off,
            "The file is cut short, so the frames end early.".to_owned(),
        ),
        (frames.left_out > 0, left_out),
    ]
    .into_iter()
    .filter_map(|(applies, warning)| applies.then_some(warning))
}
