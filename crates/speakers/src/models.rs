//! The two models: where they come from, and their installation.

use crate::Listener;
use crate::campplus::CamPlusPlus;
use std::path::Path;
use video_mcp_core::{Result, error};
use video_mcp_hub::{OnProgress, Pinned, Staging};
use video_mcp_onnx::OnnxModel;

/// Their name together, and that of their folder among the models.
pub const NAME: &str = "speakers";

const SEGMENTATION: Pinned = Pinned {
    repository: "onnx-community/pyannote-segmentation-3.0",
    revision: "733a93b6473d019a773298e08cefa686894b1854",
    file: "onnx/model.onnx",
    sha256: "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
};
const VOICES: Pinned = Pinned {
    repository: "models/iic/speech_campplus_sv_zh_en_16k-common_advanced",
    revision: "v1.0.0",
    file: "campplus_cn_en_common.pt",
    sha256: "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199",
};

/// The addresses of the hubs.
#[derive(Clone, Copy)]
pub struct Hubs<'a> {
    pub hugging_face: &'a str,
    pub modelscope: &'a str,
}

/// Fails unless the folder holds the very bytes of both. Blocks.
pub fn verify(folder: &Path) -> Result<()> {
    match [SEGMENTATION, VOICES]
        .iter()
        .find(|pinned| !pinned.is_in(folder))
    {
        None => Ok(()),
        Some(pinned) => Err(error!(
            ModelMissing,
            "{} is missing, or is not the file of {} (SHA-256 {}).",
            folder.join(pinned.name()).display(),
            pinned.repository,
            pinned.sha256
        )),
    }
}

/// Installs or repairs both in `folder`. Returns whether there was anything to do.
pub async fn install(folder: &Path, hubs: Hubs<'_>, on_progress: OnProgress<'_>) -> Result<bool> {
    let begun = Staging::begin(folder, hubs.hugging_face, SEGMENTATION.repository, || {
        verify(folder).is_ok()
    });
    let Some(staging) = begun.await? else {
        return Ok(false);
    };
    let mut files = Vec::new();
    for (hub, pinned) in [(hubs.hugging_face, SEGMENTATION), (hubs.modelscope, VOICES)] {
        // The operator may have put one there that cannot be downloaded.
        let file = match pinned.is_in(folder) {
            true => folder.join(pinned.name()),
            false => staging.require_pinned(hub, &pinned, on_progress).await?,
        };
        files.push((file, pinned.name()));
    }
    let build = move |_: &Path, built: &Path| {
        files
            .into_iter()
            .try_for_each(|(file, name)| Ok(fs_err::copy(file, built.join(name)).map(drop)?))
    };
    staging.finish(build).await?;
    Ok(true)
}

/// Blocks.
pub fn load(folder: &Path) -> Result<Listener> {
    verify(folder)?;
    Ok(Listener {
        segmentation: OnnxModel::load(&folder.join(SEGMENTATION.name()))?,
        voices: CamPlusPlus::load(fs_err::read(folder.join(VOICES.name()))?)?,
    })
}
