//! The folder of models: which are whole, opening them, and installing the rest.

use super::{
    CONFIG_FILE, ModelFiles, TOKENIZER_FILE, VOCABULARY_JSON_FILE, VOCABULARY_TEXT_FILE,
    WEIGHTS_FILE, install,
};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use video_mcp_core::Result;
use video_mcp_hub::{OnProgress, Staging, is_whole_json};
use video_mcp_speech::ModelName;

/// The installed models, and the hub that the others come from.
pub struct Catalog {
    models_folder: PathBuf,
    hub_endpoint: String,
    opened: Mutex<HashMap<ModelName, Stamped<Arc<ModelFiles>>>>,
    is_whole: Mutex<HashMap<ModelName, Stamped<bool>>>,
}

impl Catalog {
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
        let stamp = Stamp::of(&folder);
        if let Some(known) = self.is_whole.lock().get(name)
            && known.stamp == stamp
        {
            return known.value;
        }
        // Only hotwords need the tokenizer, so the operator's own folder may go without.
        let has_tokenizer = || name.is_folder() || is_whole_json(&folder.join(TOKENIZER_FILE));
        let value = ModelFiles::open(name, &folder).is_ok() && has_tokenizer();
        let verdict = Stamped { stamp, value };
        self.is_whole.lock().insert(name.clone(), verdict);
        value
    }

    /// Installs or repairs a model, and returns whether there was anything to do. The operator's
    /// own folder is only checked.
    pub async fn install(&self, name: &ModelName, on_progress: OnProgress<'_>) -> Result<bool> {
        let folder = self.folder_of(name);
        if name.is_folder() {
            return ModelFiles::open(name, &folder).map(|_| false);
        }
        let repository = install::repository_of(name);
        let is_installed = || self.is_installed(name);
        let begun = Staging::begin(&folder, &self.hub_endpoint, &repository, is_installed);
        match begun.await? {
            Some(staging) => install::download_and_convert(staging, on_progress).await?,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Gives the same `Arc` each time, by which the scheduler knows the model. So a model that is
    /// in memory keeps working if its files go. Blocks the first time.
    pub(crate) fn open(&self, name: &ModelName) -> Result<Arc<ModelFiles>> {
        let known = self
            .opened
            .lock()
            .get(name)
            .map(|known| known.value.clone());
        known.map_or_else(|| self.reopen(name), Ok)
    }

    /// As [`Self::open`], but reads the files again if they have changed.
    pub(crate) fn reopen(&self, name: &ModelName) -> Result<Arc<ModelFiles>> {
        let folder = self.folder_of(name);
        let stamp = Stamp::of(&folder);
        let mut opened = self.opened.lock();
        if let Some(known) = opened.get(name).filter(|known| known.stamp == stamp) {
            return Ok(known.value.clone());
        }
        opened.remove(name);
        let files = Arc::new(ModelFiles::open(name, &folder)?);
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
struct Stamp([Option<FileVersion>; 5]);

#[derive(PartialEq)]
struct FileVersion {
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(folder: &Path) -> Self {
        let names = [
            WEIGHTS_FILE,
            CONFIG_FILE,
            TOKENIZER_FILE,
            VOCABULARY_JSON_FILE,
            VOCABULARY_TEXT_FILE,
        ];
        Self(names.map(|name| {
            let metadata = folder.join(name).metadata().ok()?;
            Some(FileVersion {
                bytes: metadata.len(),
                modified: metadata.modified().ok(),
            })
        }))
    }
}
