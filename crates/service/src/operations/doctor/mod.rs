//! `doctor`: what works, what does not, and how to fix it. It needs no running daemon.

mod device;

use crate::jobs::Jobs;
use crate::speech::{Health, Speech};
use crate::{Limits, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::Path;
use video_mcp_core::Result;
use video_mcp_media::process::{Program, landlock_enforced};
use video_mcp_speech::{Device, ModelName, Recognizer};
use video_mcp_store::free_bytes;

/// YouTube changes often enough to break a yt-dlp of this age.
const YTDLP_STALE_DAYS: i32 = 60;
const OLDEST_FFMPEG: [u32; 2] = [5, 1];
const UPGRADE_YTDLP: &str = "Run `pip install -U 'yt-dlp[default,curl-cffi,deno]'`.";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DoctorArgs {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DoctorReply {
    /// No check is an error.
    pub ok: bool,
    pub version: String,
    pub model: String,
    pub models_installed: Vec<String>,
    pub models_dir: String,
    pub checks: Vec<Check>,
    pub limits: Limits,
    #[serde(flatten)]
    pub device: Device,
    /// Only a running daemon has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs_queued: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs_running: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub status: CheckStatus,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    // Some feature is off or at risk.
    Warning,
    // Transcription cannot work.
    Error,
}

impl std::fmt::Display for CheckStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Check {
    fn new(name: &str, detail: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            status: CheckStatus::Ok,
            detail: detail.into(),
            fix: None,
        }
    }

    /// Gets this status and fix if there is a problem.
    fn flag_if(self, problem: bool, status: CheckStatus, fix: impl Into<String>) -> Self {
        match problem {
            true => Self {
                status,
                fix: Some(fix.into()),
                ..self
            },
            false => self,
        }
    }
}

pub async fn doctor(jobs: &Jobs, settings: &Settings, speech: &Speech) -> DoctorReply {
    let counts = jobs.counts();
    let loaded = match speech.health() {
        Health::Down(cause) => Err(cause),
        Health::Good | Health::Degraded(_) => Ok(()),
    };
    DoctorReply {
        jobs_queued: Some(counts.queued),
        jobs_running: Some(counts.running),
        ..report(settings, &*speech.recognizer, &speech.resident(), loaded).await
    }
}

/// The report without a daemon. It loads the model as a daemon would, so that the device is tested.
pub async fn examine(settings: &Settings, recognizer: &dyn Recognizer) -> DoctorReply {
    loop {
        let default = recognizer.default_model();
        let model = settings.fixed_model().unwrap_or(&default);
        let loaded = match recognizer.is_installed(model) {
            true => recognizer.keep_loaded(model).await,
            false => Ok(()),
        };
        if recognizer.default_model() == default {
            return report(settings, recognizer, model, loaded).await;
        }
    }
}

async fn report(
    settings: &Settings,
    recognizer: &dyn Recognizer,
    resident: &ModelName,
    loaded: Result<()>,
) -> DoctorReply {
    let ytdlp = Program::YtDlp(settings.ytdlp.clone());
    let (ffmpeg_check, ffprobe_check, ytdlp_check, tesseract_check) = tokio::join!(
        program(&Program::Ffmpeg, CheckStatus::Error),
        program(&Program::Ffprobe, CheckStatus::Error),
        program(&ytdlp, CheckStatus::Error),
        program(&Program::Tesseract, CheckStatus::Warning),
    );
    let device = recognizer.device();
    let checks = vec![
        flag_old_ffmpeg(ffmpeg_check),
        ffprobe_check,
        flag_old_ytdlp(ytdlp_check),
        javascript_runtime(&ytdlp),
        tesseract_check,
        device::check(&device, &recognizer.lanes()),
        model(resident, recognizer, loaded),
        search(settings),
        folder("data folder", &settings.data_dir, &settings.limits),
        folder("cache folder", &settings.cache_dir, &settings.limits),
        allowed_folders(settings),
        Check::new(
            "cookies",
            if settings.cookies.exists() {
                "present"
            } else {
                "none"
            },
        ),
        sandbox(),
    ];
    DoctorReply {
        ok: checks
            .iter()
            .all(|check| check.status != CheckStatus::Error),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        model: resident.to_string(),
        models_installed: recognizer
            .installed_models()
            .iter()
            .map(ModelName::to_string)
            .collect(),
        models_dir: settings.models_dir.display().to_string(),
        checks,
        limits: settings.limits,
        device,
        jobs_queued: None,
        jobs_running: None,
    }
}

fn how_to_install(model: impl std::fmt::Display) -> String {
    format!("Run `video-mcp install-model {model}`. The daemon also does this when it starts.")
}

fn model(name: &ModelName, recognizer: &dyn Recognizer, loaded: Result<()>) -> Check {
    let is_installed = recognizer.is_installed(name);
    let state = if is_installed {
        "installed"
    } else {
        "not installed"
    };
    let check = Check::new("model", format!("{name} is {state}"));
    match loaded {
        Err(cause) if is_installed => Check {
            detail: format!("{name} does not load"),
            ..check
        }
        .flag_if(true, CheckStatus::Error, cause.message),
        _ => check.flag_if(!is_installed, CheckStatus::Error, how_to_install(name)),
    }
}

fn search(settings: &Settings) -> Check {
    let is_wanted = settings.semantic_search;
    let is_installed = video_mcp_embed::is_installed(&settings.models_dir);
    let detail = if is_wanted && is_installed {
        "by words and by meaning"
    } else {
        "by words alone"
    };
    let fix = how_to_install(video_mcp_embed::NAME);
    Check::new("search", detail).flag_if(is_wanted && !is_installed, CheckStatus::Warning, fix)
}

async fn program(program: &Program, if_missing: CheckStatus) -> Check {
    let version = program.version().await;
    let detail = version
        .as_deref()
        .unwrap_or("not found, or it does not run");
    Check::new(program.name(), detail).flag_if(
        version.is_err(),
        if_missing,
        program.how_to_install(),
    )
}

/// Builds from git have no number, and are taken to be new.
fn flag_old_ffmpeg(ffmpeg: Check) -> Check {
    let parts = ffmpeg
        .detail
        .trim_start_matches('n')
        .split(['.', '-'])
        .take(2);
    let version: Result<Vec<u32>, _> = parts.map(str::parse).collect();
    let is_old = version.is_ok_and(|version| version.len() == 2 && version[..] < OLDEST_FFMPEG[..]);
    ffmpeg.flag_if(is_old, CheckStatus::Error, Program::Ffmpeg.how_to_install())
}

/// yt-dlp's version begins with its date.
fn flag_old_ytdlp(mut ytdlp: Check) -> Check {
    let date = ytdlp.detail.get(.."2026.12.12".len()).unwrap_or_default();
    let Ok(released) = jiff::civil::Date::strptime("%Y.%m.%d", date) else {
        return ytdlp;
    };
    let today = jiff::Timestamp::now()
        .to_zoned_datetime(jiff::tz::TimeZone::UTC)
        .date();
    let days = (today - released).get_days();
    ytdlp.detail += &format!(", {days} days old");
    ytdlp.flag_if(
        days >= YTDLP_STALE_DAYS,
        CheckStatus::Warning,
        UPGRADE_YTDLP,
    )
}

/// yt-dlp looks for deno beside itself, then on the path.
fn javascript_runtime(ytdlp: &Program) -> Check {
    let ytdlp = ytdlp
        .locate()
        .ok()
        .and_then(|path| path.canonicalize().ok());
    let beside = ytdlp.map(|path| path.with_file_name("deno"));
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&search_path).map(|folder| folder.join("deno"));
    let deno = beside
        .into_iter()
        .chain(on_path)
        .find(|deno| deno.is_file());
    let detail = match &deno {
        Some(deno) => deno.display().to_string(),
        None => "no deno, so YouTube may withhold streams".to_owned(),
    };
    Check::new("JavaScript runtime", detail).flag_if(
        deno.is_none(),
        CheckStatus::Warning,
        UPGRADE_YTDLP,
    )
}

