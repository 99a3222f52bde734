//! What the file system says of a file, which tells whether it has been written to.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Linux reads the clock for a file's times once a tick, and its slowest tick is this long.
const FINE_CLOCK_STEP: Duration = Duration::from_millis(11);
/// FAT keeps times to two seconds, and some other file systems to one.
const COARSE_CLOCK_STEP: Duration = Duration::from_secs(2);

/// A file in one state. A program can put `modified` back after a write, but not `changed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    device: u64,
    inode: u64,
    pub size: u64,
    pub modified: FileTime,
    changed: FileTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileTime {
    pub seconds: i64,
    pub nanoseconds: i64,
}

impl std::fmt::Display for FileTime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{:09}", self.seconds, self.nanoseconds)
    }
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.len(),
            modified: FileTime {
                seconds: metadata.mtime(),
                nanoseconds: metadata.mtime_nsec(),
            },
            changed: FileTime {
                seconds: metadata.ctime(),
                nanoseconds: metadata.ctime_nsec(),
            },
        }
    }

    /// Names the file, whatever its path and content.
    pub fn file_key(&self) -> String {
        format!("{} {}", self.device, self.inode)
    }

    /// Names the file's state.
    pub fn state_key(&self) -> String {
        format!("{} {} {}", self.size, self.modified, self.changed)
    }

    /// How long a further write could still leave the same stamp. Bytes that are read after that
    /// are this stamp's for good.
    pub fn time_to_settle(&self) -> Duration {
        let FileTime {
            seconds,
            nanoseconds,
        } = self.changed;
        let step = if nanoseconds == 0 {
            COARSE_CLOCK_STEP
        } else {
            FINE_CLOCK_STEP
        };
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        step.saturating_sub(now.saturating_sub(changed))
    }
}
