mod outages;
mod parts;
mod sidecars;
mod signals;
mod support;

use proptest::prelude::*;
use serde_json::{Value, json};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;
use video_mcp_core::{Code, Millis};
use video_mcp_media::probe;
use video_mcp_media::process::{Program, Tool, landlock_enforced};
use video_mcp_media::youtube::{Extraction, Want, explain};

fn report() -> Value {
    let audio = |id: &str, tbr: u32, preference: i32| json!({"format_id": id, "url": "u", "protocol": "https", "vcodec": "none", "tbr": tbr, "language_preference": preference, "language": id});
    let video = |id: &str, codec: &str, width: u32, height: u32| json!({"format_id": id, "url": "u", "protocol": "https", "acodec": "none", "vcodec": codec, "width": width, "height": height});
    json!({
        "title": "A\ntalk", "duration": 60, "chapters": [{"title": "One", "start_time": 0, "end_time": 60}],
        "subtitles": {"live_chat": [{"ext": "json"}], "en-nP7": [{"ext": "json3", "url": "https://a.test/?lang=en"}]},
        "formats": [
            audio("dub", 50, 5), audio("de-drc", 50, 10), audio("de", 52, 10), audio("loud", 130, 10),
            video("av1", "av01", 1080, 1920), video("h264", "avc1", 1080, 1920), video("4k", "vp9", 2160, 3840),
            video("small", "avc1", 360, 640), video("big-sr", "avc1", 4320, 7680),
        ],
    })
}

fn probed() -> Value {
    json!({
        "format": {"format_name": "matroska,webm", "start_time": "100.0", "duration": "112.0"},
        "chapters": [{"start_time": "100", "end_time": "112", "tags": {"TITLE": "One"}}],
        "streams": [
            {"index": 0, "codec_type": "video", "codec_name": "mjpeg", "width": 900, "height": 900, "disposition": {"attached_pic": 1}},
            {"index": 1, "codec_type": "video", "codec_name": "h264", "width": 720, "height": 576, "sample_aspect_ratio": "64:45", "side_data_list": [{"rotation": -90}]},
            {"index": 2, "codec_type": "audio", "channels": 2, "tags": {"language": "eng"}, "disposition": {"comment": 1}},
            {"index": 3, "codec_type": "audio", "channels": 6, "tags": {"language": "ger"}},
            {"index": 4, "codec_type": "subtitle", "codec_name": "hdmv_pgs_subtitle"},
        ],
    })
}

#[test]
fn the_original_audio_and_the_cheapest_picture_are_chosen() {
    let extraction = Extraction::parse(
        &"abcdefghijk".parse().unwrap(),
        report().to_string().as_bytes(),
    )
    .unwrap();
    let wants = [
        Want::Audio,
        Want::Picture(1080),
        Want::Picture(144),
        Want::Picture(u32::MAX),
    ];
    assert_eq!(
        wants.map(|want| &*extraction.format(want).unwrap().format_id),
        ["de", "h264", "small", "4k"]
    );
    let details = &extraction.video.details;
    assert_eq!(
        (&*extraction.video.title, details.language.as_deref()),
        ("A talk", Some("de"))
    );
    assert_eq!(
        details
            .tracks
            .iter()
            .map(|track| track.language.as_deref())
            .collect::<Vec<_>>(),
        [Some("en")]
    );
}

#[test]
fn a_probe_describes_what_a_player_would_play() {
    let probe = probe::parse(probed().to_string().as_bytes()).unwrap();
    let picture = probe.video.unwrap().picture;
    assert_eq!(
        (
            picture.width,
            picture.height,
            probe.duration,
            probe.chapters[0].end_time
        ),
        (576, 1024, Millis(12_000), Millis(12_000))
    );
    assert_eq!(
        (
            video_mcp_core::audio_tracks::main_track(&probe.audio_tracks, None)
                .unwrap()
                .language
                .as_deref(),
            probe.tracks.len()
        ),
        (Some("de"), 0)
    );
}

