"""`prepare_video` and the tools that read what it made."""

import base64
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from PIL import Image
from support import (
    NO_WORDS,
    assert_colour,
    eventually,
    frames,
    images,
    picture,
    refusal,
    srt,
    timeline,
    times,
    wait_for_screen_text,
)

from rig import media
from rig.score_frames import score

COLOURS = {"red": (255, 0, 0), "lime": (0, 255, 0), "blue": (0, 0, 255)}


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    """Four seconds of each colour, at 10 frames a second."""
    inputs = " ".join(f"-f lavfi -i color={colour}:s=320x180:r=10:d=4,drawgrid=w=100:h=100:t=4" for colour in COLOURS)
    return media.ffmpeg(tmp_path_factory.mktemp("shots") / "shots.mp4", inputs, "-filter_complex concat=n=3")


def prepare(client, path, **options):
    return client.run("prepare_video", path=str(path), **({"transcript": NO_WORDS} | options))


def assert_complete(states, job):
    found = score(states, times(job))
    assert found["pictures"][0] == found["pictures"][1] and found["toasts"][0] > 0 and found["repeats"] == 0, found


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c copy"),
        ("a.ts", "-c copy"),
        ("a.mkv", "-c copy"),
        ("vp9.webm", "-deadline realtime -cpu-used 8 -crf 35 -b:v 0"),
        ("cbr.mp4", "-preset veryfast -b:v 2M -minrate 2M -maxrate 2M -bufsize 2M -x264-params nal-hrd=cbr"),
        ("small.mp4", "-preset veryfast -vf scale=-2:360 -g 300 -sc_threshold 0"),
        ("cuts.mp4", "-preset veryfast -vf scale=-2:360 -force_key_frames 8.8,14.4,25.5,30.8,36.3"),
        ("open.mp4", "-preset veryfast -vf scale=-2:360 -g 100 -x264-params open-gop=1"),
        ("hevc.mp4", "-c:v libx265 -preset ultrafast -vf scale=-2:360 -g 100 -x265-params log-level=none"),
        ("old.avi", "-c:v mpeg4 -q:v 4 -bf 2 -vf scale=-2:360"),
    ],
)
def test_auto_keeps_every_state_of_a_lecture_once(client, lecture, tmp_path, name, options):
    job = prepare(client, media.ffmpeg(tmp_path / name, "-i", lecture[0], "-an", options))
    assert_complete(lecture[1], job)
    assert job["content_profile"] == "text_heavy"
    client.call("delete_job", job_id=job["job_id"])


def test_over_budget_builds_go_first(client, lecture):
    whole = score(lecture[1], [])
    most = whole["finished_slides"][1] + whole["toasts"][1]
    job = prepare(client, lecture[0], sampling={"mode": "auto", "request_max_frames": most})
    found = score(lecture[1], times(job))
    assert found["finished_slides"][0] + found["toasts"][0] == most and "left out" in job["warnings"][0]


def test_youtube_scans_the_small_stream_and_keeps_the_large_pictures(daemon, client, youtube, lecture, tmp_path):
    large = media.ffmpeg(
        tmp_path / "720.mp4", "-i", lecture[0], "-an -c copy -movflags frag_keyframe+empty_moov+dash+global_sidx"
    )
    small = media.ffmpeg(tmp_path / "360.mp4", "-i", lecture[0], "-an -preset veryfast -vf scale=-2:360 -g 150")
    sound = media.ffmpeg(tmp_path / "a.m4a", "-i", lecture[0], "-vn -c copy")
    formats = [{"itag": 136, "file": large}, {"itag": 134, "file": small}, {"itag": 140, "file": sound}]
    captions = [{"language": "en", "auto": True, "files": {"vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nautomatic"}}]
    video = youtube.add(
        "lecture0001",
        formats,
        captions,
        duration=round(media.duration(large)),
        chapters=[{"start": 0, "title": "One\ttwo"}],
    )
    youtube.take_log()
    job = client.run("prepare_video", url=video)
    assert_complete(lecture[1], job)
    assert (job["transcript_source"], job["optimization_profile"], picture(job).size) == (
        "whisper",
        "content_first",
        (1280, 720),
    )
    rows = timeline(client, job)
    assert all(len(row) == 5 for row in rows) and [int(row[0]) for row in rows] == sorted(int(row[0]) for row in rows)
    assert rows[0][2:] == ["chapter", "", "One two"] and {"frame", "speech"} <= {row[2] for row in rows}
    log = youtube.take_log()
    assert log["totals"]["watch"]["requests"] == 1
    assert all(not request["range"].endswith("-") for request in log["requests"] if request["kind"] == "media")
    assert client.call("prepare_video", url=video)["cached"] and youtube.take_counts() == {}

    kept = client.run(
        "prepare_video",
        url=video,
        transcript={"policy": "captions_only"},
        output={"source_retention": "retain_until_job_expiry"},
    )
    assert kept["transcript_source"] == "auto_captions"
    youtube.take_log()
    assert images(client.call("get_frames", url=video, timestamps_ms=[12345]))[0].size == (1280, 720)
    assert youtube.take_counts() == {}
    client.call("delete_video", video_id=video)
    assert not Path(job["folder"]).exists() and not Path(kept["folder"]).exists()


