//! A preparation's plan, as it is stored.

use serde::{Deserialize, Serialize};
use video_mcp_core::frames::{
    ContactSheets, Content, Duplicates, Encoding, Plan, Profile, Sampling, Size, Sizing,
};
use video_mcp_core::{Millis, TimeRange};

#[derive(Serialize, Deserialize)]
pub struct PlanRecord {
    profile: Profile,
    content: Content,
    range: TimeRange,
    #[serde(with = "SamplingRecord")]
    sampling: Sampling,
    #[serde(with = "DuplicatesRecord")]
    duplicates: Duplicates,
    base_interval_seconds: f64,
    soft_target: Option<usize>,
    ceiling: usize,
    encoding: Option<Encoding>,
    sizing: Option<StoredSizing>,
    timestamp_overlay: bool,
    contact_sheets: Option<StoredSheets>,
}

// With `remote`, these give the stored form of a working type, and stop compiling if it changes.

#[derive(Serialize, Deserialize)]
#[serde(remote = "Sampling", tag = "mode", rename_all = "snake_case")]
enum SamplingRecord {
    Auto {
        scene_threshold: Option<f64>,
    },
    Fixed {
        interval_seconds: Option<f64>,
        scene_threshold: Option<f64>,
    },
    Timestamps {
        times_ms: Vec<Millis>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Duplicates", rename_all = "snake_case")]
enum DuplicatesRecord {
    Keep,
    Drop,
    DropFromSimilarity(f64),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Sizing", tag = "mode", rename_all = "snake_case")]
enum SizingRecord {
    Original,
    Fit {
        frame: Size,
        allow_upscale: bool,
    },
    Exact {
        frame: Size,
        stretch: bool,
        allow_upscale: bool,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ContactSheets")]
struct SheetsRecord {
    columns: u32,
    frames_per_sheet: usize,
    labels: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredSizing(#[serde(with = "SizingRecord")] Sizing);

#[derive(Serialize, Deserialize)]
struct StoredSheets(#[serde(with = "SheetsRecord")] ContactSheets);

impl From<&Plan> for PlanRecord {
    fn from(plan: &Plan) -> Self {
        Self {
            profile: plan.profile,
            content: plan.content,
            range: plan.range,
            sampling: plan.sampling.clone(),
            duplicates: plan.duplicates,
            base_interval_seconds: plan.base_interval_seconds,
            soft_target: plan.requested_target,
            ceiling: plan.ceiling,
            encoding: plan.requested_encoding,
            sizing: plan.requested_sizing.map(StoredSizing),
            timestamp_overlay: plan.timestamp_overlay,
            contact_sheets: plan.contact_sheets.map(StoredSheets),
        }
    }
}

impl From<PlanRecord> for Plan {
    fn from(record: PlanRecord) -> Self {
        Self {
            profile: record.profile,
            content: record.content,
            range: record.range,
            sampling: record.sampling,
            duplicates: record.duplicates,
            base_interval_seconds: record.base_interval_seconds,
            requested_target: record.soft_target,
            ceiling: record.ceiling,
            requested_encoding: record.encoding,
            requested_sizing: record.sizing.map(|StoredSizing(sizing)| sizing),
            timestamp_overlay: record.timestamp_overlay,
            contact_sheets: record.contact_sheets.map(|StoredSheets(sheets)| sheets),
        }
    }
}
