//! Reads YouTube links with no network, so that only a checked id ever reaches yt-dlp.

use crate::{Result, SourceKind, VideoId, error, fail, ids::is_url_safe, text::excerpt};
use url::Url;

const SHORT_HOST: &str = "youtu.be";
const HOSTS: [&str; 7] = [
    "youtube.com",
    "www.youtube.com",
    "m.youtube.com",
    "music.youtube.com",
    "youtube-nocookie.com",
    "www.youtube-nocookie.com",
    SHORT_HOST,
];

/// The video that a link or a bare id names.
pub fn video_id(text: &str) -> Result<VideoId> {
    let youtube_id = |text: &str| {
        let id = text.parse::<VideoId>().ok()?;
        (id.kind() == SourceKind::Youtube).then_some(id)
    };
    if let Some(id) = youtube_id(text.trim()) {
        return Ok(id);
    }
    let url = youtube_url(text)?;
    let candidate = match segments(&url)[..] {
        [id] if url.host_str() == Some(SHORT_HOST) => Some(id.to_owned()),
        [] | ["watch"] => query(&url, "v"),
        // Both words happen to have the length of an id.
        ["embed", "videoseries" | "live_stream"] => None,
        ["watch" | "shorts" | "embed" | "live" | "v" | "e", id] => Some(id.to_owned()),
        _ => None,
    };
    candidate.as_deref().and_then(youtube_id).ok_or_else(|| {
        error!(
            InvalidUrl,
            "That YouTube link names no single video. Use one like https://www.youtube.com/watch?v=ID; \
             playlists and channels go to add_playlist."
        )
    })
}

/// The canonical address of the playlist, or of the channel's videos, that a link names.
pub fn playlist_url(text: &str) -> Result<String> {
    let is_name =
        |name: &str| (2..=100).contains(&name.len()) && is_url_safe(&name.replace(['.', '%'], "_"));
    let url = youtube_url(text)?;
    if let Some(list) = query(&url, "list").filter(|list| list.len() >= 12 && is_url_safe(list)) {
        return Ok(format!("https://www.youtube.com/playlist?list={list}"));
    }
    let segments = segments(&url);
    let (channel, rest) = match segments[..] {
        [handle, ..] if handle.strip_prefix('@').is_some_and(is_name) => segments.split_at(1),
        ["channel" | "c" | "user", name, ..] if is_name(name) => segments.split_at(2),
        _ => fail!(
            InvalidUrl,
            "That YouTube link names no playlist or channel. Use one like \
             https://www.youtube.com/playlist?list=ID or https://www.youtube.com/@handle."
        ),
    };
    let tab = match rest {
        [tab @ ("shorts" | "streams")] => tab,
        _ => "videos",
    };
    Ok(format!(
        "https://www.youtube.com/{}/{tab}",
        channel.join("/")
    ))
}

/// A link that opens a YouTube video at this second.
pub fn link(id: &VideoId, time: crate::Millis) -> Option<String> {
    match id.kind() {
        SourceKind::Youtube => Some(format!(
            "https://www.youtube.com/watch?v={id}&t={}s",
            time.0 / 1000
        )),
        SourceKind::File => None,
    }
}

fn youtube_url(text: &str) -> Result<Url> {
    let text = text.trim();
    let url = match Url::parse(text) {
        Err(url::ParseError::RelativeUrlWithoutBase) if !text.starts_with('/') => {
            Url::parse(&format!("https://{text}"))
        }
        parsed => parsed,
    };
    match url {
        // The link is not repeated, since it holds a secret.
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            fail!(
                InvalidUrl,
                "Links with a user name or password are refused. Give the plain YouTube link."
            )
        }
        Ok(url)
            if matches!(url.scheme(), "http" | "https")
                && url.port().is_none()
                && url.host_str().is_some_and(|host| HOSTS.contains(&host)) =>
        {
            Ok(url)
        }
        _ => fail!(
            InvalidUrl,
            "{:?} is not a YouTube link or id. For any other video, save the file and pass it as \
             path.",
            excerpt(text, 80)
        ),
    }
}

fn segments(url: &Url) -> Vec<&str> {
    url.path()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect()
}

fn query(url: &Url, key: &str) -> Option<String> {
    url.query_pairs()
        .find(|(name, _)| name == key)
        .map(|(_, value)| value.into_owned())
}
