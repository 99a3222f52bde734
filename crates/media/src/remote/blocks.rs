//! A sparse copy of a stream, and the record of which blocks it holds.

use fs_err::os::unix::fs::FileExt;
use fs_err::{File, OpenOptions};
use parking_lot::Mutex;
use std::ops::Range;
use std::path::{Path, PathBuf};
use video_mcp_core::Result;

pub const BLOCK: u64 = 32 << 10;

pub struct Blocks {
    pub size: u64,
    file: File,
    /// One byte a block: 1 if it is present.
    present: Mutex<Vec<u8>>,
    record: PathBuf,
}

/// Whether `path` is a whole download, and not a sparse copy.
pub fn is_whole(path: &Path) -> bool {
    path.exists() && !record_of(path).exists()
}

fn record_of(path: &Path) -> PathBuf {
    path.with_extension("blocks")
}

fn read_write() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

impl Blocks {
    pub fn create(path: &Path, size: u64) -> Result<Self> {
        let record = record_of(path);
        let present = vec![0; size.div_ceil(BLOCK) as usize];
        // The record comes first: a file without one is taken for a whole download.
        fs_err::write(&record, &present)?;
        let file = read_write().create(true).truncate(true).open(path)?;
        file.set_len(size)?;
        Ok(Self {
            size,
            file,
            present: Mutex::new(present),
            record,
        })
    }

    pub fn reopen(path: &Path) -> Option<Self> {
        let record = record_of(path);
        let present = fs_err::read(&record).ok()?;
        let file = read_write().open(path).ok()?;
        let size = file.metadata().ok()?.len();
        (present.len() as u64 == size.div_ceil(BLOCK)).then(|| Self {
            size,
            file,
            present: Mutex::new(present),
            record,
        })
    }

    pub fn save(&self) -> Result<()> {
        self.file.sync_data()?;
        Ok(fs_err::write(&self.record, &*self.present.lock())?)
    }

    /// The run of absent blocks that starts with the one holding `offset`, up to `most` bytes.
    pub fn gap(&self, offset: u64, most: u64) -> Option<Range<u64>> {
        let first = offset / BLOCK;
        let present = self.present.lock();
        let absent = present[first as usize..]
            .iter()
            .take(most.div_ceil(BLOCK) as usize)
            .take_while(|&&held| held == 0);
        let end = ((first + absent.count() as u64) * BLOCK).min(self.size);
        (end > first * BLOCK).then_some(first * BLOCK..end)
    }

    /// Stores whole blocks.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset)?;
        let end = (offset + bytes.len() as u64).div_ceil(BLOCK);
        self.present.lock()[(offset / BLOCK) as usize..end as usize].fill(1);
        Ok(())
    }

    /// From `offset` to the end of its block, which must be present.
    pub fn read(&self, offset: u64) -> Result<Vec<u8>> {
        let end = ((offset / BLOCK + 1) * BLOCK).min(self.size);
        let mut bytes = vec![0; (end - offset) as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}
