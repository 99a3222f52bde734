//! The programs that the daemon runs, and what to say when one is absent.

use super::Tool;
use futures::future::BoxFuture;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use video_mcp_core::{Error, Result, error, fail, text};

#[derive(Clone, Debug)]
pub enum Program {
    Ffmpeg,
    Ffprobe,
    Tesseract,
    /// The operator's command name or path.
    YtDlp(PathBuf),
}

impl Program {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ffmpeg => "ffmpeg",
            Self::Ffprobe => "ffprobe",
            Self::Tesseract => "tesseract",
            Self::YtDlp(_) => "yt-dlp",
        }
    }

    pub fn how_to_install(&self) -> &'static str {
        match self {
            Self::Ffmpeg | Self::Ffprobe => {
                "Install ffmpeg 5.1 or newer, for example with `apt install ffmpeg`."
            }
            Self::Tesseract => {
                "To read text on screen, install it, for example with `apt install tesseract-ocr`."
            }
            Self::YtDlp(_) => {
                "Install it with `pip install -U 'yt-dlp[default,curl-cffi,deno]'`, or set \
                 VIDEO_MCP_YTDLP to its path."
            }
        }
    }

    /// Such a program needs no network, and no file but the one that it is given.
    pub(super) fn reads_media(&self) -> bool {
        !matches!(self, Self::YtDlp(_))
    }

    /// Looks afresh each time, so that installing a program needs no restart.
    pub fn locate(&self) -> Result<PathBuf> {
        let command = match self {
            Self::YtDlp(command) => command.as_path(),
            other => Path::new(other.name()),
        };
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let candidates: Vec<PathBuf> = if command.components().count() > 1 {
            vec![command.to_owned()]
        } else {
            std::env::split_paths(&search_path)
                .map(|folder| folder.join(command))
                .collect()
        };
        let runs = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        let missing = || {
            error!(
                ToolMissing,
                "{} is not installed on the server. {}",
                self.name(),
                self.how_to_install()
            )
        };
        candidates.into_iter().find(runs).ok_or_else(missing)
    }

    pub(super) fn cannot_run(&self, cause: &dyn std::fmt::Display) -> Error {
        error!(
            ToolMissing,
            "{} could not be started: {cause}. {}",
            self.name(),
            self.how_to_install()
        )
    }

    /// Fails if ffmpeg or ffprobe cannot even read empty sound. No file is then to blame.
    pub(super) fn prove_itself(&self) -> BoxFuture<'_, Result<()>> {
        let mut tool = Tool::new(self.clone());
        tool.is_suspected_on_failure = false;
        tool.flags("-v error -f s16le -i pipe:0");
        tool.flags(match self {
            Self::Ffmpeg => "-f wav pipe:1",
            _ => "-show_format",
        });
        Box::pin(async move {
            let (output, exit) = tool.output(1 << 20).await?;
            if !exit.success || output.is_empty() {
                let (name, reason, cure) = (self.name(), exit.reason(), self.how_to_install());
                fail!(
                    ToolMissing,
                    "The server's {name} fails on any input ({reason}). {cure}"
                );
            }
            Ok(())
        })
    }

    /// Such as `5.1.9-0+deb12u1`.
    pub async fn version(&self) -> Result<String> {
        let flag = if matches!(self, Self::Ffmpeg | Self::Ffprobe) {
            "-version"
        } else {
            "--version"
        };
        let (output, exit) = Tool::new(self.clone())
            .inherit(&["HOME"])
            .args([flag])
            .output(1 << 20)
            .await?;
        let output = String::from_utf8_lossy(&output);
        let version = output
            .split_whitespace()
            .find(|word| word.contains(|c: char| c.is_ascii_digit()));
        version
            .filter(|_| exit.success)
            .map(|word| text::excerpt(word, 60))
            .ok_or_else(|| self.cannot_run(&exit.reason()))
    }
}
