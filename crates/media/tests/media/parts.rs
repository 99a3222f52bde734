//! Sound that is decoded in parts is the sound that one ffmpeg gives.

use crate::support::{Origin, Reply, generate};
use std::path::Path;
use video_mcp_core::{Code, Millis, Result, TimeRange};
use video_mcp_media::Input;
use video_mcp_media::audio::AudioReader;
use video_mcp_media::local::LocalFile;
use video_mcp_media::probe::probe;

const SHORT_PARTS: Millis = Millis(11_000);
/// A rising tone on the left and a falling one on the right, so that no two moments are alike.
const SWEEP: &str = "-f lavfi -i aevalsrc=sin(t*(900+21*t))/3|sin(t*(5000-17*t))/4:d=41.37";

struct Heard {
    samples: Vec<f32>,
    broke_off: Option<Millis>,
}

async fn hear(input: &Input, range: TimeRange, longest: Millis) -> Result<Heard> {
    let probe = probe(input).await?;
    let tracks: Vec<_> = probe.audio_tracks.iter().collect();
    let mut reader = AudioReader::in_parts(input, &probe, &tracks, range, longest)?;
    let mut samples = Vec::new();
    while let Some(block) = reader.next().await? {
        assert_eq!(
            samples.len() % (32_000 * reader.channels),
            0,
            "a short block came before the end"
        );
        samples.extend(block);
    }
    let broke_off = reader.finish().await?;
    Ok(Heard { samples, broke_off })
}

fn open(path: &Path) -> Input {
    Input::File(LocalFile::own(path).unwrap())
}

/// Hears the file whole and in parts. Returns the largest difference between their samples.
async fn difference(path: &Path, range: TimeRange) -> f32 {
    let whole = hear(&open(path), range, Millis::END).await.unwrap();
    let parted = hear(&open(path), range, SHORT_PARTS).await.unwrap();
    // The container's rounding can move the end of a range by a millisecond.
    let (expected, found) = (whole.samples.len(), parted.samples.len());
    assert!(
        expected.abs_diff(found) <= 32,
        "{path:?}: {found} of {expected}"
    );
    assert_eq!(whole.broke_off.is_some(), parted.broke_off.is_some());
    // The resampler tapers the very end.
    let pairs = whole.samples[..expected - 128].iter().zip(&parted.samples);
    pairs
        .map(|(one, other)| (one - other).abs())
        .fold(0.0, f32::max)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_sample_is_lost_or_doubled_at_a_seam() {
    let folder = tempfile::tempdir().unwrap();
    let film = "-f lavfi -i testsrc2=s=64x36:r=3:d=43 -c:v mpeg4 -g 20";
    // Being one sample off makes a difference of 0.07. AAC's packets do not last whole
    // milliseconds, so in Matroska each seam can be a fraction of a sample off.
    for (name, options, tolerance) in [
        ("a.webm", "-c:a libopus -b:a 128k".into(), 1e-4),
        ("a.opus", "-ac 1 -b:a 32k -frame_duration 60".into(), 1e-4),
        ("a.m4a", "-aac_pns 0".into(), 1e-4),
        ("a.flac", "-ar 22050".into(), 1e-4),
        (
            "film.mp4",
            format!("{film} -ar 48000 -ac 6 -aac_pns 0"),
            1e-4,
        ),
        (
            "film.mkv",
            format!("{film} -c:a aac -aac_pns 0 -output_ts_offset 7.3"),
            0.12,
        ),
    ] {
        let path = folder.path().join(name);
        generate(&path, &format!("{SWEEP} {options}"));
        let middle = TimeRange::new(Some(Millis(3217)), Some(Millis(38_901))).unwrap();
        for range in [TimeRange::ALL, middle] {
            let difference = difference(&path, range).await;
            assert!(difference < tolerance, "{name} {range:?}: {difference}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn later_parts_take_over_and_give_the_same_samples_every_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hiss.m4a");
    generate(&path, "-f lavfi -i anoisesrc=d=40:c=pink:seed=3 -b:a 48k");
    let hear = async |longest| {
        hear(&open(&path), TimeRange::ALL, longest)
            .await
            .unwrap()
            .samples
    };
    let (whole, parted) = (hear(Millis::END).await, hear(SHORT_PARTS).await);
    // Each AAC decoder makes up its own hiss, which shows where the second one took over.
    let first_change = whole
        .iter()
        .zip(&parted)
        .position(|(one, other)| one != other);
    assert_eq!(first_change.map(|sample| sample / 16_000), Some(12));
    assert_eq!(whole.len(), parted.len());
    assert!(parted == hear(SHORT_PARTS).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn silence_holes_and_false_timestamps_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for (name, filter) in [
        ("silent.mka", "volume=0:enable='between(t,8,25)'"),
        ("hole.mka", "aselect='not(between(t,9,13))'"),
        ("all-silent.mka", "volume=0"),
        // These run 80 ms ahead of the sound, which ffmpeg lets pass.
        ("drift.mka", "asetpts='PTS+gt(T,3)*0.08/TB'"),
    ] {
        let path = folder.path().join(name);
        generate(
            &path,
            &format!("{SWEEP}:s=16000 -af {filter} -c:a flac -frame_size 1600"),
        );
        assert_eq!(difference(&path, TimeRange::ALL).await, 0.0, "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_is_cut_in_any_part_breaks_off_there() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.m4a");
    let bytes = generate(&path, &format!("{SWEEP} -movflags faststart"));
    for percent in [13, 26, 30, 61, 97] {
        std::fs::write(&path, &bytes[..bytes.len() * percent / 100]).unwrap();
        let whole = hear(&open(&path), TimeRange::ALL, Millis::END).await;
        let parted = hear(&open(&path), TimeRange::ALL, SHORT_PARTS).await;
        let broke_off = whole.unwrap().broke_off;
        assert!(broke_off.is_some());
        assert_eq!(parted.unwrap().broke_off, broke_off, "{percent} %");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_is_heard_in_parts_and_a_failure_in_a_later_one_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mka");
    let origin = Origin::serving(generate(&path, &format!("{SWEEP} -c:a pcm_s16le"))).await;
    let stream = origin.open(&folder.path().join("whole")).await.unwrap();
    let streamed = hear(&stream, TimeRange::ALL, SHORT_PARTS).await.unwrap();
    let local = hear(&open(&path), TimeRange::ALL, SHORT_PARTS)
        .await
        .unwrap();
    assert!(streamed.samples == local.samples);

    origin.reply(|offset| match offset {
        4_000_000..6_000_000 => Reply::Status(404),
        _ => Reply::Range,
    });
    let stream = origin.open(&folder.path().join("broken")).await.unwrap();
    let failure = hear(&stream, TimeRange::ALL, SHORT_PARTS).await.err();
    assert_eq!(failure.map(|cause| cause.code), Some(Code::DownloadFailed));
}