#[test]
fn failures_are_told_apart_and_leak_no_address() {
    for (log, code) in [
        (
            "WARNING: age-restricted\nERROR: [youtube] x: Sign in to confirm you’re not a bot",
            Code::BotCheck,
        ),
        (
            "ERROR: [youtube] x: Video unavailable. This content isn't available, try again later.",
            Code::RateLimited,
        ),
        (
            "WARNING: HTTP Error 429\nERROR: No video formats found",
            Code::RateLimited,
        ),
        (
            "ERROR: something new at https://user:secret@proxy.test/path",
            Code::DownloadFailed,
        ),
    ] {
        assert!(
            explain(log).code == code && !explain(log).message.contains("secret"),
            "{log}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_child_that_stalls_or_floods_is_stopped() {
    let ffmpeg = |flags| {
        let mut tool = Tool::new(Program::Ffmpeg);
        tool.flags(flags).patience(Duration::from_secs(2));
        tool
    };
    let failure = |outcome: video_mcp_core::Result<_>| outcome.err().map(|cause| cause.code);
    assert_eq!(
        failure(
            ffmpeg("-re -f lavfi -i anullsrc -f null -")
                .output(1000)
                .await
        ),
        Some(Code::Timeout)
    );
    assert_eq!(
        failure(ffmpeg("-f lavfi -i anullsrc -f u8 -").output(1000).await),
        Some(Code::LimitExceeded)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn ffmpeg_can_read_only_the_file_that_it_was_granted() {
    let [granted, other] = [(); 2].map(|()| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"12345678").unwrap();
        file
    });
    let read = async |path: Option<String>| {
        let mut tool = Tool::new(Program::Ffmpeg);
        let own = tool.grant_file(Arc::new(granted.reopen().unwrap()));
        tool.flags("-f u8 -i")
            .args([path.unwrap_or(own)])
            .flags("-f u8 -")
            .output(100)
            .await
            .unwrap()
            .0
    };
    assert_eq!(read(None).await, b"12345678");
    assert_eq!(
        read(Some(other.path().display().to_string()))
            .await
            .is_empty(),
        landlock_enforced()
    );
}

/// Replaces the value that `path` leads to.
fn damage(value: &mut Value, path: &[usize], with: &Value) {
    let count = value
        .as_array()
        .map(Vec::len)
        .or(value.as_object().map(|fields| fields.len()))
        .unwrap_or(0);
    match (value, path) {
        (Value::Array(items), [step, rest @ ..]) if count > 0 => {
            damage(&mut items[step % count], rest, with)
        }
        (Value::Object(fields), [step, rest @ ..]) if count > 0 => {
            damage(fields.values_mut().nth(step % count).unwrap(), rest, with)
        }
        (value, _) => *value = with.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_report_is_read_or_refused(
        path in prop::collection::vec(0..60usize, 1..5),
        with in prop::sample::select(vec![json!(null), json!(-1), json!(1e308), json!(u32::MAX), json!("1/0"), json!("nan"), json!("1e308"), json!([]), json!({})]),
    ) {
        let [report, probed] = [report(), probed()].map(|mut whole| {
            damage(&mut whole, &path, &with);
            whole.to_string()
        });
        match Extraction::parse(&"abcdefghijk".parse().unwrap(), report.as_bytes()) {
            Ok(extraction) => prop_assert!(extraction.video.duration <= Millis::END),
            Err(cause) => prop_assert_eq!(cause.code, Code::DownloadFailed),
        }
        match probe::parse(probed.as_bytes()) {
            Ok(probe) => prop_assert!(probe.duration <= Millis::END && probe.video.is_none_or(|video| video.picture.width > 0)),
            Err(cause) => prop_assert_eq!(cause.code, Code::InvalidMedia),
        }
    }
}
