//! The SHA-256 of each file, which is read for it only once.

use crate::tasks::{Tasks, blocking, blocking_on};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::Arc;
use video_mcp_core::{Error, Result, VideoId, error};
use video_mcp_media::local::{LocalFile, Stamp, changed_while_read};
use video_mcp_store::journal::Journal;

const BLOCK_BYTES: usize = 256 << 10;
/// A shutdown waits for at most this much reading.
const BYTES_A_CALL: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn hex(self) -> String {
        hex::encode(self.0)
    }

    /// The id of a file with these bytes, wherever it is and however it came.
    pub fn video_id(self) -> VideoId {
        VideoId::local(&self.0)
    }
}

type Reading = Shared<BoxFuture<'static, Result<Hash>>>;

pub struct Hashes {
    journal: Arc<Journal>,
    tasks: Tasks,
    under_way: Mutex<HashMap<Stamp, Reading>>,
}

impl Hashes {
    pub fn new(journal: Arc<Journal>, tasks: Tasks) -> Self {
        Self {
            journal,
            tasks,
            under_way: Mutex::default(),
        }
    }

    /// The hash, if the file has not been touched since it was read.
    pub async fn known(&self, file: &Arc<LocalFile>) -> Result<Option<Hash>> {
        let file = file.clone();
        blocking_on(&self.journal, move |journal| {
            let stamp = file.stamp()?;
            Ok(journal
                .file_hash(&stamp.file_key(), &stamp.state_key())?
                .map(Hash))
        })
        .await
    }

    /// Reads the file unless its hash is known. The reading goes on if the caller stops waiting,
    /// and other callers share it.
    pub async fn of(self: &Arc<Self>, file: &Arc<LocalFile>) -> Result<Hash> {
        if let Some(hash) = self.known(file).await? {
            return Ok(hash);
        }
        let stamp = file.stamp()?;
        let start_reading = || {
            let task = self
                .tasks
                .spawn(self.clone().read_and_record(file.clone(), stamp));
            let stopped = || error!(Cancelled, "The server is stopping. Make the call again.");
            let outcome = async move { task.await.map_err(Error::internal)?.ok_or_else(stopped)? };
            outcome.boxed().shared()
        };
        let reading = self
            .under_way
            .lock()
            .entry(stamp)
            .or_insert_with(start_reading)
            .clone();
        reading.await
    }

    /// Forgets which files had this hash, given in hex.
    pub async fn forget(&self, hash: String) -> Result<()> {
        let hash = hex::decode(hash).unwrap_or_default();
        blocking_on(&self.journal, move |journal| {
            journal.forget_file_hash(&hash)
        })
        .await
    }

    async fn read_and_record(self: Arc<Self>, file: Arc<LocalFile>, stamp: Stamp) -> Result<Hash> {
        let hash = read(file, stamp).await;
        if let Ok(Hash(bytes)) = hash {
            let recorded = blocking_on(&self.journal, move |journal| {
                journal.set_file_hash(&stamp.file_key(), &stamp.state_key(), &bytes)
            });
            if let Err(cause) = recorded.await {
                tracing::warn!("a file will be read again: {}", cause.with_causes());
            }
        }
        self.under_way.lock().remove(&stamp);
        hash
    }
}

async fn read(file: Arc<LocalFile>, stamp: Stamp) -> Result<Hash> {
    tokio::time::sleep(stamp.time_to_settle()).await;
    let mut hasher = Sha256::new();
    for start in (0..file.size).step_by(BYTES_A_CALL as usize) {
        let file = file.clone();
        hasher = blocking(move || {
            let mut block = vec![0; BLOCK_BYTES];
            for offset in (start..file.size.min(start + BYTES_A_CALL)).step_by(BLOCK_BYTES) {
                hasher.update(file.read_into(&mut block, offset)?);
            }
            Ok(hasher)
        })
        .await?;
    }
    if file.stamp()? != stamp {
        return Err(changed_while_read());
    }
    Ok(Hash(hasher.finalize().into()))
}
