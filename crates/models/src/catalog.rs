//! The folder of models: which are whole, opening them, and installing the rest.

use crate::{ModelFolder, ModelKind, WEIGHTS_FILE};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use video_mcp_core::{Error, Result};
use video_mcp_hub::{OnProgress, Staging};
use video_mcp_speech::ModelName;

/// The installed models, and the hub that the others come from.
pub struct Catalog<Kind> {
    models_folder: PathBuf,
    hub_endpoint: String,
    opened: Mutex<HashMap<ModelName, Stamped<Arc<ModelFolder<Kind>>>>>,
    is_whole: Mutex<HashMap<ModelName, Stamped<bool>>>,
}

impl<Kind: ModelKind> Catalog<Kind> {
    /// Reads nothing yet. The folder need not exist.
    pub fn new(models_folder: PathBuf, hub_endpoint: String) -> Self {
        Self {
            models_folder,
            hub_endpoint,
            opened: Mutex::default(),
            is_whole: Mutex::default(),
        }
    }

    /// Whether the model has all its files, with none cut short. It blocks for some milliseconds
    /// the first time, and again after the files change.
    pub fn is_installed(&self, name: &ModelName) -> bool {
        let folder = self.folder_of(name);
        let stamp = Stamp::of(&folder, Kind::FILES);
        if let Some(known) = self.is_whole.lock().get(name)
            && known.stamp == stamp
        {
            return known.value;
        }
        // The operator's own folder may go without what is seldom needed.
        let has_the_rest = || name.is_folder() || Kind::has_the_rest(&folder);
        let value = ModelFolder::<Kind>::open(name, &folder).is_ok() && has_the_rest();
        let verdict = Stamped { stamp, value };
        self.is_whole.lock().insert(name.clone(), verdict);
        value
    }

    /// Installs or repairs a model, and returns whether there was anything to do. The operator's
    /// own folder is only checked.
    pub async fn install(&self, name: &ModelName, on_progress: OnProgress<'_>) -> Result<bool> {
        let folder = self.folder_of(name);
        if name.is_folder() {
            return ModelFolder::<Kind>::open(name, &folder).map(|_| false);
        }
        let repository = Kind::repository(name);
        let is_installed = || self.is_installed(name);
        let begun = Staging::begin(&folder, &self.hub_endpoint, &repository, is_installed);
        match begun.await? {
            Some(staging) => Kind::install(staging, on_progress).await?,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Gives the same `Arc` each time, by which the scheduler knows the model. So a model that is
    /// in memory keeps working if its files go.
    pub async fn open(self: &Arc<Self>, name: &ModelName) -> Result<Arc<ModelFolder<Kind>>> {
        let known = self
            .opened
            .lock()
            .get(name)
            .map(|known| known.value.clone());
        match known {
            Some(known) => Ok(known),
            None => self.reopen(name).await,
        }
    }

    /// As [`Self::open`], but reads the files again if they have changed.
    pub async fn reopen(self: &Arc<Self>, name: &ModelName) -> Result<Arc<ModelFolder<Kind>>> {
        let (catalog, name, span) = (self.clone(), name.clone(), tracing::Span::current());
        let read = tokio::task::spawn_blocking(move || span.in_scope(|| catalog.read(&name)));
        read.await.map_err(Error::internal)?
    }

    fn read(&self, name: &ModelName) -> Result<Arc<ModelFolder<Kind>>> {
        let folder = self.folder_of(name);
        let stamp = Stamp::of(&folder, Kind::FILES);
        let mut opened = self.opened.lock();
        if let Some(known) = opened.get(name).filter(|known| known.stamp == stamp) {
            return Ok(known.value.clone());
        }
        opened.remove(name);
        let files = Arc::new(ModelFolder::<Kind>::open(name, &folder)?);
        let value = files.clone();
        opened.insert(name.clone(), Stamped { stamp, value });
        Ok(files)
    }

    /// The operator's own folder is an absolute path, which replaces ours.
    fn folder_of(&self, name: &ModelName) -> PathBuf {
        self.models_folder.join(name.as_str())
    }
}

/// Something learnt from a model's files, which holds while they stay as they were.
struct Stamped<T> {
    stamp: Stamp,
    value: T,
}

/// The version of each file that a model's folder may hold.
#[derive(PartialEq)]
struct Stamp(Vec<Option<FileVersion>>);

#[derive(PartialEq)]
struct FileVersion {
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(folder: &Path, files: &[&str]) -> Self {
        Self(
            files
                .iter()
                .chain(&[WEIGHTS_FILE])
                .map(|name| {
                    let metadata = folder.join(name).metadata().ok()?;
                    Some(FileVersion {
                        bytes: metadata.len(),
                        modified: metadata.modified().ok(),
                    })
                })
                .collect(),
        )
    }
}
