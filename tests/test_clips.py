"""Clips: their frames, their sound, and their links."""

import os
import signal
import subprocess
import time
from urllib.parse import urlsplit

import numpy
import pytest
from support import eventually, refusal

from rig import media

# Each frame's brightness tells its number. A beep lasts from 5.0 to 5.1 s.
COUNTING = "-f lavfi -i \"color=s=98x62:r={rate}:d=13,geq=lum='20+4*mod(N,50)':cb=128:cr=128\""
BEEP = "-f lavfi -i \"aevalsrc='0.5*sin(5000*t)*between(t,5,5.1)':s=44100:d=13\""


def download(daemon, clip, folder):
    reply = daemon.http("GET", urlsplit(clip["url"]).path)
    assert reply.status_code == 200
    (folder / "clip.mp4").write_bytes(reply.content)
    return folder / "clip.mp4"


def decoded(file, options, kind):
    command = ["ffmpeg", "-v", "error", "-i", file, *options.split(), "-"]
    return numpy.frombuffer(subprocess.run(command, check=True, capture_output=True).stdout, kind)


def frame_numbers(file):
    lumas = decoded(file, "-vf crop=2:2 -fps_mode passthrough -pix_fmt yuv420p -f rawvideo", "uint8")[::6]
    return [round((int(luma) - 20) / 4) for luma in lumas]


def beep_seconds(file):
    sound = decoded(file, "-af aresample=8000:async=1:first_pts=0 -ac 1 -f f32le", "float32")
    return numpy.flatnonzero(abs(sound) > 0.1)[0] / 8000


@pytest.mark.parametrize(
    ("name", "rate", "encoding"),
    [
        ("plain.mp4", 25, "-g 100"),
        ("ntsc.mkv", 30000 / 1001, "-g 47 -c:a flac"),
        ("web.webm", 12.5, "-deadline realtime"),
        ("broadcast.ts", 25, "-c:v mpeg2video -q:v 1 -c:a mp2 -output_ts_offset 700"),
        ("ten-bit.mov", 50, "-pix_fmt yuv444p10le -c:a pcm_s16le -ac 6"),
    ],
)
def test_a_clip_has_the_frames_and_the_sound_of_its_range(daemon, client, tmp_path, name, rate, encoding):
    source = media.ffmpeg(
        tmp_path / name, COUNTING.format(rate=rate), BEEP, encoding, "-metadata location=+48.8+002.3/"
    )
    for start, end in (4321, 6789), (0, 5521):
        clip = download(daemon, client.run("get_clip", path=str(source), start_ms=start, end_ms=end), tmp_path)
        times = "-select_streams v -show_entries frame=pts_time:format=start_time -of default=nw=1:nk=1"
        listed = subprocess.run(["ffprobe", "-v", "error", *times.split(), source], capture_output=True, text=True)
        *shown, origin = map(float, listed.stdout.split())
        first, last = (
            max(sum(1000 * (at - origin) < edge for at in shown) - 1, 0) for edge in (start + 0.5, end - 0.4)
        )
        assert frame_numbers(clip) == [number % 50 for number in range(first, last + 1)]
        assert abs(beep_seconds(clip) + start / 1000 - beep_seconds(source)) < 0.012
        assert abs(media.duration(clip) - (end - start) / 1000) < 0.03
        assert b"+48.8" not in clip.read_bytes()
    assert daemon.leftovers() == []


def test_a_still_screen_fills_its_clip(daemon, client, tmp_path):
    rare = "-vf \"select='eq(n,0)+eq(n,30)+eq(n,320)'\" -fps_mode passthrough"
    source = media.ffmpeg(tmp_path / "screen.mp4", COUNTING.format(rate=25), rare)
    clip = download(daemon, client.run("get_clip", path=str(source), start_ms=3000, end_ms=9500), tmp_path)
    assert (frame_numbers(clip), round(media.duration(clip), 1)) == ([30], 6.5)
    assert client.call("get_frames", path=str(source), timestamps_ms=[3000])["frames"][0]["time_ms"] == 1200
    assert refusal(client, "get_clip", path=str(source), audio_only=True).code == "no_audio"


