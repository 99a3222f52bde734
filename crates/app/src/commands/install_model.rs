//! `install-model`

use crate::settings::Settings;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use video_mcp_infer::embed;
use video_mcp_infer::models::{self, ModelName, Progress};

pub async fn run(settings: &Settings, name: &str) -> Result<()> {
    let folder = settings.models_dir()?;
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message("downloading");
    let report = |progress| match progress {
        Progress::Downloading { bytes, total } => bar.update(|state| {
            state.set_len(total);
            state.set_pos(bytes);
        }),
        Progress::Converting => bar.set_message("converting"),
    };
    let installed = if name.eq_ignore_ascii_case(embed::NAME) {
        embed::install(&folder, settings.model_hub(), &report).await
    } else {
        models::install(
            &ModelName::listed(name)?,
            &folder,
            settings.model_hub(),
            &report,
        )
        .await
    };
    bar.finish_and_clear();
    eprintln!(
        "{name} {} in {}",
        if installed? {
            "is now installed"
        } else {
            "was already installed"
        },
        folder.display()
    );
    Ok(())
}
