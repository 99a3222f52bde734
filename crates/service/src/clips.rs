//! Clips: making them, and finding one by the secret in its link.

use crate::disk::Disk;
use crate::jobs::Slots;
use crate::tasks::blocking_on;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tempfile::TempDir;
use video_mcp_core::{Result, VideoId, random_hex};
use video_mcp_store::shelf::Shelf;
use video_mcp_store::{Store, now_ms};

/// Begins the path of each link.
pub const CLIPS_PATH: &str = "/clips/";
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// An encoder spreads over all the cores by itself.
const AT_ONCE: usize = 2;

pub struct Clips {
    shelf: Arc<Shelf>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) slots: Slots,
    origin: OnceLock<String>,
}

pub struct ClipFile {
    pub path: PathBuf,
    pub expires_at_ms: i64,
}

/// A clip's name is a secret and an extension. Whoever knows it may have the clip.
pub(crate) fn new_name(has_picture: bool) -> String {
    format!(
        "{}.{}",
        random_hex(),
        if has_picture { "mp4" } else { "m4a" }
    )
}

fn folder_of(name: &str) -> String {
    format!("clip-{}", name.split('.').next().unwrap_or_default())
}

impl Clips {
    pub(crate) fn new(store: &Store, disk: &Arc<Disk>) -> Self {
        Self {
            shelf: store.shelf.clone(),
            disk: disk.clone(),
            slots: Slots::new(AT_ONCE),
            origin: OnceLock::new(),
        }
    }

    /// Says where the daemon serves HTTP, for the links of callers who come another way.
    pub fn set_origin(&self, origin: String) {
        let _ = self.origin.set(origin);
    }

    /// `folder` holds the file `name`.
    pub(crate) async fn publish(&self, name: &str, id: &VideoId, folder: TempDir) -> Result<()> {
        let (name, id) = (folder_of(name), id.clone());
        // While it is held, the cache makes its room from others.
        let _held = blocking_on(&self.shelf, move |shelf| {
            shelf.put(&name, &id, folder, LIFETIME)
        })
        .await?;
        self.disk.evict().await;
        Ok(())
    }

    /// Looking renews nothing, so a link expires when it was said to. `name` may be any text.
    pub fn find(&self, name: &str) -> Option<ClipFile> {
        let held = self.shelf.peek(&folder_of(name))?;
        let expires_at_ms = held.expires_at_ms();
        let is_clip = matches!(name.split_once('.'), Some((_, "mp4" | "m4a")));
        (is_clip && expires_at_ms > now_ms()).then(|| ClipFile {
            path: held.folder.join(name),
            expires_at_ms,
        })
    }

    /// Where the caller's `origin` is unknown and nothing serves HTTP, the link is to the file.
    pub(crate) fn link(&self, name: &str, file: &ClipFile, origin: Option<&str>) -> String {
        match origin.or(self.origin.get().map(String::as_str)) {
            Some(origin) => format!("{origin}{CLIPS_PATH}{name}"),
            None => url::Url::from_file_path(&file.path)
                .map_or(file.path.display().to_string(), String::from),
        }
    }

    pub(crate) async fn remove(&self, name: &str) -> Result<()> {
        let name = folder_of(name);
        blocking_on(&self.shelf, move |shelf| shelf.remove(&name)).await
    }
}
