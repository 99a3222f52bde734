//! Whether speech can be recognised, and what becomes of jobs while it cannot.

use super::Speech;
use video_mcp_core::{Code, Error};
use video_mcp_speech::LaneReport;

pub enum Health {
    /// That includes being busy with installing or loading the resident model.
    Good,
    /// A GPU has failed, and another or the CPU does its work.
    Degraded(Error),
    /// The resident model could not be installed, or no device can run it.
    Down(Error),
}

impl Speech {
    pub fn health(&self) -> Health {
        let failure = self.resident.borrow().failure().cloned();
        if let Some(cause) = failure.or_else(|| self.recognizer.health().err()) {
            return Health::Down(cause);
        }
        let lanes = self.recognizer.lanes();
        let failure = lanes.iter().find_map(LaneReport::failure);
        failure.cloned().map_or(Health::Good, Health::Degraded)
    }

    /// Returns once every lane has failed, with the reason. A lack of memory counts only at start,
    /// since a card that has once held the model may have room again.
    pub async fn device_failure(&self) -> Error {
        let mut resident = self.resident.subscribe();
        let mut has_worked = false;
        loop {
            has_worked |= resident.borrow_and_update().is_ready();
            let is_final = |cause: &&Error| !has_worked || cause.code != Code::OutOfMemory;
            let lanes = self.recognizer.lanes();
            let failures = lanes.iter().map(|lane| lane.failure().filter(is_final));
            if let Some(failures) = failures.collect::<Option<Vec<_>>>()
                && let Some(&first) = failures.first()
            {
                return first.clone();
            }
            // It cannot fail, since `self` holds the sender.
            let _ = resident.changed().await;
        }
    }

    /// A job is not to blame for a card that is full or lost. It waits for memory to come free, or
    /// for the next start.
    pub(super) fn excuse_lost_gpu(&self, cause: Error) -> Error {
        let is_devices = matches!(cause.code, Code::OutOfMemory | Code::InferenceFailed);
        if is_devices && self.recognizer.health().is_err() && self.device().is_gpu() {
            return cause.transient();
        }
        cause
    }
}
