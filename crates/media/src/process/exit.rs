//! How a child ended, and what its log says about the media.

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use video_mcp_core::{Result, error, fail, text};

/// An ffmpeg that catches SIGTERM or SIGINT ends its output as if all were well, and exits with
/// this.
const FFMPEG_SIGNALLED: i32 = 255;
/// ffmpeg 6.1 and later also exit with 255 when a demuxer returns -1, which they print as this.
const FFMPEG_MINUS_ONE: &str = "Operation not permitted";
/// What ffmpeg and yt-dlp print when they catch a signal and exit with an ordinary failure.
const CAUGHT_A_SIGNAL: [&str; 3] = [
    "Immediate exit requested",
    "system signals, hard exiting",
    "ERROR: Interrupted by user",
];
const INPUT_STOPS_SHORT: [&str; 4] = [
    "partial file",
    "ended prematurely",
    "filesize and duration do not match",
    "Truncating packet",
];
const INPUT_IS_DAMAGED: [&str; 3] = ["error", "Error", "Invalid"];

/// The end of a child that no signal stopped, so that what it says is about its input.
#[derive(Clone)]
pub struct Exit {
    pub success: bool,
    /// The end of what the child wrote to stderr.
    pub log: String,
}

impl Exit {
    /// Fails if a signal ended the child. Its output is then cut short, whatever its input is like.
    pub(super) fn new(name: &str, status: ExitStatus, log: String) -> Result<Self> {
        let exit = Self {
            success: status.success(),
            log,
        };
        let stopped = || error!(Internal, "{name} was told to stop. Try again.").transient();
        match status.signal() {
            Some(SIGTERM | SIGINT | SIGHUP) => Err(stopped()),
            Some(SIGKILL) => fail!(
                Internal,
                "{name} was killed (SIGKILL). The server may have run out of memory."
            ),
            Some(signal) => fail!(Internal, "{name} crashed (signal {signal})."),
            None if exit.caught_a_signal(name, status) => Err(stopped()),
            None => Ok(exit),
        }
    }

    fn caught_a_signal(&self, name: &str, status: ExitStatus) -> bool {
        let by_status = name == "ffmpeg"
            && status.code() == Some(FFMPEG_SIGNALLED)
            && !self.log.contains(FFMPEG_MINUS_ONE);
        by_status || (!self.success && self.mentions(&CAUGHT_A_SIGNAL))
    }

    /// Whether ffmpeg or ffprobe found that its input stops short.
    pub(crate) fn broke_off(&self) -> bool {
        self.mentions(&INPUT_STOPS_SHORT)
    }

    /// Whether ffmpeg failed, or went on past data that it could not decode.
    pub(crate) fn met_damage(&self) -> bool {
        !self.success || self.mentions(&INPUT_IS_DAMAGED)
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.log.contains(phrase))
    }

    /// The child's last words, fit for a message.
    pub fn reason(&self) -> String {
        let last = self.log.lines().rfind(|line| !line.trim().is_empty());
        without_addresses(last.unwrap_or("it gave no reason"))
    }
}

/// A line of a child's log, fit for a message. An address can be signed, or hold a proxy's
/// password.
pub(crate) fn without_addresses(line: &str) -> String {
    // urllib3 quotes an address without its scheme and host, so a query counts too.
    let is_address = |word: &str| {
        ["://", "/dev/fd/", "?"]
            .iter()
            .any(|mark| word.contains(mark))
    };
    let words: Vec<&str> = line.split(' ').filter(|word| !is_address(word)).collect();
    text::excerpt(&text::one_line(&words.join(" ")), 300)
}

/// What `print` in one of ffmpeg's expressions logs. Later versions say who logs it.
pub(crate) fn printed_number(line: &str) -> Option<f64> {
    let named = line
        .strip_prefix("[Eval @")
        .and_then(|rest| rest.split_once(']'));
    named.map_or(line, |(_, number)| number).trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_stop(name: &str, code: i32, log: &str) -> bool {
        let status = ExitStatus::from_raw(code << 8);
        Exit::new(name, status, log.to_owned()).is_err_and(|cause| cause.is_transient())
    }

    #[test]
    fn a_caught_signal_is_told_from_a_failure() {
        assert!(is_stop("ffmpeg", 255, ""));
        assert!(is_stop("ffmpeg", 1, "pipe:0: Immediate exit requested"));
        assert!(is_stop("yt-dlp", 1, "\nERROR: Interrupted by user"));
        assert!(!is_stop("ffmpeg", 1, "Invalid data found"));
        assert!(!is_stop(
            "ffmpeg",
            255,
            "Error opening input: Operation not permitted"
        ));
        assert!(!is_stop("tesseract", 255, ""));
    }
}
