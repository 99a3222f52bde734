//! Turns what yt-dlp wrote into one sentence for whoever can act on it.

use crate::process::without_addresses;
use video_mcp_core::{Code, Error, error};

const COOKIES: &str =
    "export cookies.txt from a signed-in browser into the data folder, or set COOKIES_FILE";
const TOO_MANY_REQUESTS: &str = "http error 429";

/// Most reasons are YouTube's own words, which drift. The order matters: several hold "Sign in" or
/// "Video unavailable".
const CLASSES: [(&[&str], Code); 8] = [
    (&["not a bot", "captcha"], Code::BotCheck),
    (
        &["try again later", "rate-limited", TOO_MANY_REQUESTS],
        Code::RateLimited,
    ),
    (&["private video", "video is private"], Code::PrivateVideo),
    (&["confirm your age"], Code::AgeRestricted),
    (&["members-only", "channel's members"], Code::MembersOnly),
    (&["in your country"], Code::GeoBlocked),
    (
        &[
            "live event will begin",
            "premieres in",
            "premiere will begin",
        ],
        Code::LiveStream,
    ),
    (
        &[
            "removed",
            "terminated",
            "video unavailable",
            "does not exist",
        ],
        Code::VideoUnavailable,
    ),
];
const OUTDATED: [&str; 3] = [
    "challenge solving failed",
    "signature solving failed",
    "no supported javascript runtime",
];
/// A passing failure of the network or of a server, as Python, urllib3, curl and yt-dlp word it.
const OUTAGE: [&str; 25] = [
    "http error 5",
    "http error 408",
    "tunnel connection failed: 5",
    "tunnel failed, response 5",
    "failure in name resolution",
    "name or service not known",
    "nodename nor servname",
    "failed to resolve",
    "could not resolve",
    "failed to establish a new connection",
    "failed to connect",
    "connection refused",
    "connection reset",
    "connection aborted",
    "connection broken",
    "closed connection without response",
    "empty reply from server",
    "eof occurred in violation of protocol",
    "network is unreachable",
    "network is down",
    "no route to host",
    "timed out",
    "incompleteread(",
    "more expected",
    "bytes missing",
];
/// Errors that say only what is lacking. The warnings before them say why.
const CONSEQUENCES: [&str; 5] = [
    "no video formats found",
    "requested format is not available",
    "failed to extract any player response",
    "unable to extract",
    "unable to continue",
];

/// What yt-dlp wrote to stderr, in lower case.
struct Log {
    whole: String,
    /// From the first error on. Before it are warnings, of which yt-dlp may have got the better.
    errors: String,
}

impl Log {
    fn new(log: &str) -> Self {
        Self {
            whole: log.to_lowercase(),
            errors: errors(log).to_lowercase(),
        }
    }

    fn is_outage(&self) -> bool {
        let evidence = if mentions(&self.errors, &CONSEQUENCES) {
            &self.whole
        } else {
            &self.errors
        };
        // To ask again during a rate limit would prolong it.
        mentions(evidence, &OUTAGE) && !self.whole.contains(TOO_MANY_REQUESTS)
    }

    fn class(&self) -> Option<Code> {
        let named = CLASSES
            .iter()
            .find(|(phrases, _)| mentions(&self.errors, phrases));
        // During extraction a 429 shows only in the warnings.
        let limited = self
            .whole
            .contains(TOO_MANY_REQUESTS)
            .then_some(Code::RateLimited);
        named.map(|(_, code)| *code).or(limited)
    }
}

/// Whether yt-dlp failed because of the network, so that the same call may succeed later.
pub(super) fn is_outage(log: &str) -> bool {
    Log::new(log).is_outage()
}

/// The error for a failed run of yt-dlp. It is transient if the network was to blame.
pub fn explain(stderr: &str) -> Error {
    let log = Log::new(stderr);
    // This comes first, since a server's 503 can also say "try again later".
    if log.is_outage() {
        let line = stderr
            .lines()
            .rfind(|line| mentions(&line.to_lowercase(), &OUTAGE));
        let reason = reason(line.unwrap_or_default());
        return error!(
            DownloadFailed,
            "YouTube could not be reached ({reason}): try again, and if it keeps failing the \
             operator should check the network."
        )
        .transient();
    }
    match log.class() {
        Some(code) => refusal(code),
        None if mentions(&log.whole, &OUTDATED) => error!(
            DownloadFailed,
            "yt-dlp could not solve YouTube's challenge: the operator should run `pip install -U \
             'yt-dlp[default,curl-cffi,deno]'`."
        ),
        None => {
            let line = errors(stderr).lines().next().or(stderr.lines().next_back());
            let reason = reason(line.unwrap_or("no reason given"));
            error!(
                DownloadFailed,
                "yt-dlp failed ({reason}): try again, and if it keeps failing the operator should \
                 check the network and upgrade yt-dlp."
            )
        }
    }
}

fn refusal(code: Code) -> Error {
    match code {
        Code::BotCheck => error!(
            BotCheck,
            "YouTube asked the server to prove that it is not a bot: the operator should {COOKIES}."
        ),
        Code::RateLimited => rate_limited(),
        Code::PrivateVideo => error!(
            PrivateVideo,
            "This video is private: if an account may see it, the operator can {COOKIES}."
        ),
        Code::AgeRestricted => error!(
            AgeRestricted,
            "This video is age-restricted: the operator can {COOKIES}."
        ),
        Code::MembersOnly => error!(
            MembersOnly,
            "This video is for the channel's members: if an account is one, the operator can \
             {COOKIES}."
        ),
        Code::GeoBlocked => error!(
            GeoBlocked,
            "This video is blocked in the server's country: the operator can set VIDEO_MCP_PROXY."
        ),
        Code::LiveStream => not_started(),
        _ => error!(
            VideoUnavailable,
            "YouTube says that this is unavailable: it was removed or never existed, so check the \
             link."
        ),
    }
}

fn errors(log: &str) -> &str {
    log.find("ERROR:").map_or("", |at| &log[at..])
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// A line of the log with nothing secret in it.
fn reason(line: &str) -> String {
    // yt-dlp quotes a bad line of the cookies file.
    if line.contains("cookie") {
        return "the cookies file is not in Netscape format".to_owned();
    }
    let line = line.trim_start_matches("ERROR: ");
    without_addresses(line.trim_start_matches("WARNING: "))
}

pub fn rate_limited() -> Error {
    error!(
        RateLimited,
        "YouTube is rate-limiting the server (429): try again later, which can mean an hour."
    )
}

pub fn not_started() -> Error {
    error!(
        LiveStream,
        "This stream or premiere has not started: ask again after it has ended."
    )
}
