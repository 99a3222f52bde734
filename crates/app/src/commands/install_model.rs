//! `install-model`: installs a model, or repairs one with a file that is missing or cut short.

use crate::backend;
use crate::settings::Settings;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use video_mcp_hub::{InstallProgress, OnProgress};
use video_mcp_parakeet::model::ParakeetModel;
use video_mcp_speakers::models::{self as speakers, Hubs};
use video_mcp_speech::ModelName;
use video_mcp_whisper::model::WhisperModel;

pub async fn run(settings: &Settings, name: &str) -> Result<()> {
    let folder = settings.models_dir()?;
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message("downloading");
    let show = |progress| match progress {
        InstallProgress::Downloading { bytes, total } => bar.update(|state| {
            state.set_len(total);
            state.set_pos(bytes);
        }),
        InstallProgress::Converting => bar.set_message("converting"),
    };
    let had_work = if name.eq_ignore_ascii_case(video_mcp_embed::NAME) {
        video_mcp_embed::install(&folder, settings.model_hub(), &show)
            .await
            .map_err(Into::into)
    } else if name.eq_ignore_ascii_case(speakers::NAME) {
        let hubs = Hubs {
            hugging_face: settings.model_hub(),
            modelscope: settings.modelscope(),
        };
        speakers::install(&folder.join(speakers::NAME), hubs, &show)
            .await
            .map_err(Into::into)
    } else {
        install(settings, &ModelName::listed(name)?, &show).await
    };
    bar.finish_and_clear();
    let outcome = if had_work? {
        "is now installed"
    } else {
        "was already installed"
    };
    eprintln!("{name} {outcome} in {}", folder.display());
    Ok(())
}

/// Returns whether there was anything to do.
async fn install(settings: &Settings, model: &ModelName, show: OnProgress<'_>) -> Result<bool> {
    let mut had_work = false;
    for part in &model.parts() {
        had_work |= match *part == ModelName::parakeet() {
            true => {
                backend::catalog::<ParakeetModel>(settings)?
                    .install(part, show)
                    .await?
            }
            false => {
                backend::catalog::<WhisperModel>(settings)?
                    .install(part, show)
                    .await?
            }
        };
    }
    Ok(had_work)
}
