//! Installs a model: downloads it, converts it, and only then gives it its name.

use super::download::Hub;
use super::{ModelName, convert};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use video_mcp_core::{Error, Result, error};

#[derive(Clone, Debug)]
pub enum Progress {
    Downloading { bytes: u64, total: u64 },
    Converting,
}

pub type Report<'a> = &'a (dyn Fn(Progress) + Sync);

/// Returns whether there was anything to do.
pub async fn install(
    name: &ModelName,
    models: &Path,
    endpoint: &str,
    report: Report<'_>,
) -> Result<bool> {
    if name.is_installed(models) {
        return Ok(false);
    }
    let Some(staging) = Staging::begin(&name.folder(models), endpoint, &name.repository()).await?
    else {
        return Ok(false);
    };
    for file in ["config.json", "generation_config.json", "tokenizer.json"] {
        staging.require(file, &|_| {}).await?;
    }
    // Repositories also hold other precisions and frameworks. One copy is enough.
    let weights = match staging.fetch("model.safetensors", report).await? {
        Some(file) => vec![file],
        None => {
            #[derive(serde::Deserialize)]
            struct Index {
                weight_map: BTreeMap<String, String>,
            }
            let index = tokio::fs::read(
                staging
                    .require("model.safetensors.index.json", report)
                    .await?,
            )
            .await?;
            let mut shards = Vec::new();
            for shard in serde_json::from_slice::<Index>(&index)?
                .weight_map
                .into_values()
                .collect::<BTreeSet<_>>()
            {
                shards.push(staging.require(&shard, report).await?);
            }
            shards
        }
    };
    report(Progress::Converting);
    staging
        .finish(move |downloads, model| convert(downloads, &weights, model))
        .await?;
    Ok(true)
}

/// A hidden folder beside the model's, held by one installer at a time.
pub(crate) struct Staging {
    hub: Hub,
    downloads: PathBuf,
    target: PathBuf,
    _lock: File,
}

impl Staging {
    /// Waits for any other installer. `None` if that one did the job.
    pub async fn begin(target: &Path, endpoint: &str, repository: &str) -> Result<Option<Self>> {
        let hidden = |suffix| {
            target.with_file_name(format!(
                ".{}.{suffix}",
                target.file_name().unwrap_or_default().display()
            ))
        };
        let (downloads, lock_file) = (hidden("download"), hidden("lock"));
        tokio::fs::create_dir_all(target.parent().unwrap_or(target)).await?;
        let lock = File::create(lock_file)?;
        while let Err(std::fs::TryLockError::WouldBlock) = lock.try_lock() {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
        if target
            .read_dir()
            .is_ok_and(|mut files| files.next().is_some())
        {
            return Ok(None);
        }
        tokio::fs::create_dir_all(&downloads).await?;
        Ok(Some(Self {
            hub: Hub::new(endpoint, repository)?,
            downloads,
            target: target.to_owned(),
            _lock: lock,
        }))
    }

    async fn fetch(&self, name: &str, report: Report<'_>) -> Result<Option<PathBuf>> {
        self.hub
            .fetch(name, &self.downloads, &|bytes, total| {
                report(Progress::Downloading { bytes, total })
            })
            .await
    }

    pub async fn require(&self, name: &str, report: Report<'_>) -> Result<PathBuf> {
        let absent = || {
            error!(
                DownloadFailed,
                "The model hub has no {name} for this model. Check HF_ENDPOINT, or choose another model."
            )
        };
        self.fetch(name, report).await?.ok_or_else(absent)
    }

    /// `build` fills the model's folder from the downloads.
    pub async fn finish(
        self,
        build: impl FnOnce(&Path, &Path) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let finish = move || {
            let model = self.downloads.join("model");
            std::fs::create_dir_all(&model)?;
            build(&self.downloads, &model)?;
            for file in model.read_dir()? {
                File::open(file?.path())?.sync_all()?;
            }
            std::fs::rename(model, &self.target)?;
            std::fs::remove_dir_all(&self.downloads)?;
            drop(self);
            Ok(())
        };
        tokio::task::spawn_blocking(finish)
            .await
            .map_err(Error::internal)?
    }
}
