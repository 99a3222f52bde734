//! What each kind of work does, as functions of the parts.

mod clip;
mod playlist;
mod preparation;
mod speakers;
pub mod transcription;
mod words;

use crate::captions::Captions;
use crate::clips::Clips;
use crate::jobs::{Outcome, Run, Runner, Spec};
use crate::media::Media;
use crate::preparations::Preparations;
use crate::sources::Sources;
use crate::speakers::Diarizer;
use crate::speech::Speech;
use crate::transcripts::Transcripts;
use async_trait::async_trait;
use std::sync::Arc;
use video_mcp_core::Result;

/// The parts that work draws on.
pub struct Pipelines {
    pub captions: Arc<Captions>,
    pub clips: Arc<Clips>,
    pub diarizer: Arc<Diarizer>,
    pub media: Arc<dyn Media>,
    pub pace: playlist::Pace,
    pub preparations: Arc<Preparations>,
    pub sources: Arc<Sources>,
    pub speech: Arc<Speech>,
    pub transcripts: Arc<Transcripts>,
}

#[async_trait]
impl Runner for Pipelines {
    async fn run(&self, spec: &Spec, run: &Run) -> Result<Outcome> {
        Ok(match spec {
            Spec::Transcribe(spec) => {
                Outcome::Transcribed(transcription::run(self, spec, run).await?)
            }
            Spec::Prepare(spec) => Outcome::Prepared(preparation::run(self, spec, run).await?),
            Spec::Clip(spec) => clip::run(self, spec, run)
                .await
                .map(|()| Outcome::Clipped)?,
            Spec::Playlist(spec) => Outcome::Ingested(playlist::run(self, spec, run).await?),
        })
    }
}
