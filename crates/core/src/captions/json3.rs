//! YouTube's own caption format, which never repeats a line.

use crate::{Millis, Result, error, text, transcript::Segment};
use serde::Deserialize;

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    events: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    t_start_ms: f64,
    d_duration_ms: f64,
    a_append: u8,
    segs: Vec<Piece>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece {
    utf8: String,
    t_offset_ms: Option<f64>,
}

pub fn parse(json: &str) -> Result<Vec<Segment>> {
    let file: File = serde_json::from_str(json).map_err(|cause| {
        error!(
            InvalidCaptions,
            "The captions are not valid json3: {cause}."
        )
    })?;
    let scrolls = file.events.iter().any(|event| {
        event.a_append != 0 || event.segs.iter().any(|piece| piece.t_offset_ms.is_some())
    });
    let mut segments: Vec<Segment> = Vec::new();
    for event in &file.events {
        let spoken = text::one_line(
            &event
                .segs
                .iter()
                .map(|piece| &*piece.utf8)
                .collect::<String>(),
        );
        if spoken.is_empty() {
            continue;
        }
        let start = Millis::from_seconds(event.t_start_ms / 1000.0);
        // A scrolling line stays on screen while the next is spoken.
        if let Some(previous) = segments
            .last_mut()
            .filter(|previous| scrolls && previous.start <= start)
        {
            previous.end = previous.end.min(start);
        }
        let end = start + Millis::from_seconds(event.d_duration_ms / 1000.0);
        segments.push(Segment::new(start, end, spoken));
    }
    Ok(segments)
}