fn folder(name: &str, path: &Path, limits: &Limits) -> Check {
    let free = free_bytes(path).unwrap_or(0);
    let existing = path
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(path);
    let is_read_only = tempfile::tempfile_in(existing).is_err();
    let free_gib = free as f64 / f64::from(1 << 30);
    let make_room = "Free some space, or lower VIDEO_MCP_RESERVE_GIB.";
    Check::new(name, format!("{}, {free_gib:.1} GiB free", path.display()))
        .flag_if(free <= limits.reserve_bytes, CheckStatus::Error, make_room)
        .flag_if(
            is_read_only,
            CheckStatus::Error,
            "Make the folder writable by this user.",
        )
}

fn allowed_folders(settings: &Settings) -> Check {
    let folders = settings
        .access
        .folders
        .iter()
        .map(|folder| folder.display().to_string());
    let folders = folders.collect::<Vec<_>>().join(", ");
    let detail = if folders.is_empty() {
        "none, so path is refused"
    } else {
        &folders
    };
    Check::new("allowed folders", detail)
}

fn sandbox() -> Check {
    let (is_absent, detail) = match landlock_enforced() {
        true => (false, "Landlock confines ffmpeg and tesseract"),
        false => (true, "this kernel has no Landlock"),
    };
    let fix = "For untrusted media, use Linux 5.13 or newer with Landlock on, or the container.";
    Check::new("sandbox", detail).flag_if(is_absent, CheckStatus::Warning, fix)
}
