//! What may pass by itself is transient, and no failed download looks like the end of the media.

use crate::support::{Origin, Reply, SIGNATURE, generate};
use futures::TryStreamExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use video_mcp_core::frames::Micros;
use video_mcp_core::{Code, Millis, Result, TimeRange};
use video_mcp_media::Input;
use video_mcp_media::audio::AudioReader;
use video_mcp_media::probe::{Probe, probe};
use video_mcp_media::video::Stream;
use video_mcp_media::youtube::explain;

const OUTAGES: [Reply; 5] = [
    Reply::Status(500),
    Reply::Status(503),
    Reply::Status(408),
    Reply::HalfTheBody,
    Reply::HangUp,
];

/// Opens a stream from a server that gives `reply` for the first `seconds`.
async fn open_during(reply: Reply, seconds: u64) -> Result<Input> {
    let folder = tempfile::tempdir().unwrap();
    let origin = Origin::serving(vec![7; 1000]).await;
    let end = Instant::now() + Duration::from_secs(seconds);
    origin.reply(move |_| {
        if Instant::now() < end {
            reply
        } else {
            Reply::Range
        }
    });
    origin.open(&folder.path().join("cache")).await
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_is_waited_out_and_a_long_one_is_transient() {
    for reply in OUTAGES {
        assert!(open_during(reply, 14).await.is_ok(), "{reply:?}");
        let error = open_during(reply, 20).await.err().unwrap();
        assert_eq!(error.code, Code::DownloadFailed);
        assert!(error.is_transient(), "{reply:?}");
        assert!(!format!("{error:?} {}", error.with_causes()).contains(SIGNATURE));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_final() {
    for (status, code) in [
        (403, Code::DownloadFailed),
        (404, Code::DownloadFailed),
        (429, Code::RateLimited),
    ] {
        let error = open_during(Reply::Status(status), 1).await.err().unwrap();
        assert_eq!((error.code, error.is_transient()), (code, false));
    }
}

/// Reads until `next` says that the sound has ended, and returns where that was.
async fn end_of_sound(input: &Input, probe: &Probe) -> Result<Millis> {
    let whole = TimeRange::ALL;
    let mut reader = AudioReader::open(input, probe, &[&probe.audio_tracks[0]], whole)?;
    while reader.next().await?.is_some() {}
    Ok(reader.position())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_download_is_not_the_end_of_the_sound_and_leaves_no_hole() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let sound = generate(
        &folder.path().join("a.wav"),
        "-f lavfi -i sine=d=200:r=16000",
    );
    let origin = Origin::serving(sound).await;
    let input = origin.open(&cache).await.unwrap();
    let probe = probe(&input).await.unwrap();
    origin.reply(|_| Reply::Status(404));
    let error = end_of_sound(&input, &probe).await.unwrap_err();
    assert_eq!(error.code, Code::DownloadFailed);
    assert!(cache.with_extension("blocks").exists());

    origin.reply(|_| Reply::Range);
    let input = origin.open(&cache).await.unwrap();
    assert_eq!(end_of_sound(&input, &probe).await, Ok(Millis(200_000)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_download_is_not_damage_to_the_picture() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        "-f lavfi -i testsrc2=s=160x90:r=10:d=20 -g 10 -qscale 1 -c mpeg4 -movflags faststart";
    let origin = Origin::serving(generate(&folder.path().join("a.mp4"), options)).await;
    let whole = origin.open(&folder.path().join("whole")).await.unwrap();
    let probed = probe(&whole).await.unwrap();
    let stretch = [Micros(0)..Micros(20_000_000)];
    let stream = Stream::new(whole, &probed, 1000).unwrap();
    let listing = Arc::new(stream.packets(&stretch).await.unwrap());

    origin.reply(|offset| {
        if offset > 0 {
            Reply::Status(404)
        } else {
            Reply::Range
        }
    });
    let broken = async |name| {
        let input = origin.open(&folder.path().join(name)).await.unwrap();
        Stream::new(input, &probed, 1000).unwrap()
    };
    let frames = [0, 3_500_000, 7_000_000, 19_000_000].map(Micros);
    let range = TimeRange::new(None, Some(Millis(20_000))).unwrap();
    let thumbs = broken("thumbs").await.thumbs(listing.clone(), &frames);
    let failures = [
        thumbs.try_collect::<Vec<_>>().await.err(),
        broken("packets").await.packets(&stretch).await.err(),
        broken("cuts")
            .await
            .cuts(&listing, range, 0.3, &|_| ())
            .await
            .err(),
    ];
    let codes = failures.map(|failure| failure.map(|error| error.code));
    assert_eq!(codes, [Some(Code::DownloadFailed); 3]);
}

const NO_RUNTIME: &str = "WARNING: [youtube] No supported JavaScript runtime could be found.\n";
const RETRIED: &str = "WARNING: [youtube] HTTP Error 503: Service Unavailable. Retrying (1/3)...\n";

#[test]
fn the_networks_failures_in_yt_dlp_are_transient() {
    for errors in [
        "ERROR: [youtube] x: Unable to download API page: HTTP Error 503: Service Unavailable",
        "ERROR: [youtube] x: Unable to download API page: HTTP Error 503: Try again later",
        "ERROR: [youtube] x: No video formats found!; please report this issue",
        "ERROR: [youtube:tab] x: Unable to download API page: HTTPConnection(host='a', port=1): \
         Failed to establish a new connection: [Errno 111] Connection refused",
        "ERROR: [download] Got error: Failed to perform, curl: (7) Failed to connect to a:1 after \
         0 ms: Could not connect to server.",
        "ERROR: [download] Got error: Failed to perform, curl: (6) Could not resolve host: a",
        "ERROR: <urlopen error [Errno -3] Temporary failure in name resolution>",
        "ERROR: [download] Got error: 10 bytes read, 20 more expected. Giving up after 10 retries",
        "ERROR: Max retries exceeded with url: /videoplayback?sig=secret (Read timed out.)",
    ] {
        let error = explain(&format!("{NO_RUNTIME}{RETRIED}{errors}"));
        assert_eq!(error.code, Code::DownloadFailed, "{errors}");
        assert!(error.is_transient(), "{errors}");
        assert!(!error.message.contains("secret"), "{error}");
    }
}

#[test]
fn a_retry_that_succeeded_does_not_make_a_refusal_transient() {
    for (errors, code) in [
        (
            "ERROR: [youtube] x: Private video. Sign in",
            Code::PrivateVideo,
        ),
        (
            "ERROR: Video unavailable, try again later.",
            Code::RateLimited,
        ),
        (
            "WARNING: HTTP Error 429\nERROR: No video formats found",
            Code::RateLimited,
        ),
        (
            "ERROR: unable to download video data: HTTP Error 403",
            Code::DownloadFailed,
        ),
        (
            "ERROR: Unable to download API page: HTTP Error 404",
            Code::DownloadFailed,
        ),
        (
            "ERROR: [SSL: CERTIFICATE_VERIFY_FAILED]",
            Code::DownloadFailed,
        ),
        ("ERROR: something new", Code::DownloadFailed),
    ] {
        let error = explain(&format!("{RETRIED}{errors}"));
        assert_eq!(
            (error.code, error.is_transient()),
            (code, false),
            "{errors}"
        );
    }
}