def test_a_range_or_one_frame_fetches_little(client, youtube, lecture, tmp_path):
    long = media.ffmpeg(tmp_path / "long.mp4", "-stream_loop 39 -i", lecture[0], "-an -c copy")
    video = youtube.add("longvideo01", [{"itag": 136, "file": long}], duration=round(media.duration(long)))
    youtube.take_log()
    client.call("get_frames", url=video, timestamps_ms=[1_000_000])
    assert youtube.take_log()["totals"]["media"]["bytes"] < 0.02 * long.stat().st_size
    job = client.run("prepare_video", url=video, range={"start_time_seconds": 903, "end_time_seconds": 960})
    assert youtube.take_log()["totals"]["media"]["bytes"] < 0.06 * long.stat().st_size
    assert len(times(job)) > 5 and all(903_000 <= time < 960_000 for time in times(job))


def test_one_search_finds_a_toast_and_one_more_call_shows_it(client, lecture):
    job = client.run("prepare_video", path=str(lecture[0]))
    toast = next(state for state in lecture[1] if state["kind"] == "toast")
    code = toast["toast"].split()[1].rstrip(":")
    wait_for_screen_text(client, job)
    [row] = [row for row in timeline(client, job) if code in row[4]]
    assert row[2] == "screen_text" and toast["text"][0] not in row[4]
    hit = client.call("search_videos", query=code, video_id=job["video_id"])["hits"][0]
    assert hit["kind"] == "screen_text" and toast["start_ms"] <= hit["start_ms"] < toast["end_ms"]
    shown = client.call(
        "get_frames",
        video_id=hit["video_id"],
        timestamps_ms=[hit["start_ms"]],
        ocr=True,
        crop={"x": 0, "y": 600, "width": 640, "height": 120},
    )
    assert toast["toast"] in shown["frames"][0]["text"] and images(shown)[0].size == (640, 120)
    near = hit["nearest_frame"]
    assert (
        code
        in client.call("get_frames", job_id=near["job_id"], frame_ids=[near["frame_id"]], ocr=True)["frames"][0]["text"]
    )
    client.call("delete_job", job_id=job["job_id"])
    assert not Path(job["folder"]).exists()
    assert client.call("search_videos", query=code, video_id=job["video_id"])["hits"][0]["start_ms"] == hit["start_ms"]
    client.call("delete_video", video_id=job["video_id"])
    assert all(hit["video_id"] != job["video_id"] for hit in client.call("search_videos", query=code)["hits"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"sampling": {"mode": "interval", "capture_interval_seconds": 5}}, [0, 5000, 10000]),
        (
            {
                "sampling": {"mode": "fps", "capture_fps": 0.4},
                "range": {"start_time_seconds": 3, "end_time_seconds": 8},
            },
            [3000, 5500],
        ),
        ({"sampling": {"mode": "fps", "capture_fps": 1, "request_max_frames": 2}}, [0, 11000]),
        ({"sampling": {"mode": "fps", "capture_fps": 1, "near_duplicates": {"enabled": True}}}, [0, 4000, 8000]),
        ({"sampling": {"mode": "scene", "scene_threshold": 0.2}}, [0, 4000, 8000]),
        (
            {
                "sampling": {
                    "mode": "hybrid",
                    "base": {"mode": "interval", "capture_interval_seconds": 5},
                    "scene_threshold": 0.2,
                    "near_duplicates": {"enabled": False},
                }
            },
            [0, 4000, 5000, 8000, 10000],
        ),
        ({"sampling": {"mode": "timestamps", "timestamps_seconds": [7.96, 3.95, 11.99]}}, [3900, 8000, 11900]),
    ],
)
def test_explicit_sampling(client, shots, options, expected):
    job = prepare(client, shots, **options)
    assert times(job) == expected
    for index, time_ms in enumerate(expected):
        assert_colour(picture(job, index), (50, 50), list(COLOURS.values())[time_ms // 4000])


@pytest.mark.parametrize(
    ("options", "kind", "size", "corner"),
    [
        (
            {"encoding": {"format": "png", "compression_level": 0}, "sizing": {"mode": "fit", "max_width": 160}},
            "PNG",
            (160, 90),
            "red",
        ),
        (
            {"encoding": {"format": "webp", "lossless": True}, "sizing": {"mode": "fit", "max_width": 640}},
            "WEBP",
            (320, 180),
            "red",
        ),
        (
            {
                "encoding": {"format": "webp", "quality": 60},
                "sizing": {"mode": "fit", "max_width": 640, "allow_upscale": True},
            },
            "WEBP",
            (640, 360),
            "red",
        ),
        ({"sizing": {"mode": "exact", "width": 151, "height": 151}}, "JPEG", (151, 151), None),
        ({"sizing": {"mode": "exact", "width": 150, "height": 150, "stretch": True}}, "JPEG", (150, 150), "red"),
    ],
)
def test_encodings_and_sizes(client, shots, options, kind, size, corner):
    job = prepare(client, shots, images=options)
    assert (picture(job).format, picture(job).size) == (kind, size)
    assert_colour(picture(job), (20, 20), COLOURS.get(corner, (0, 0, 0)))
    assert len(images(client.call("preview_frames", job_id=job["job_id"]))) == 3


def test_overlay_sheets_extras_and_resources(client, shots, tmp_path):
    video = Path(shutil.copy(shots, tmp_path))
    video.with_suffix(".srt").write_text(srt("One [link](x)", "Two"))
    job = client.run(
        "prepare_video",
        path=str(video),
        images={"timestamp_overlay": True, "contact_sheets": {"columns": 2, "frames_per_sheet": 2}},
        output={"generate_context_markdown": True, "generate_timeline_jsonl": True},
    )
    wait_for_screen_text(client, job)
    folder = Path(job["folder"])
    assert_colour(picture(job), (318, 178), (0, 0, 0), 70)
    assert [Image.open(sheet).size for sheet in sorted(folder.glob("contact_sheets/*"))] == [(644, 180), (320, 180)]
    assert r"One \[link\](x)" in (folder / "context.md").read_text()
    assert [json.loads(line)["kind"] for line in (folder / "timeline.jsonl").read_text().splitlines()] == [
        row[2] for row in timeline(client, job)
    ]
    assert client.call("read_timeline", job_id=job["job_id"], start_ms=2500, end_ms=3000)["text"].endswith(
        "2000\t4000\tspeech\t\tTwo\n"
    )

    def read(uri):
        return client.portal.call(client.session.read_resource, uri).contents[0]

    assert json.loads(read(job["metadata_uri"]).text)["frame_count"] == 3
    assert read(job["timeline_uri"]).text == (folder / "timeline.tsv").read_text()
    assert read(job["transcript_uri"]).text.startswith("WEBVTT")
    assert (
        base64.b64decode(read(job["frame_uri_template"].format(frame_id="f_000002")).blob)
        == (folder / "frames/f_000002.jpg").read_bytes()
    )
    with pytest.raises(Exception, match="no frame"):
        read(job["frame_uri_template"].format(frame_id="../../jobs.sqlite"))


def test_replies_with_images_are_bounded_and_say_what_they_left_out(client, tmp_path):
    noisy = media.ffmpeg(
        tmp_path / "a.mp4", "-f lavfi -i testsrc2=s=2560x1440:r=5:d=3,noise=alls=20:allf=t -preset ultrafast"
    )
    job = prepare(client, noisy, sampling={"mode": "fps", "capture_fps": 5}, images={"sizing": {"mode": "original"}})
    ids = [frame["frame_id"] for frame in frames(job)]
    full = client.call("get_frames", job_id=job["job_id"], frame_ids=ids)
    assert [frame["frame_id"] for frame in full["frames"]] + full["left_out"] == ids and full["left_out"]
    assert sum(len(block.data) for block in full["blocks"] if block.type == "image") < 2**20
    assert max(images(full)[0].size) <= 2000
    previews = client.call("preview_frames", job_id=job["job_id"], preview_width=100)
    assert (len(images(previews)), previews["left_out"], previews["frames"][-1]["frame_id"]) == (12, 3, ids[-1])
    assert previews["blocks"][0].text.startswith("f_000001 0:00:00") and images(previews)[0].width == 100
    assert (
        len(
            images(
                client.call(
                    "preview_frames",
                    job_id=job["job_id"],
                    contact_sheet=True,
                    time_range={"start_ms": 0, "end_ms": 1000},
                )
            )
        )
        == 1
    )
    client.call("delete_job", job_id=job["job_id"])


@pytest.mark.parametrize(
    "options",
    [
        {"sampling": {"mode": "interval"}},
        {"sampling": {"mode": "interval", "capture_interval_seconds": 1, "capture_fps": 1}},
        {"sampling": {"mode": "fps", "capture_fps": 0}},
        {"sampling": {"mode": "fps", "capture_fps": 500}},
        {"sampling": {"mode": "hybrid", "scene_threshold": 0.3}},
        {"sampling": {"mode": "scene", "scene_threshold": 2}},
        {"sampling": {"mode": "auto", "request_max_frames": 3001}},
        {"sampling": {"mode": "timestamps", "timestamps_seconds": [1, 1]}},
        {"sampling": {"mode": "timestamps", "timestamps_seconds": [99]}},
        {"optimization_profile": "custom"},
        {"range": {"start_time_seconds": 50}},
        {"images": {"encoding": {"format": "png", "quality": 50}}},
        {"images": {"encoding": {"format": "jpeg", "quality": 96}}},
        {"images": {"sizing": {"mode": "exact", "width": 9000, "height": 10}}},
        {"images": {"contact_sheets": {"columns": 1}}},
        {"transcript": {"policy": "none", "model": "tiny"}},
        {"output": {"forever": True}},
    ],
)
def test_contradictory_or_oversized_options_are_refused_before_any_job(daemon, client, shots, options):
    started = daemon.log.count("job started")
    assert refusal(client, "prepare_video", path=str(shots), **options).code in ("invalid_argument", "limit_exceeded")
    assert daemon.log.count("job started") == started


def test_a_failed_transcript_still_gives_frames_and_an_ephemeral_job_stores_nothing(start, lecture):
    daemon, client = start()
    job = client.run("prepare_video", path=str(lecture[0]), output={"ephemeral": True})
    wait_for_screen_text(client, job)
    assert "hospital" in job["text"] and list((daemon.data / "transcripts").iterdir()) == []
    assert 800 < time.mktime(time.strptime(job["expires_at"], "%Y-%m-%dT%H:%M:%SZ")) - time.mktime(time.gmtime()) <= 900
    failed = client.run("prepare_video", path=str(lecture[0]), transcript={"model": "medium"})
    assert failed["status"] == "partial_success" and failed["frame_count"] and "install-model" in failed["warnings"][0]
    assert (
        "VIDEO_MCP_ENABLE_WEBP"
        in refusal(client, "prepare_video", path=str(lecture[0]), images={"encoding": {"format": "webp"}}).message
    )


def test_expiry_and_eviction_spare_the_library(start, lecture, shots):
    daemon, client = start()
    old, recent = client.run("prepare_video", path=str(lecture[0])), prepare(client, shots)
    # A folder whose text is still being read is not evicted.
    wait_for_screen_text(client, recent)
    daemon.stop()
    os.utime(Path(old["folder"], "label.json"), (time.time() - 25 * 3600,) * 2)
    daemon.start()
    eventually(lambda: not Path(old["folder"]).exists())
    with daemon.client() as client:
        assert "expired" in refusal(client, "read_timeline", job_id=old["job_id"]).message
        assert client.call("read_timeline", job_id=recent["job_id"])["text"]
    daemon.stop()
    daemon, client = start(VIDEO_MCP_MAX_CACHE_GIB=1e-5)
    newest = prepare(client, lecture[0])
    assert Path(newest["folder"]).exists() and not Path(recent["folder"]).exists()
    assert "hospital" in client.call("read_transcript", video_id=old["video_id"])["text"]
