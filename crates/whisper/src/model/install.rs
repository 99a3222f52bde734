//! Which files of a repository make a model.

use super::convert::{self, convert};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use video_mcp_core::Result;
use video_mcp_hub::{InstallProgress, OnProgress, Staging};

/// Fills the staging's target with the converted model.
pub async fn download_and_convert(staging: Staging, on_progress: OnProgress<'_>) -> Result<()> {
    for file in convert::JSON_SOURCES {
        staging.require(file, &|_| {}).await?;
    }
    // Repositories also hold other precisions and frameworks. One copy is enough.
    let weights = match staging.fetch("model.safetensors", on_progress).await? {
        Some(file) => vec![file],
        None => download_shards(&staging, on_progress).await?,
    };
    on_progress(InstallProgress::Converting);
    staging
        .finish(move |downloads, model| convert(downloads, &weights, model))
        .await
}

async fn download_shards(staging: &Staging, on_progress: OnProgress<'_>) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct ShardIndex {
        /// The file of each tensor.
        weight_map: BTreeMap<String, String>,
    }
    let index_file = staging.require("model.safetensors.index.json", on_progress);
    let json = fs_err::tokio::read(index_file.await?).await?;
    let index: ShardIndex = serde_json::from_slice(&json)?;
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    let mut shards = Vec::new();
    for name in names {
        shards.push(staging.require(&name, on_progress).await?);
    }
    Ok(shards)
}
