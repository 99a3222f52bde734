//! `doctor --speed`: times real jobs on a built-in recording, looped to suit the machine.

use super::jobs::Runner;
use crate::cli::Cli;
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;
use std::time::Instant;
use video_mcp_core::{Millis, VideoId};
use video_mcp_media::process::Program;
use video_mcp_service::operations::{DeleteVideoReply, DoctorReply, JobResult};

/// `scripts/make-test-clips` makes it.
const RECORDING: &[u8] = include_bytes!("../../assets/speed-test.opus");
/// The first job waits for the model, and so is never the one that counts.
const WARM_UP: Millis = Millis(20_000);
const LONGEST: Millis = Millis(3_600_000);
/// Each job is sized to take this long, by the speed of the one before.
const WANTED_SECONDS: f64 = 15.0;
/// A job that took this long was long enough to fill the batches.
const ENOUGH_SECONDS: f64 = 8.0;
/// A short job understates the speed, so the length grows by a factor between these.
const GROWTH: (f64, f64) = (1.5, 20.0);

#[derive(Serialize)]
pub struct Speed {
    model: String,
    audio_sec: f64,
    seconds: f64,
    times_real_time: f64,
}

impl std::fmt::Display for Speed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "speed: {:.1} times real time with {} ({:.0} s of stereo Opus in {:.1} s)",
            self.times_real_time, self.model, self.audio_sec, self.seconds
        )
    }
}

/// `None` after an interruption. It leaves nothing in the library.
pub async fn measure(cli: &Cli) -> Result<Option<Speed>> {
    let runner = Runner::new(cli)?;
    let daemon: DoctorReply = runner.call("doctor", json!({})).await?;
    if daemon.jobs_running.is_some_and(|jobs| jobs > 0) {
        eprintln!("warning: other jobs are running, so the speed will be too low");
    }
    // The last packet of a loop may run a little past the length asked for.
    let longest = LONGEST.min(Millis(daemon.limits.duration.0 * 9 / 10));
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    std::fs::write(folder.join("mono.opus"), RECORDING)?;
    // As on YouTube, so that decoding costs what it does there.
    ffmpeg(folder, "-i mono.opus -ac 2 -b:a 128k stereo.webm").await?;

    let mut length = WARM_UP.min(longest);
    let mut is_warm = false;
    loop {
        let Some(speed) = time_job(cli, &runner, folder, length).await? else {
            return Ok(None);
        };
        if is_warm && (speed.seconds >= ENOUGH_SECONDS || length == longest) {
            return Ok(Some(speed));
        }
        let growth = (WANTED_SECONDS / speed.seconds).clamp(GROWTH.0, GROWTH.1);
        length = Millis((length.0 as f64 * growth) as u64).min(longest);
        is_warm = true;
    }
}

async fn time_job(
    cli: &Cli,
    runner: &Runner,
    folder: &Path,
    length: Millis,
) -> Result<Option<Speed>> {
    #[derive(Deserialize)]
    struct Known {
        video_id: VideoId,
    }
    let audio_sec = length.seconds();
    let name = format!("speed-test-{}.webm", length.0);
    let looped = format!("-stream_loop -1 -i stereo.webm -t {audio_sec} -c copy {name}");
    ffmpeg(folder, &looped).await?;
    let path = folder.join(name).display().to_string();
    // This uploads or hashes the file before the clock starts.
    let Known { video_id } = runner.call("get_video_info", json!({"path": path})).await?;
    let source = match cli.server {
        Some(_) => video_id.to_string(),
        None => path,
    };
    let model = cli.settings.model.as_ref().map(ToString::to_string);
    let arguments = json!({"model": model, "force": true});
    let started = Instant::now();
    let outcome = runner.run(&source, "transcribe_video", arguments).await;
    let seconds = started.elapsed().as_secs_f64();
    let deletion = runner.call::<DeleteVideoReply>("delete_video", json!({"video_id": video_id}));
    let deleted = deletion.await;
    let Some(reply) = outcome? else {
        return Ok(None);
    };
    deleted?;
    let Some(JobResult::Transcribed(done)) = reply.result else {
        bail!("The job ended without a transcript.");
    };
    Ok(Some(Speed {
        model: done.model.unwrap_or_default(),
        audio_sec,
        seconds,
        times_real_time: audio_sec / seconds,
    }))
}

/// The arguments are our own, and name only files in `folder`.
async fn ffmpeg(folder: &Path, arguments: &str) -> Result<()> {
    let output = tokio::process::Command::new(Program::Ffmpeg.name())
        .args(["-v", "error", "-nostdin", "-y"])
        .args(arguments.split(' '))
        .current_dir(folder)
        .output()
        .await
        .with_context(|| Program::Ffmpeg.how_to_install())?;
    if !output.status.success() {
        let reason = String::from_utf8_lossy(&output.stderr);
        bail!("ffmpeg cannot make the test recording: {}", reason.trim());
    }
    Ok(())
}
