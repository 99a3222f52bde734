//! The checkpoint of the search for speakers, as it is stored.

use serde::{Deserialize, Serialize};
use std::ops::Range;
use video_mcp_core::Millis;
use video_mcp_speakers::{Passage, Sighting, Stretch};

#[derive(Serialize, Deserialize)]
pub struct StretchRecord {
    windows: Vec<(Millis, Vec<SightingRecord>)>,
    until: Millis,
}

#[derive(Serialize, Deserialize)]
struct SightingRecord {
    /// Each value, and how many frames in a row have it.
    activity: Vec<(u8, usize)>,
    channels: u64,
    /// Each one's frames, speech and vector.
    passages: Vec<(Range<usize>, Millis, Vec<i8>)>,
}

impl From<&Stretch> for StretchRecord {
    fn from(stretch: &Stretch) -> Self {
        let stored = |sighting: &Sighting| SightingRecord {
            activity: sighting
                .activity
                .chunk_by(u8::eq)
                .map(|run| (run[0], run.len()))
                .collect(),
            channels: sighting.channels,
            passages: sighting
                .passages
                .iter()
                .map(|one| (one.frames.clone(), one.speech, one.vector.clone()))
                .collect(),
        };
        let windows = stretch
            .windows
            .iter()
            .map(|(start, sightings)| (*start, sightings.iter().map(stored).collect()));
        Self {
            windows: windows.collect(),
            until: stretch.until,
        }
    }
}

impl From<StretchRecord> for Stretch {
    fn from(record: StretchRecord) -> Self {
        let sighting = |stored: SightingRecord| Sighting {
            activity: stored
                .activity
                .into_iter()
                .flat_map(|(value, count)| std::iter::repeat_n(value, count))
                .collect(),
            channels: stored.channels,
            passages: stored
                .passages
                .into_iter()
                .map(|(frames, speech, vector)| Passage {
                    frames,
                    speech,
                    vector,
                })
                .collect(),
        };
        let windows = record
            .windows
            .into_iter()
            .map(|(start, stored)| (start, stored.into_iter().map(sighting).collect()));
        Self {
            windows: windows.collect(),
            until: record.until,
        }
    }
}
