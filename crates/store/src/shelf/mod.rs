//! Folders that expire: prepared frames, clips, uploads and retained downloads. The library is not here,
//! so nothing in this module can touch it.

mod label;

use crate::scratch::Discarded;
use crate::{Scratch, files, records};
use label::{Entry, LABEL, LabelRecord};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tempfile::TempDir;
use video_mcp_core::{Result, VideoId, fail};

/// Whether a name inside a shelved folder is the shelf's own bookkeeping, which a copy should skip.
pub fn is_shelf_file(name: &str) -> bool {
    name == LABEL
}

/// Named folders, each of which goes some time after it was last asked for.
pub struct Shelf {
    root: PathBuf,
    scratch: Arc<Scratch>,
    /// Async threads take this lock, so it is never held while the disk is used.
    slots: Mutex<HashMap<String, Slot>>,
    /// Held while folders gain or lose their names, but not while they are deleted.
    renaming: Mutex<()>,
}

/// While one of these exists, its folder is neither expired nor evicted.
#[derive(Clone)]
pub struct Held {
    pub folder: PathBuf,
    expires: SystemTime,
    _user: Arc<()>,
}

impl Held {
    /// When the folder expires unless it is asked for again, in Unix milliseconds.
    pub fn expires_at_ms(&self) -> i64 {
        let since_epoch = self.expires.duration_since(SystemTime::UNIX_EPOCH);
        since_epoch.unwrap_or_default().as_millis() as i64
    }
}

struct Slot {
    label: LabelRecord,
    asked: SystemTime,
    users: Arc<()>,
}

impl Slot {
    fn new(label: LabelRecord, asked: SystemTime) -> Self {
        Self {
            label,
            asked,
            users: Arc::default(),
        }
    }

    fn expires(&self) -> SystemTime {
        self.asked + Duration::from_millis(self.label.lifetime_ms)
    }

    fn in_use(&self) -> bool {
        Arc::strong_count(&self.users) > 1
    }

    fn is_live(&self) -> bool {
        self.in_use() || self.expires() > SystemTime::now()
    }

    fn hold(&self, folder: PathBuf) -> Held {
        Held {
            folder,
            expires: self.expires(),
            _user: self.users.clone(),
        }
    }
}

impl Shelf {
    /// Removes our folders that have lost their label. Anything that is not ours is left alone.
    pub(crate) fn open(root: &Path, scratch: Arc<Scratch>) -> Result<Self> {
        files::private_folder(root)?;
        let mut slots = HashMap::new();
        for name in files::names(root)? {
            let path = root.join(&name);
            match label::examine(root, &name) {
                Ok(Entry::Ours { label, asked }) => {
                    slots.insert(name, Slot::new(label, asked));
                }
                Ok(Entry::Broken) => files::remove(&path)?,
                Ok(Entry::Newer) => tracing::warn!("{}", records::from_newer_release(&path)),
                Ok(Entry::Foreign) => {
                    tracing::warn!("{} is not video-mcp's, and is left alone", path.display());
                }
                Err(cause) => tracing::warn!("{} is left alone: {cause}", path.display()),
            }
        }
        Ok(Self {
            root: root.to_owned(),
            scratch,
            slots: Mutex::new(slots),
            renaming: Mutex::new(()),
        })
    }

    /// Publishes a scratch folder whole, in place of any of ours that had the name.
    pub fn put(
        &self,
        name: &str,
        video_id: &VideoId,
        staged: TempDir,
        lifetime: Duration,
    ) -> Result<Held> {
        let label = LabelRecord {
            name: Some(name.to_owned()),
            video_id: video_id.clone(),
            lifetime_ms: lifetime.as_millis() as u64,
            bytes: files::disk_usage(staged.path()),
        };
        let json = records::encode(&label)?;
        self.scratch
            .write(&staged.path().join(LABEL), json.as_bytes())?;

        let folder = self.root.join(name);
        let renaming = self.renaming.lock();
        self.check_replaceable(name)?;
        let replaced = self.scratch.discard(&folder)?;
        let published = files::publish(staged, &folder);
        let held = {
            let mut slots = self.slots.lock();
            let earlier = slots.remove(name);
            published.map(|()| {
                let mut slot = Slot::new(label, SystemTime::now());
                if let Some(earlier) = earlier {
                    slot.users = earlier.users;
                }
                slots.entry(name.to_owned()).or_insert(slot).hold(folder)
            })
        };
        drop(renaming);
        replaced.map_or(Ok(()), Discarded::delete)?;
        held
    }

