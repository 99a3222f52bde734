//! Folders that expire: prepared frames, uploads and retained downloads. The library is not here, so
//! nothing in this file can touch it.

use crate::files;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tempfile::TempDir;
use video_mcp_core::{Result, VideoId};

/// Its modification time is when the folder was last asked for.
const LABEL: &str = "label.json";

#[derive(Clone, Serialize, Deserialize)]
struct Label {
    video_id: VideoId,
    lifetime_ms: u64,
    bytes: u64,
}

struct Slot {
    label: Label,
    asked: SystemTime,
    users: Arc<()>,
}

impl Slot {
    fn expires(&self) -> SystemTime {
        self.asked + Duration::from_millis(self.label.lifetime_ms)
    }

    fn in_use(&self) -> bool {
        Arc::strong_count(&self.users) > 1
    }

    fn is_gone(&self) -> bool {
        !self.in_use() && self.expires() <= SystemTime::now()
    }
}

/// While one of these exists, its folder is neither expired nor evicted.
#[derive(Clone)]
pub struct Held {
    pub folder: PathBuf,
    expires: SystemTime,
    _user: Arc<()>,
}

impl Held {
    /// Unix milliseconds.
    pub fn expires_at_ms(&self) -> i64 {
        self.expires
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as i64
    }
}

pub struct Shelf {
    root: PathBuf,
    scratch: PathBuf,
    slots: Mutex<HashMap<String, Slot>>,
}

impl Shelf {
    pub(crate) fn open(root: &Path, scratch: &Path) -> Result<Self> {
        files::private_folder(root)?;
        let mut slots = HashMap::new();
        for name in files::names(root)? {
            let file = root.join(&name).join(LABEL);
            match (
                files::read_json(&file),
                file.metadata().and_then(|file| file.modified()),
            ) {
                (Ok(Some(label)), Ok(asked)) => drop(slots.insert(
                    name,
                    Slot {
                        label,
                        asked,
                        users: Arc::default(),
                    },
                )),
                _ => drop(files::discard(&root.join(name), scratch)?),
            }
        }
        Ok(Self {
            root: root.to_owned(),
            scratch: scratch.to_owned(),
            slots: Mutex::new(slots),
        })
    }

    /// Publishes a scratch folder whole, in place of any that had the name.
    pub fn put(
        &self,
        name: &str,
        video_id: &VideoId,
        staged: TempDir,
        lifetime: Duration,
    ) -> Result<Held> {
        let label = Label {
            video_id: video_id.clone(),
            lifetime_ms: lifetime.as_millis() as u64,
            bytes: files::disk_usage(staged.path()),
        };
        files::write_atomically(
            &staged.path().join(LABEL),
            &serde_json::to_vec(&label)?,
            &self.scratch,
        )?;
        let mut slots = self.slots.lock();
        files::discard(&self.root.join(name), &self.scratch)?;
        files::publish(staged, &self.root.join(name))?;
        let users = slots
            .remove(name)
            .map(|slot| slot.users)
            .unwrap_or_default();
        let slot = slots.entry(name.to_owned()).or_insert(Slot {
            label,
            asked: SystemTime::now(),
            users,
        });
        Ok(self.renew(name, slot))
    }

    /// Asking for a folder starts its lifetime again.
    pub fn get(&self, name: &str) -> Option<Held> {
        self.slots
            .lock()
            .get_mut(name)
            .filter(|slot| !slot.is_gone())
            .map(|slot| self.renew(name, slot))
    }

    /// Like [`Self::get`], but renews nothing.
    pub fn peek(&self, name: &str) -> Option<Held> {
        self.slots
            .lock()
            .get(name)
            .filter(|slot| !slot.is_gone())
            .map(|slot| self.hold(name, slot))
    }

    /// The names and folders that belong to a video. Looking renews nothing.
    pub fn of_video(&self, id: &VideoId) -> Vec<(String, PathBuf)> {
        let slots = self.slots.lock();
        let owned = slots
            .iter()
            .filter(|(_, slot)| slot.label.video_id == *id && !slot.is_gone());
        let mut found: Vec<_> = owned
            .map(|(name, _)| (name.clone(), self.root.join(name)))
            .collect();
        found.sort();
        found
    }

    pub fn names(&self) -> Vec<String> {
        self.slots.lock().keys().cloned().collect()
    }

    /// Adds a file to a published folder.
    pub fn write(&self, held: &Held, name: &str, bytes: &[u8]) -> Result<()> {
        files::write_atomically(&held.folder.join(name), bytes, &self.scratch)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let mut slots = self.slots.lock();
        slots.remove(name);
        files::discard(&self.root.join(name), &self.scratch).map(drop)
    }

    /// Removes what has expired, then the longest unasked until the rest fit in `budget` bytes.
    pub fn sweep(&self, budget: u64) -> Result<()> {
        let mut slots = self.slots.lock();
        let mut total: u64 = slots.values().map(|slot| slot.label.bytes).sum();
        let idle = slots.iter().filter(|(_, slot)| !slot.in_use());
        let mut idle: Vec<_> = idle
            .map(|(name, slot)| (!slot.is_gone(), slot.asked, slot.label.bytes, name.clone()))
            .collect();
        idle.sort();
        for (current, _, bytes, name) in idle {
            if current && total <= budget {
                break;
            }
            files::discard(&self.root.join(&name), &self.scratch)?;
            slots.remove(&name);
            total -= bytes;
        }
        Ok(())
    }

    fn renew(&self, name: &str, slot: &mut Slot) -> Held {
        slot.asked = SystemTime::now();
        // If this fails, the folder only expires early after a restart.
        let _ = std::fs::File::open(self.root.join(name).join(LABEL))
            .and_then(|label| label.set_modified(slot.asked));
        self.hold(name, slot)
    }

    fn hold(&self, name: &str, slot: &Slot) -> Held {
        Held {
            folder: self.root.join(name),
            expires: slot.expires(),
            _user: slot.users.clone(),
        }
    }
}
