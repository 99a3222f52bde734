//! `doctor`: what works, what does not, and how to fix it. It needs no running daemon.

use crate::{Caller, Reply, Service, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;
use std::sync::Arc;
use video_mcp_core::Result;
use video_mcp_embed as embed;
use video_mcp_media::process::{Program, landlock_enforced};
use video_mcp_speech::Recognizer;
use video_mcp_store::free_bytes;

/// YouTube changes often enough to break a yt-dlp of this age.
const YTDLP_STALE_DAYS: i32 = 60;
const UPGRADE_YTDLP: &str = "Run `pip install -U 'yt-dlp[default,curl-cffi,deno]'`.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DoctorArgs {}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// Some feature is off or at risk.
    Warning,
    /// Transcription cannot work.
    Error,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

impl Check {
    fn new(name: &'static str, detail: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Ok,
            detail: detail.into(),
            fix: None,
        }
    }

    fn unless(self, healthy: bool, status: Status, fix: impl Into<String>) -> Self {
        if healthy {
            self
        } else {
            Self {
                status,
                fix: Some(fix.into()),
                ..self
            }
        }
    }
}

impl Service {
    pub async fn doctor(self: &Arc<Self>, _: DoctorArgs, _: &Caller) -> Result<Reply> {
        let (queued, running) = self.jobs.counts();
        Ok(examine(&self.settings, &*self.recognizer)
            .await
            .with(json!({"jobs_queued": queued, "jobs_running": running})))
    }
}

pub async fn examine(settings: &Settings, recognizer: &dyn Recognizer) -> Reply {
    let device = recognizer.device();
    let ytdlp = Program::YtDlp(settings.ytdlp.clone());
    let (ffmpeg, ffprobe, ytdlp_check, tesseract) = tokio::join!(
        program(&Program::Ffmpeg, Status::Error),
        program(&Program::Ffprobe, Status::Error),
        program(&ytdlp, Status::Error),
        program(&Program::Tesseract, Status::Warning),
    );
    let (model, has_model) = (&settings.model, recognizer.is_installed(&settings.model));
    let allowed: Vec<String> = settings
        .access
        .folders
        .iter()
        .map(|folder| folder.display().to_string())
        .collect();
    let checks = [
        recent_enough(ffmpeg),
        ffprobe,
        with_age(ytdlp_check),
        javascript_runtime(&ytdlp),
        tesseract,
        Check::new(
            "device",
            format!("{} ({}): {}", device.device, device.compute, device.reason),
        ),
        Check::new(
            "model",
            format!(
                "{model} is {}",
                if has_model {
                    "installed"
                } else {
                    "not installed"
                }
            ),
        )
        .unless(
            has_model,
            Status::Error,
            format!(
                "Run `video-mcp install-model {model}`. The daemon also does this when it starts."
            ),
        ),
        meaning(settings),
        folder("data folder", &settings.data_dir, settings),
        folder("cache folder", &settings.cache_dir, settings),
        Check::new(
            "allowed folders",
            if allowed.is_empty() {
                "none, so path is refused".to_owned()
            } else {
                allowed.join(", ")
            },
        ),
        Check::new(
            "cookies",
            if settings.cookies.exists() {
                "present"
            } else {
                "none"
            },
        ),
        Check::new(
            "sandbox",
            if landlock_enforced() {
                "Landlock confines ffmpeg and tesseract"
            } else {
                "this kernel has no Landlock"
            },
        )
        .unless(
            landlock_enforced(),
            Status::Warning,
            "For untrusted media, use Linux 5.13 or newer with Landlock on, or the container.",
        ),
    ];
    Reply::from(json!({
        "ok": checks.iter().all(|check| check.status != Status::Error),
        "version": env!("CARGO_PKG_VERSION"),
        "model": model.to_string(),
        "models_installed": installed_models(recognizer),
        "models_dir": settings.models_dir.display().to_string(),
        "checks": checks,
        "limits": settings.limits,
    }))
    .with(json!(device))
}

pub(super) fn installed_models(recognizer: &dyn Recognizer) -> Vec<String> {
    recognizer
        .installed_models()
        .iter()
        .map(ToString::to_string)
        .collect()
}

fn meaning(settings: &Settings) -> Check {
    let installed = embed::is_installed(&settings.models_dir);
    let detail = if installed && settings.semantic_search {
        "by words and by meaning"
    } else {
        "by words alone"
    };
    Check::new("search", detail).unless(
        installed || !settings.semantic_search,
        Status::Warning,
        format!(
            "Run `video-mcp install-model {}`. The daemon also does this when it starts.",
            embed::NAME
        ),
    )
}

async fn program(program: &Program, if_missing: Status) -> Check {
    match program.version().await {
        Ok(version) => Check::new(program.name(), version),
        Err(_) => Check::new(program.name(), "not found, or it does not run").unless(
            false,
            if_missing,
            program.how_to_install(),
        ),
    }
}

/// Builds from git have no number, and are taken to be new.
fn recent_enough(ffmpeg: Check) -> Check {
    let mut numbers = ffmpeg
        .detail
        .trim_start_matches('n')
        .split(['.', '-'])
        .map(str::parse::<u32>);
    let too_old = matches!((numbers.next(), numbers.next()), (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < (5, 1));
    ffmpeg.unless(!too_old, Status::Error, Program::Ffmpeg.how_to_install())
}

fn with_age(mut ytdlp: Check) -> Check {
    let released = ytdlp
        .detail
        .get(..10)
        .and_then(|date| jiff::civil::Date::strptime("%Y.%m.%d", date).ok());
    let today = jiff::Timestamp::now()
        .to_zoned(jiff::tz::TimeZone::UTC)
        .date();
    let Some(days) = released.map(|released| (today - released).get_days()) else {
        return ytdlp;
    };
    ytdlp.detail += &format!(", {days} days old");
    ytdlp.unless(days < YTDLP_STALE_DAYS, Status::Warning, UPGRADE_YTDLP)
}

/// yt-dlp looks for deno beside itself, then on the path.
fn javascript_runtime(ytdlp: &Program) -> Check {
    let beside = ytdlp
        .locate()
        .ok()
        .and_then(|path| path.canonicalize().ok())
        .map(|path| path.with_file_name("deno"));
    let deno = beside
        .filter(|deno| deno.exists())
        .or_else(|| Program::YtDlp("deno".into()).locate().ok());
    let detail = deno.as_ref().map_or(
        "no deno, so YouTube may withhold streams".to_owned(),
        |deno| deno.display().to_string(),
    );
    Check::new("JavaScript runtime", detail).unless(deno.is_some(), Status::Warning, UPGRADE_YTDLP)
}

fn folder(name: &'static str, path: &Path, settings: &Settings) -> Check {
    let free = free_bytes(path).unwrap_or(0);
    let existing = path
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(path);
    Check::new(
        name,
        format!(
            "{}, {:.1} GiB free",
            path.display(),
            free as f64 / f64::from(1 << 30)
        ),
    )
    .unless(
        free > settings.limits.reserve_bytes,
        Status::Error,
        "Free some space, or lower VIDEO_MCP_RESERVE_GIB.",
    )
    .unless(
        tempfile::tempfile_in(existing).is_ok(),
        Status::Error,
        "Make the folder writable by this user.",
    )
}