    /// Holds a folder, and starts its lifetime again. Quick: it touches one file.
    pub fn get(&self, name: &str) -> Option<Held> {
        let now = SystemTime::now();
        let held = {
            let mut slots = self.slots.lock();
            let slot = slots.get_mut(name).filter(|slot| slot.is_live())?;
            slot.asked = now;
            slot.hold(self.root.join(name))
        };
        // If this fails, the folder only expires early after a restart.
        let _ =
            std::fs::File::open(held.folder.join(LABEL)).and_then(|file| file.set_modified(now));
        Some(held)
    }

    /// Like [`Self::get`], but renews nothing. Quick.
    pub fn peek(&self, name: &str) -> Option<Held> {
        let slots = self.slots.lock();
        let slot = slots.get(name).filter(|slot| slot.is_live())?;
        Some(slot.hold(self.root.join(name)))
    }

    /// The name and path of each of a video's folders, in order of name. Renews nothing. Quick.
    pub fn of_video(&self, id: &VideoId) -> Vec<(String, PathBuf)> {
        let mut found: Vec<_> = (self.slots.lock().iter())
            .filter(|(_, slot)| slot.label.video_id == *id && slot.is_live())
            .map(|(name, _)| (name.clone(), self.root.join(name)))
            .collect();
        found.sort();
        found
    }

    /// Every folder's name, with those that have expired since the last sweep. Quick.
    pub fn names(&self) -> Vec<String> {
        self.slots.lock().keys().cloned().collect()
    }

    /// Adds a file to a published folder, or replaces one.
    pub fn write(&self, held: &Held, name: &str, bytes: &[u8]) -> Result<()> {
        self.scratch.write(&held.folder.join(name), bytes)
    }

    /// Deletes a folder if the shelf has it, even while it is held. Works on a full disk.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.remove_chosen(|_| vec![name.to_owned()])
    }

    /// Deletes all of a video's folders, with the expired ones that [`Self::of_video`] leaves out.
    pub fn remove_video(&self, id: &VideoId) -> Result<()> {
        self.remove_chosen(|slots| {
            let owned = slots.iter().filter(|(_, slot)| slot.label.video_id == *id);
            owned.map(|(name, _)| name.clone()).collect()
        })
    }

    /// Deletes what has expired, then the longest unasked until the rest fit in `budget` bytes.
    pub fn sweep(&self, budget: u64) -> Result<()> {
        self.remove_chosen(|slots| {
            let mut total: u64 = slots.values().map(|slot| slot.label.bytes).sum();
            let mut idle: Vec<_> = slots.iter().filter(|(_, slot)| !slot.in_use()).collect();
            idle.sort_by_cached_key(|(_, slot)| (slot.is_live(), slot.asked));
            let mut chosen = Vec::new();
            for (name, slot) in idle {
                if slot.is_live() && total <= budget {
                    break;
                }
                total -= slot.label.bytes;
                chosen.push(name.clone());
            }
            chosen
        })
    }

    /// One folder that cannot be deleted does not keep the others. The first failure is returned.
    fn remove_chosen(
        &self,
        choose: impl FnOnce(&HashMap<String, Slot>) -> Vec<String>,
    ) -> Result<()> {
        let renaming = self.renaming.lock();
        let mut slots = self.slots.lock();
        let mut names = choose(&slots);
        names.retain(|name| slots.remove(name).is_some());
        drop(slots);
        let discarded: Vec<_> = names
            .iter()
            .map(|name| self.scratch.discard(&self.root.join(name)))
            .collect();
        drop(renaming);
        let mut outcome = Ok(());
        for folder in discarded {
            let deleted = folder.and_then(|folder| folder.map_or(Ok(()), Discarded::delete));
            outcome = outcome.and(deleted);
        }
        outcome
    }

    fn check_replaceable(&self, name: &str) -> Result<()> {
        let path = self.root.join(name);
        if self.slots.lock().contains_key(name) || path.symlink_metadata().is_err() {
            return Ok(());
        }
        match label::examine(&self.root, name)? {
            Entry::Ours { .. } | Entry::Broken => Ok(()),
            Entry::Newer => Err(records::from_newer_release(&path)),
            Entry::Foreign => fail!(
                InvalidArgument,
                "{} is not video-mcp's. Move it, or set VIDEO_MCP_CACHE_DIR to another folder.",
                path.display()
            ),
        }
    }
}
