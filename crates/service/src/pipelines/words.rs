//! Gets a video's words by a policy: from captions, from Whisper, or not at all.

use super::speech::Transcription;
use crate::Service;
use crate::captions::Obtained;
use crate::jobs::{Outcome, Spec, Work};
use crate::source::Source;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use video_mcp_core::captions::{Kind, Track};
use video_mcp_core::transcript::Task;
use video_mcp_core::{Code, Error, Result};
use video_mcp_speech::Options;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    #[default]
    CreatorCaptionsThenWhisper,
    AnyCaptionsThenWhisper,
    CaptionsOnly,
    WhisperOnly,
    None,
}

impl Policy {
    pub fn allows_whisper(self) -> bool {
        !matches!(self, Self::CaptionsOnly | Self::None)
    }

    /// Which tracks will do, if any.
    fn captions(self) -> Option<fn(&Track) -> bool> {
        match self {
            Self::CreatorCaptionsThenWhisper => Some(|track| track.kind == Kind::Manual),
            Self::AnyCaptionsThenWhisper | Self::CaptionsOnly => Some(|track| !track.translated),
            Self::WhisperOnly | Self::None => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Wanted {
    pub policy: Policy,
    pub options: Options,
    /// Whether what is obtained goes into the library.
    pub keep: bool,
    /// Nobody is waiting: Whisper takes only spare slots, and a rate limit is waited out.
    pub background: bool,
}

#[derive(Default)]
pub struct Words {
    /// `None` if the policy found nothing to take.
    pub obtained: Option<Obtained>,
    pub cached: bool,
    pub warnings: Vec<String>,
}

impl Service {
    pub(crate) async fn words(
        self: &Arc<Self>,
        mut source: Source,
        wanted: &Wanted,
        progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Words> {
        let (
            Wanted {
                policy, options, ..
            },
            mut warnings,
        ) = (wanted, Vec::new());
        let language = if options.task == Task::Translate {
            Some("en")
        } else {
            options.language.as_deref()
        };
        if let Some(accept) = policy.captions()
            && let Some(track) = self.choose_track(&mut source, language, accept).await
        {
            match self.captions(&source, &track, wanted.keep).await {
                Ok((obtained, cached)) => {
                    return Ok(Words {
                        obtained: Some(obtained),
                        cached,
                        warnings,
                    });
                }
                Err(cause)
                    if !policy.allows_whisper()
                        || (wanted.background && cause.code == Code::RateLimited) =>
                {
                    return Err(cause);
                }
                Err(cause) => warnings.push(format!("{cause} Whisper was used instead.")),
            }
        }
        if !policy.allows_whisper() || source.video.details.audio.is_none() {
            warnings.extend(match policy {
                Policy::None => None,
                Policy::CaptionsOnly => Some(
                    "The video has no captions in that language, so there is no transcript."
                        .to_owned(),
                ),
                _ => Some("The video has no audio, so there is no transcript.".to_owned()),
            });
            return Ok(Words {
                obtained: None,
                cached: true,
                warnings,
            });
        }
        let spec = Transcription {
            keep: wanted.keep,
            ..Transcription::new(source, options.clone())
        };
        if let Some(stored) = self.stored_transcription(&spec).await? {
            return Ok(Words {
                obtained: Some(Obtained {
                    meta: stored.meta,
                    unstored: None,
                }),
                cached: true,
                warnings,
            });
        }
        self.check_transcription(&spec).await?;
        let claim = self.claim(
            spec.work_key(),
            Spec::Transcribe(spec.into()),
            wanted.background,
        );
        let ending = tokio::select! {
            ending = claim.0.ended() => ending,
            never = relay(&claim.0, progress) => match never {},
        };
        warnings.extend(ending.warnings);
        let Outcome::Transcribed(done) = ending.result? else {
            return Err(Error::internal("Speech work ended as something else."));
        };
        let unstored =
            (!wanted.keep && !done.cached).then(|| Arc::new(claim.0.live.lock().clone()));
        Ok(Words {
            obtained: Some(Obtained {
                meta: done.meta,
                unstored,
            }),
            cached: done.cached,
            warnings,
        })
    }
}

async fn relay(work: &Work, progress: &(dyn Fn(f32) + Sync)) -> std::convert::Infallible {
    let mut states = work.state.subscribe();
    while states.changed().await.is_ok() {
        let share = states.borrow_and_update().progress;
        progress(share);
    }
    std::future::pending().await
}
