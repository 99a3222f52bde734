//! Turns what yt-dlp wrote into one sentence for whoever can act on it.

use video_mcp_core::{Code, Error, error, text};

const COOKIES: &str =
    "export cookies.txt from a signed-in browser into the data folder, or set COOKIES_FILE";

/// Most reasons are YouTube's own words, which drift. The order matters: several hold "Sign in" or
/// "Video unavailable".
const CLASSES: [(&[&str], Code); 8] = [
    (&["not a bot", "captcha"], Code::BotCheck),
    (
        &["try again later", "rate-limited", "http error 429"],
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

pub fn explain(log: &str) -> Error {
    let errors = log.find("ERROR:").map_or("", |at| &log[at..]);
    let (lower_errors, lower_log) = (errors.to_lowercase(), log.to_lowercase());
    let class = CLASSES
        .iter()
        .find(|(fragments, _)| fragments.iter().any(|words| lower_errors.contains(words)));
    match class.map(|(_, code)| code) {
        Some(Code::BotCheck) => error!(
            BotCheck,
            "YouTube asked the server to prove that it is not a bot: the operator should {COOKIES}."
        ),
        Some(Code::RateLimited) => rate_limited(),
        Some(Code::PrivateVideo) => error!(
            PrivateVideo,
            "This video is private: if an account may see it, the operator can {COOKIES}."
        ),
        Some(Code::AgeRestricted) => {
            error!(
                AgeRestricted,
                "This video is age-restricted: the operator can {COOKIES}."
            )
        }
        Some(Code::MembersOnly) => error!(
            MembersOnly,
            "This video is for the channel's members: if an account is one, the operator can {COOKIES}."
        ),
        Some(Code::GeoBlocked) => error!(
            GeoBlocked,
            "This video is blocked in the server's country: the operator can set VIDEO_MCP_PROXY."
        ),
        Some(Code::LiveStream) => not_started(),
        Some(_) => error!(
            VideoUnavailable,
            "YouTube says that this is unavailable: it was removed or never existed, so check the link."
        ),
        // During extraction a 429 shows only in the warnings.
        None if lower_log.contains("http error 429") => rate_limited(),
        None if OUTDATED.iter().any(|words| lower_log.contains(words)) => error!(
            DownloadFailed,
            "yt-dlp could not solve YouTube's challenge: the operator should run `pip install -U 'yt-dlp[default,curl-cffi,deno]'`."
        ),
        None => {
            let line = errors
                .lines()
                .next()
                .or_else(|| log.lines().next_back())
                .unwrap_or("no reason given");
            // Addresses can be signed or hold a proxy's password, and yt-dlp quotes bad cookie lines.
            let line = if line.contains("cookie") {
                "the cookies file is not in Netscape format"
            } else {
                line
            };
            let words: Vec<&str> = line
                .split(' ')
                .filter(|word| !word.contains("://") && *word != "ERROR:")
                .collect();
            let reason = text::excerpt(&text::one_line(&words.join(" ")), 300);
            error!(
                DownloadFailed,
                "yt-dlp failed ({reason}): try again, and if it keeps failing the operator should check the network and upgrade yt-dlp."
            )
        }
    }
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
