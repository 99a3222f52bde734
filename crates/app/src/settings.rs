//! Every setting, declared once as both a flag and an environment variable.

use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use std::net::SocketAddr;
use std::path::{Path, PathBuf, absolute};
use std::time::Duration;
use tracing::level_filters::LevelFilter;
use video_mcp_core::{Millis, paging::MAX_PAGE_CHARS};
use video_mcp_server::guard;
use video_mcp_service::{Access, Limits};
use video_mcp_speech::ModelName;

#[derive(Args, Clone)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// A model's name, or a CTranslate2 folder [default: auto, which on CUDA is large-v3]
    #[arg(long, env = "WHISPER_MODEL", value_parser = ModelName::listed_or_folder)]
    pub model: Option<ModelName>,
    /// auto is float16 on CUDA and int8 on CPU. float32 needs a build with the feature ct2
    #[arg(
        long,
        env = "WHISPER_COMPUTE",
        default_value = "auto",
        ignore_case = true
    )]
    pub compute: Compute,
    /// The instructions that int8 uses on a CPU [default: the fastest that it has]
    #[arg(long, env = "VIDEO_MCP_CPU_ISA", value_parser = ["avx512-vnni", "avx-vnni", "avx2"], ignore_case = true)]
    pub cpu_isa: Option<String>,
    /// cuda fails where auto falls back to the CPU
    #[arg(
        long,
        env = "VIDEO_MCP_DEVICE",
        default_value = "auto",
        ignore_case = true
    )]
    pub device: DeviceChoice,
    /// Unload the model after this many idle seconds [default: never]
    #[arg(long, env = "VIDEO_MCP_IDLE_UNLOAD_SEC", value_parser = positive)]
    idle_unload_sec: Option<f64>,
    /// The library's folder [default: the platform's data folder]
    #[arg(long, env = "VIDEO_MCP_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// [default: models in the data folder]
    #[arg(long, env = "VIDEO_MCP_MODEL_CACHE_DIR")]
    model_cache_dir: Option<PathBuf>,
    /// For frames, uploads and downloads [default: cache in the data folder]
    #[arg(long, env = "VIDEO_MCP_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// A folder whose files callers may name as path; repeatable
    #[arg(long = "allow-dir", env = "VIDEO_MCP_ALLOW_DIRS")]
    allow_dirs: Vec<String>,
    /// Accept files that have several hard links
    #[arg(long, env = "VIDEO_MCP_ALLOW_HARD_LINKS", value_parser = BoolishValueParser::new())]
    allow_hard_links: bool,
    /// The address to listen on
    #[arg(long, env = "VIDEO_MCP_BIND", default_value = "127.0.0.1:8765", value_parser = address)]
    bind: SocketAddr,
    /// The name by which remote clients reach the daemon
    #[arg(long, env = "PUBLIC_HOSTNAME")]
    public_hostname: Option<String>,
    /// More Host values to allow, separated by commas
    #[arg(long, env = "MCP_ALLOWED_HOSTS", value_delimiter = ',')]
    allowed_hosts: Vec<String>,
    /// More Origin values to allow, separated by commas
    #[arg(long, env = "MCP_ALLOWED_ORIGINS", value_delimiter = ',')]
    allowed_origins: Vec<String>,
    /// Bearer tokens, separated by commas
    #[arg(long = "token", env = "VIDEO_MCP_TOKEN", value_delimiter = ',')]
    tokens: Vec<String>,
    /// The Cloudflare Access team: its name, domain or address
    #[arg(long, env = "VIDEO_MCP_ACCESS_TEAM", requires = "access_aud")]
    access_team: Option<String>,
    /// The Access application's audience tags, separated by commas
    #[arg(
        long,
        env = "VIDEO_MCP_ACCESS_AUD",
        value_delimiter = ',',
        requires = "access_team"
    )]
    access_aud: Vec<String>,
    /// A wide bind is inside a container whose port is published on loopback only
    #[arg(long, env = "VIDEO_MCP_PUBLISHED_ON_LOOPBACK", value_parser = BoolishValueParser::new())]
    published_on_loopback: bool,
    /// The yt-dlp command
    #[arg(long, env = "VIDEO_MCP_YTDLP", default_value = "yt-dlp")]
    ytdlp: PathBuf,
    /// YouTube cookies, used if the file exists [default: cookies.txt in the data folder]
    #[arg(long, env = "COOKIES_FILE")]
    cookies_file: Option<PathBuf>,
    /// A proxy for YouTube
    #[arg(long, env = "VIDEO_MCP_PROXY")]
    proxy: Option<String>,
    /// Where models are downloaded from
    #[arg(long, env = "HF_ENDPOINT", default_value = "https://huggingface.co")]
    model_hub: String,
    /// Where the model that tells voices apart is downloaded from
    #[arg(
        long,
        env = "MODELSCOPE_ENDPOINT",
        default_value = "https://modelscope.cn"
    )]
    modelscope: String,
    /// A folder with the two models that find speakers, in place of their download
    #[arg(long, env = "VIDEO_MCP_SPEAKER_MODELS")]
    speaker_models: Option<PathBuf>,
    /// The longest that a call blocks
    #[arg(long, env = "VIDEO_MCP_WAIT_SEC", default_value = "45", value_parser = not_negative)]
    wait_sec: f64,
    /// Calls about longer videos return a job_id at once
    #[arg(long, env = "SYNC_LIMIT_SEC", default_value = "1800", value_parser = not_negative)]
    sync_limit_sec: f64,
    /// The default page of text, in characters
    #[arg(long, env = "RETURN_CHARS", default_value = "6000", value_parser = count)]
    return_chars: usize,
    /// Let callers ask for WebP frames
    #[arg(long, env = "VIDEO_MCP_ENABLE_WEBP", value_parser = BoolishValueParser::new())]
    enable_webp: bool,
    /// tesseract's languages, joined with +
    #[arg(long, env = "VIDEO_MCP_OCR_LANGUAGES", default_value = "eng")]
    ocr_languages: String,
    /// Search by meaning as well as by words
    #[arg(long, env = "VIDEO_MCP_SEMANTIC_SEARCH", default_value = "on", value_parser = BoolishValueParser::new(), action = clap::ArgAction::Set)]
    semantic_search: bool,
    /// The longest video or range
    #[arg(long, env = "MAX_DURATION_SEC", default_value = "21600", value_parser = positive)]
    max_duration_sec: f64,
    /// The most frames in a job
    #[arg(long, env = "VIDEO_MCP_MAX_FRAMES", default_value = "3000", value_parser = count)]
    max_frames: usize,
    /// The longest side of a picture
    #[arg(long, env = "VIDEO_MCP_MAX_PIXELS", default_value = "8192", value_parser = clap::value_parser!(u32).range(16..=16_383))]
    max_pixels: u32,
    /// The largest file, stream or upload
    #[arg(long, env = "VIDEO_MCP_MAX_SOURCE_GIB", default_value = "20", value_parser = positive)]
    max_source_gib: f64,
    /// The largest MCP request
    #[arg(long, env = "VIDEO_MCP_MAX_REQUEST_BYTES", default_value = "1048576", value_parser = count)]
    pub max_request_bytes: usize,
    /// The most jobs that may be unfinished
    #[arg(long, env = "VIDEO_MCP_MAX_JOBS", default_value = "200", value_parser = count)]
    max_jobs: usize,
    /// The most videos taken from a playlist
    #[arg(long, env = "VIDEO_MCP_MAX_PLAYLIST_VIDEOS", default_value = "500", value_parser = count)]
    max_playlist_videos: usize,
    /// Above this, the oldest frames and uploads go
    #[arg(long, env = "VIDEO_MCP_MAX_CACHE_GIB", default_value = "20", value_parser = positive)]
    max_cache_gib: f64,
    /// Work is refused unless this much disk stays free
    #[arg(long, env = "VIDEO_MCP_RESERVE_GIB", default_value = "5", value_parser = not_negative)]
    reserve_gib: f64,
    /// error, warning, info, debug or trace
    #[arg(long, env = "LOG_LEVEL", default_value = "INFO", value_parser = log_level)]
    pub log_level: LevelFilter,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Compute {
    Auto,
    Float16,
    Int8Float16,
    Int8,
    Float32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

impl Settings {
    pub fn data_dir(&self) -> Result<PathBuf> {
        let default = || dirs::data_dir().map(|folder| folder.join("video-mcp"));
        Ok(absolute(self.data_dir.clone().or_else(default).context(
            "There is no home folder. Set VIDEO_MCP_DATA_DIR.",
        )?)?)
    }

    fn in_data_dir(&self, chosen: &Option<PathBuf>, default: &str) -> Result<PathBuf> {
        Ok(absolute(chosen.clone().map_or_else(
            || self.data_dir().map(|data| data.join(default)),
            Ok,
        )?)?)
    }

    pub fn models_dir(&self) -> Result<PathBuf> {
        self.in_data_dir(&self.model_cache_dir, "models")
    }

    pub fn model_hub(&self) -> &str {
        &self.model_hub
    }

    pub fn modelscope(&self) -> &str {
        &self.modelscope
    }

    pub fn idle_unload(&self) -> Option<Duration> {
        self.idle_unload_sec.map(duration)
    }

    pub fn tokens(&self) -> Vec<String> {
        tidy(&self.tokens)
    }

    pub fn access(&self) -> Result<Access> {
        let mut folders = Vec::new();
        for entry in &self.allow_dirs {
            // A list, unless it is one folder with a comma or a colon in its name.
            let names = if Path::new(entry).is_dir() {
                vec![entry.clone()]
            } else {
                tidy(entry.split([',', ':']))
            };
            for name in names {
                if !Path::new(&name).is_dir() {
                    bail!("VIDEO_MCP_ALLOW_DIRS (--allow-dir): {name} is not a folder.");
                }
                folders.push(absolute(name)?);
            }
        }
        Ok(Access {
            folders,
            hard_links: self.allow_hard_links,
        })
    }

    pub fn service(&self) -> Result<video_mcp_service::Settings> {
        let bytes = |gib: f64| (gib * f64::from(1 << 30)) as u64;
        Ok(video_mcp_service::Settings {
            data_dir: self.data_dir()?,
            cache_dir: self.in_data_dir(&self.cache_dir, "cache")?,
            models_dir: self.models_dir()?,
            model: self.model.clone(),
            model_hub: self.model_hub.clone(),
            modelscope: self.modelscope.clone(),
            speaker_models: self
                .speaker_models
                .as_ref()
                .map(std::path::absolute)
                .transpose()?,
            access: self.access()?,
            ytdlp: self.ytdlp.clone(),
            cookies: self.in_data_dir(&self.cookies_file, "cookies.txt")?,
            proxy: self.proxy.clone(),
            wait: duration(self.wait_sec),
            sync_limit: Millis::from_seconds(self.sync_limit_sec),
            return_chars: self.return_chars.min(MAX_PAGE_CHARS),
            webp: self.enable_webp,
            ocr_languages: self.ocr_languages.clone(),
            semantic_search: self.semantic_search,
            limits: Limits {
                duration: Millis::from_seconds(self.max_duration_sec),
                frames: self.max_frames,
                pixels_a_side: self.max_pixels,
                source_bytes: bytes(self.max_source_gib),
                jobs: self.max_jobs,
                playlist_videos: self.max_playlist_videos,
                cache_bytes: bytes(self.max_cache_gib),
                reserve_bytes: bytes(self.reserve_gib),
            },
        })
    }

    pub fn guard(&self) -> guard::Settings {
        let issuer = |team: &String| match team.trim_end_matches('/') {
            address if address.contains("://") => address.to_owned(),
            domain if domain.contains('.') => format!("https://{domain}"),
            name => format!("https://{name}.cloudflareaccess.com"),
        };
        guard::Settings {
            bind: self.bind,
            hosts: tidy(self.public_hostname.iter().chain(&self.allowed_hosts)),
            origins: tidy(self.public_hostname.iter().chain(&self.allowed_origins)),
            tokens: self.tokens(),
            access: self.access_team.as_ref().map(|team| guard::AccessSettings {
                issuer: issuer(team),
                audiences: tidy(&self.access_aud),
            }),
            published_on_loopback: self.published_on_loopback,
        }
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::from_millis(Millis::from_seconds(seconds).0)
}

/// Without the spaces and empty entries that a typed list has.
fn tidy(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    entries
        .into_iter()
        .map(|entry| entry.as_ref().trim().to_owned())
        .filter(|entry| !entry.is_empty())
        .collect()
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("expected a number, zero or more")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    not_negative(text)
        .ok()
        .filter(|number| *number > 0.0)
        .ok_or("expected a number above zero")
}

fn count(text: &str) -> Result<usize, &'static str> {
    text.parse::<u32>()
        .ok()
        .filter(|number| *number > 0)
        .map(|number| number as usize)
        .ok_or("expected a whole number above zero")
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "expected an address and port such as 127.0.0.1:8765")
}

fn log_level(text: &str) -> Result<LevelFilter, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "warning" => Ok(LevelFilter::WARN),
        "critical" => Ok(LevelFilter::ERROR),
        level => level
            .parse()
            .map_err(|_| "expected error, warning, info, debug or trace"),
    }
}
