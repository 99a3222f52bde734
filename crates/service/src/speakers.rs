//! The models that find speakers, and the slots that they run in.

use crate::Settings;
use crate::jobs::Slots;
use crate::media::Media;
use crate::sources::Source;
use crate::speech::LIMIT_SLACK;
use crate::tasks::blocking;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::OnceCell;
use video_mcp_core::transcript::{Speakers, Transcript};
use video_mcp_core::{Millis, Result, TimeRange, error};
use video_mcp_speakers::models::{self, Hubs};
use video_mcp_speakers::{Listener, Stretch};
use video_mcp_speech::Options;

/// Each spreads over all the cores by itself.
const AT_ONCE: usize = 4;

pub struct Diarizer {
    pub(crate) slots: Slots,
    listener: OnceCell<Arc<Listener>>,
    folder: PathBuf,
    may_install: bool,
    hugging_face: String,
    modelscope: String,
    longest: Millis,
    media: Arc<dyn Media>,
}

impl Diarizer {
    pub(crate) fn new(settings: &Settings, media: &Arc<dyn Media>) -> Self {
        let own_folder = settings.speaker_models.clone();
        Self {
            slots: Slots::new(AT_ONCE),
            listener: OnceCell::new(),
            may_install: own_folder.is_none(),
            folder: own_folder.unwrap_or(settings.models_dir.join(models::NAME)),
            hugging_face: settings.model_hub.clone(),
            modelscope: settings.modelscope.clone(),
            longest: settings.limits.duration,
            media: media.clone(),
        }
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.listener.initialized()
    }

    /// Installs the models if need be, and loads them. A failure is not remembered.
    pub(crate) async fn listener(&self) -> Result<&Arc<Listener>> {
        let load = async || {
            let hubs = Hubs {
                hugging_face: &self.hugging_face,
                modelscope: &self.modelscope,
            };
            if self.may_install {
                models::install(&self.folder, hubs, &|_| {}).await?;
            }
            let folder = self.folder.clone();
            blocking(move || models::load(&folder).map(Arc::new)).await
        };
        self.listener.get_or_try_init(load).await.map_err(|cause| {
            error!(
                ModelMissing,
                "The models that find speakers are not to be had, so leave speakers out. {cause} The \
                 operator can supply both files in the folder VIDEO_MCP_SPEAKER_MODELS."
            )
        })
    }

    /// What the models find in the range of `options`, from `start` on.
    pub(crate) async fn listen(
        &self,
        source: &Source,
        options: &Options,
        start: Millis,
    ) -> Result<BoxStream<'static, Result<Stretch>>> {
        let listener = self.listener().await?.clone();
        let Ok(rest) = TimeRange::new(Some(start), Some(options.range.end())) else {
            return Ok(stream::empty().boxed());
        };
        let limit = options.range.start() + self.longest + LIMIT_SLACK;
        let samples = self.media.samples(source, options, rest, limit).await?;
        Ok(listener
            .listen(samples.blocks, samples.channels, samples.start)
            .boxed())
    }
}

/// The words, with the speakers that these stretches of `range` hold. Blocks.
pub fn labelled(
    words: &Transcript,
    stretches: &[Stretch],
    wanted: Speakers,
    range: TimeRange,
) -> Transcript {
    let mut turns = video_mcp_speakers::turns(stretches, wanted);
    for turn in &mut turns {
        (turn.start, turn.end) = (turn.start.max(range.start()), turn.end.min(range.end()));
    }
    turns.retain(|turn| turn.start < turn.end);
    words.with_speakers(&turns)
}
