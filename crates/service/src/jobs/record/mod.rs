//! What the journal holds of jobs, in version 1.
//!
//! These types are apart from the working ones so that no refactoring can change what is stored.
//! They share only ids, times, errors and the enums whose spellings the manual fixes. A new field
//! needs a default, and any other change needs a new version.

mod checkpoint;
mod ending;
mod plan;
mod spec;
mod stretch;

pub use checkpoint::{PieceRecord, PlaylistCheckpoint};
pub(super) use ending::EndingRecord;
pub(super) use plan::PlanRecord;
pub(super) use spec::{IngestionRecord, SpecRecord, WordsRecord};
pub use stretch::StretchRecord;

use serde::Serialize;
use serde::de::DeserializeOwned;
use video_mcp_core::{Result, fail};

pub(super) const VERSION: u32 = 1;

pub(super) fn write(record: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(record)?)
}

pub(super) fn read<R: DeserializeOwned>(version: u32, json: &str) -> Result<R> {
    match version {
        VERSION => Ok(serde_json::from_str(json)?),
        _ => fail!(Internal, "version {version} is unknown"),
    }
}
