//! Measures a file whose header has no length, or one that cannot be trusted.

use super::Probe;
use crate::Input;
use crate::local::framing;
use crate::process::{Program, Tool};
use std::collections::HashMap;
use std::time::Duration;
use video_mcp_core::{Millis, Result, fail};

/// Pictures are stored out of order, but never by this many seconds.
const LONGEST_STEP_BACK: f64 = 1.5;

/// Corrects the probe if need be. `log` is what ffprobe said while it made that.
pub async fn verify(input: &Input, probe: &mut Probe, log: &str) -> Result<()> {
    let is_uncompressed = probe.video.is_none()
        && probe
            .audio_tracks
            .iter()
            .all(|track| track.codec.starts_with("pcm_"));
    let is_estimate = log.contains("Estimating duration from bitrate") && !is_uncompressed;
    let (is_unfinished, may_be_joined) = match input {
        Input::Remote(_) => (false, false),
        // Such files can be joined end to end, and ffprobe then sees only the last one's clock.
        Input::File(file) => (
            probe.container == "avi" && framing::was_never_finished(file)?,
            ["mpeg", "mpegts"].contains(&probe.container.as_str()) || framing::is_ogg_chain(file)?,
        ),
    };
    // Browsers and interrupted recorders write no duration, and no index either.
    probe.states_length = probe.duration > Millis::ZERO && !is_unfinished;
    probe.is_seekable &= probe.states_length;
    let is_wrong = is_estimate || !probe.states_length;
    if !is_wrong && !may_be_joined {
        return Ok(());
    }
    let mut tool = Tool::new(Program::Ffprobe);
    tool.flags(
        "-v error -of csv=p=0 -show_entries packet=stream_index,pts_time,dts_time,duration_time",
    )
    .patience(Duration::from_secs(600));
    let (rows, exit) = input.open_in(&mut tool).output(256 << 20).await?;
    input.judge(&exit)?;
    let is_played = |index: u32| {
        probe.audio_streams.contains(&index)
            || probe
                .video
                .as_ref()
                .is_some_and(|video| video.index == index)
    };
    let (end, restarts) = end_of(&String::from_utf8_lossy(&rows), is_played);
    probe.clock_restarts = restarts && may_be_joined;
    probe.is_seekable &= !probe.clock_restarts;
    if is_wrong || probe.clock_restarts {
        probe.duration = Millis::from_seconds(end - probe.origin);
    }
    if probe.duration == Millis::ZERO {
        fail!(InvalidMedia, "The file holds no playable video or audio.");
    }
    Ok(())
}

/// Where the last packet ends, if each stretch that starts its clock anew follows the one before.
/// Also returns whether there was such a stretch.
fn end_of(rows: &str, is_played: impl Fn(u32) -> bool) -> (f64, bool) {
    #[derive(Default)]
    struct Clock {
        shift: f64,
        end: Option<f64>,
    }
    let mut clocks: HashMap<u32, Clock> = HashMap::new();
    for row in rows.lines() {
        let mut cells = row.split(',');
        let stream = cells
            .next()
            .and_then(|cell| cell.parse().ok())
            .filter(|&index| is_played(index));
        let [shown, decoded, length] = [(); 3].map(|()| cells.next()?.parse::<f64>().ok());
        let (Some(stream), Some(time)) = (stream, shown.or(decoded)) else {
            continue;
        };
        let clock = clocks.entry(stream).or_default();
        let end = clock.end.unwrap_or(time);
        if time + clock.shift < end - LONGEST_STEP_BACK {
            clock.shift = end - time;
        }
        clock.end = Some(end.max(time + clock.shift + length.unwrap_or(0.0)));
    }
    let end = clocks
        .values()
        .filter_map(|clock| clock.end)
        .fold(0.0, f64::max);
    (end, clocks.values().any(|clock| clock.shift > 0.0))
}
