//! Builds a model in a hidden folder, and gives it its name only when it is whole.

use crate::OnProgress;
use crate::download::{Pinned, Repository};
use std::fs::TryLockError;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use video_mcp_core::{Error, Result, error};

const LOCK_POLL: Duration = Duration::from_millis(200);

/// A hidden folder beside a model's own, held by one installer at a time. What it has downloaded
/// stays there after a failure, so the next install resumes.
pub struct Staging {
    repository: Repository,
    downloads: PathBuf,
    target: PathBuf,
    _lock: fs_err::File,
}

impl Staging {
    /// Prepares to fill `target` from a repository of the hub at `endpoint`. Returns `None` if
    /// `is_installed` holds, at once or after another installer has had its turn.
    pub async fn begin(
        target: &Path,
        endpoint: &str,
        repository: &str,
        is_installed: impl Fn() -> bool,
    ) -> Result<Option<Self>> {
        // The first look takes no lock, since a folder of installed models may be read-only.
        if is_installed() {
            return Ok(None);
        }
        let name = target.file_name().unwrap_or_default().display();
        let downloads = target.with_file_name(format!(".{name}.download"));
        let lock_path = target.with_file_name(format!(".{name}.lock"));
        fs_err::tokio::create_dir_all(target.parent().unwrap_or(target)).await?;
        let lock = fs_err::File::create(lock_path)?;
        while let Err(TryLockError::WouldBlock) = lock.file().try_lock() {
            tokio::time::sleep(LOCK_POLL).await;
        }
        if is_installed() {
            return Ok(None);
        }
        fs_err::tokio::create_dir_all(&downloads).await?;
        Ok(Some(Self {
            repository: Repository::new(endpoint, repository, "main")?,
            downloads,
            target: target.to_owned(),
            _lock: lock,
        }))
    }

    /// Downloads a file of the repository, and returns its path. `None` if there is no such file.
    pub async fn fetch(&self, name: &str, on_progress: OnProgress<'_>) -> Result<Option<PathBuf>> {
        self.repository
            .fetch(name, None, &self.downloads, on_progress)
            .await
    }

    /// As [`Self::fetch`], for a file that the model cannot do without.
    pub async fn require(&self, name: &str, on_progress: OnProgress<'_>) -> Result<PathBuf> {
        self.fetch(name, on_progress).await?.ok_or_else(|| {
            error!(
                DownloadFailed,
                "The model hub has no {name} for this model. \
                 Check HF_ENDPOINT, or choose another model."
            )
        })
    }

    /// Downloads a file from any hub, and refuses any other bytes.
    pub async fn require_pinned(
        &self,
        endpoint: &str,
        pinned: &Pinned,
        on_progress: OnProgress<'_>,
    ) -> Result<PathBuf> {
        let repository = Repository::new(endpoint, pinned.repository, pinned.revision)?;
        let file = repository.fetch(
            pinned.file,
            Some(pinned.sha256),
            &self.downloads,
            on_progress,
        );
        file.await?
            .ok_or_else(|| Error::internal("a pinned file is not looked up"))
    }

    /// Calls `build` with the folder of downloads and an empty folder to fill. That folder then
    /// takes the target's place, and whatever was there is removed. `build` may block.
    pub async fn finish(
        self,
        build: impl FnOnce(&Path, &Path) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let span = tracing::Span::current();
        tokio::task::spawn_blocking(move || span.in_scope(|| self.build_and_swap(build)))
            .await
            .map_err(Error::internal)?
    }

    fn build_and_swap(self, build: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<()> {
        let built = self.downloads.join("model");
        remove_if_present(&built)?;
        fs_err::create_dir(&built)?;
        build(&self.downloads, &built)?;
        for file in fs_err::read_dir(&built)? {
            fs_err::File::open(file?.path())?.sync_all()?;
        }
        remove_if_present(&self.target)?;
        fs_err::rename(built, &self.target)?;
        Ok(fs_err::remove_dir_all(&self.downloads)?)
    }
}

/// Of a symbolic link only the link goes, never the folder that it points to.
fn remove_if_present(path: &Path) -> std::io::Result<()> {
    match fs_err::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_file(path),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) => Err(cause),
    }
}