def test_from_youtube_only_the_range_is_fetched(daemon, client, youtube, tmp_path):
    noisy = "-f lavfi -i testsrc2=s=320x180:r=10:d=600,noise=alls=30:allf=t -preset ultrafast -g 20 -b:v 800k"
    picture = media.ffmpeg(tmp_path / "picture.mp4", noisy, "-movflags +faststart")
    sound = media.ffmpeg(
        tmp_path / "sound.m4a",
        BEEP.replace("5,5.1", "305,305.1").replace("d=13", "d=600"),
        "-ar 8000 -movflags +faststart",
    )
    video = youtube.add("clipxxxxxxx", [{"itag": 134, "file": picture}, {"itag": 140, "file": sound}], duration=600)
    youtube.take_log()
    clip = download(daemon, client.run("get_clip", url=video, start_ms=301_250, end_ms=309_000), tmp_path)
    assert len(frame_numbers(clip)) == 78 and abs(beep_seconds(clip) - 3.75) < 0.02
    assert youtube.take_log()["totals"]["media"]["bytes"] < picture.stat().st_size / 5


def test_a_link_plays_without_a_token_opens_nothing_else_and_ends(start, browser, lecture):
    daemon, client = start(token="t" * 32, VIDEO_MCP_TOKEN="t" * 32)
    first, second = (client.run("get_clip", path=str(lecture[0]), start_ms=1000, end_ms=4000) for _ in range(2))
    path = urlsplit(first["url"]).path
    assert first["url"] == daemon.url + path != second["url"]
    page = browser.new_page()
    page.goto(first["url"])
    page.evaluate("() => { const video = document.querySelector('video'); video.muted = true; video.play(); }")
    eventually(lambda: page.evaluate("document.querySelector('video').currentTime") > 0.5)
    assert page.evaluate("document.querySelector('video').videoWidth") == 1280
    part = daemon.http("GET", path, headers={"Range": "bytes=4-7", "Sec-Fetch-Site": "cross-site"})
    assert (part.status_code, part.content) == (206, b"ftyp")

    name = path.removeprefix("/clips/")
    for other in f"{name[:-5]}g.mp4", f"{name}%2F..%2Flabel.json", f"{name[:-4]}.json", "", "..%2Fmetrics", "x/y":
        assert daemon.http("GET", f"/clips/{other}").status_code == 404
    assert daemon.http("POST", path).status_code == daemon.http("GET", f"/metrics?{path}").status_code == 401

    client.call("delete_job", job_id=second["job_id"])
    assert daemon.http("GET", urlsplit(second["url"]).path).status_code == 404
    for hours, status in (23, 200), (25, 404):
        daemon.stop()
        (label,) = daemon.data.glob("cache/**/clip-*/label.json")
        os.utime(label, (0, time.time() - hours * 3600))
        daemon.start()
        assert daemon.http("GET", path).status_code == status


def test_a_clip_outlives_a_crash(start, lecture):
    daemon, client = start(VIDEO_MCP_WAIT_SEC=0)
    job = client.call("get_clip", path=str(lecture[0]))
    daemon.stop(signal.SIGKILL)
    daemon.start()
    with daemon.client() as client:
        assert daemon.http("HEAD", urlsplit(client.finish(job)["url"]).path).status_code == 200


def test_a_range_that_cannot_be_had_is_refused(daemon, client, voice):
    clips = set(daemon.data.glob("cache/**/clip-*"))
    for start, end, code in (
        (90_000, 91_000, "invalid_argument"),
        (1000, 90_000, "invalid_argument"),
        (2000, 2000, "invalid_argument"),
        (-1, 2000, "invalid_argument"),
        (0, 600_001, "too_long"),
    ):
        assert refusal(client, "get_clip", path=str(voice["story"]), start_ms=start, end_ms=end).code == code
    assert set(daemon.data.glob("cache/**/clip-*")) == clips
