//! YouTube's own caption format, which never repeats a line.

use super::cue::{Cue, CueBuilder};
use crate::{Millis, Result, error};
use serde::Deserialize;

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    events: Vec<Event>,
    #[serde(default)]
    pens: Vec<Pen>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pen {
    /// 1 for a word that has a reading. Above that, the reading and its brackets.
    rb_ruby: u8,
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
    p_pen_id: Option<usize>,
}

pub fn parse(json: &str) -> Result<Vec<Cue>> {
    let file: File = serde_json::from_str(json).map_err(|cause| {
        error!(
            InvalidCaptions,
            "The captions are not valid json3: {cause}."
        )
    })?;
    let scrolls = file.events.iter().any(|event| {
        event.a_append != 0 || event.segs.iter().any(|piece| piece.t_offset_ms.is_some())
    });
    let mut cues: Vec<Cue> = Vec::new();
    for event in &file.events {
        let mut cue = CueBuilder::default();
        for piece in &event.segs {
            if let Some(id) = piece.p_pen_id {
                if file.pens.get(id).is_some_and(|pen| pen.rb_ruby > 1) {
                    continue;
                }
                cue.style(&id.to_string());
            }
            cue.push(&piece.utf8);
        }
        let start = Millis::from_seconds(event.t_start_ms / 1000.0);
        let cue = cue.finish(
            start,
            start + Millis::from_seconds(event.d_duration_ms / 1000.0),
        );
        if cue.lines.is_empty() {
            continue;
        }
        // A scrolling line stays on screen while the next is spoken.
        if let Some(previous) = cues
            .last_mut()
            .filter(|previous| scrolls && previous.start <= start)
        {
            previous.end = previous.end.min(start);
        }
        cues.push(cue);
    }
    Ok(cues)
}
