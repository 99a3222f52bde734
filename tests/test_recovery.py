"""Stops, crashes, outages and upgrades, with the real ffmpeg, yt-dlp and Whisper."""

import json
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import eventually, timeline, words
from test_jobs import LANDMARKS

from rig import media

WHISPER_ONLY = {"policy": "whisper_only"}


@pytest.fixture(scope="module")
def talk(tmp_path_factory, voice):
    picture = f"-f lavfi -i testsrc=s=64x64:r=2:d={media.duration(voice['long'])}"
    return media.ffmpeg(
        tmp_path_factory.mktemp("talk") / "talk.mp4", picture, "-i", voice["long"], "-movflags faststart"
    )


def landmarks(text):
    return [word for word in words(text) if word in LANDMARKS]


def speech(client, job):
    return " ".join(row[4] for row in timeline(client, job) if row[2] == "speech")


def status(client, job):
    return client.call("get_job_status", job_id=job["job_id"])


def test_a_preparation_keeps_its_windows_through_stops_and_crashes_in_a_row(start, talk):
    daemon, client = start(SYNC_LIMIT_SEC=0, WHISPER_MODEL="base")
    job = client.call("prepare_video", path=str(talk), transcript=WHISPER_ONLY)
    saved = eventually(daemon.checkpoints)
    for how in [signal.SIGTERM] * 6 + [signal.SIGKILL] * 3:
        daemon.stop(how)
        assert daemon.checkpoints().items() >= saved.items()
        saved = daemon.checkpoints()
        daemon.start()
        eventually(daemon.children)
    with daemon.client() as client:
        assert client.run("transcribe_video", path=str(talk))["status"] == "done"
        assert landmarks(speech(client, client.finish(job))) == LANDMARKS * 18
    assert daemon.checkpoints() == {}


def test_a_transcription_waits_out_an_outage(start, youtube, talk):
    length = media.duration(talk)
    slowly = talk.stat().st_size // 8
    video = youtube.add("outage00001", [{"itag": 18, "file": talk}], duration=round(length), bytes_per_second=slowly)
    daemon, client = start(SYNC_LIMIT_SEC=0, WHISPER_MODEL="base")
    job = client.call("transcribe_video", url=video)
    saved = eventually(daemon.checkpoints)
    youtube.change(video, http_status={"media": 503})
    eventually(lambda: status(client, job)["stage"] == "retrying")
    assert daemon.checkpoints().items() >= saved.items()
    youtube.change(video, http_status={}, bytes_per_second=None)
    assert landmarks(client.text(client.finish(job))) == LANDMARKS * 18
    # Only sound that had yet to fill a window, or the detector's stretch, is decoded again.
    assert daemon.metric("audio_seconds_total") < length + 30 + 33


def test_a_resumed_preparation_still_has_its_captions_after_a_restart(start, talk, tmp_path):
    video = shutil.copyfile(talk, tmp_path / "talk.mp4")
    starts = [f"00:{second // 60:02}:{second % 60:02}" for second in range(0, int(media.duration(talk)) - 1, 5)]
    video.with_suffix(".srt").write_text("".join(f"{at},000 --> {at},900\nBeside it.\n\n" for at in starts))
    daemon, client = start(SYNC_LIMIT_SEC=0)
    # Being ephemeral, it stores no captions that could stand in for the file's.
    job = client.call("prepare_video", path=str(video), output={"ephemeral": True})
    daemon.stop(signal.SIGKILL)
    assert "job done" not in daemon.log
    daemon.start()
    with daemon.client() as client:
        job = client.finish(job)
        assert (job["transcript_source"], job["warnings"]) == ("manual_captions", [])
        assert speech(client, job) == " ".join(["Beside it."] * len(starts))


def test_log_lines_name_their_job(start, youtube):
    video = youtube.add("broken00001", duration=9)
    daemon, client = start(SYNC_LIMIT_SEC=0)
    job = client.finish(client.call("transcribe_video", url=video))
    lines = [line for line in daemon.log.splitlines() if job["job_id"] in line and video in line]
    assert "job started" in lines[0] and job["error"]["code"] in lines[-1]


def test_the_first_releases_jobs_go_on(start, youtube, talk, tmp_path):
    """Never change this fixture. For a new format, add another."""
    fixture = Path(__file__).with_name("fixtures") / "journal-1"
    jobs = json.loads((fixture / "jobs.json").read_text())
    for number in range(4):
        youtube.add(f"journal1{number:03}", [{"itag": 18, "file": talk}], duration=round(media.duration(talk)))
    (tmp_path / "own/data").mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "own/data/jobs.sqlite")) as journal, journal:
        journal.executescript((fixture / "jobs.sql").read_text())
        journal.execute("UPDATE jobs SET created_at_ms = ?", [int(time.time() * 1000)])
        # A mark that only the checkpoints can carry into a transcript.
        journal.execute("UPDATE checkpoints SET content = replace(content, 'weather', 'zeppelin')")
    daemon, client = start(SYNC_LIMIT_SEC=0)
    same_request = client.call("transcribe_video", url="journal1000")
    ended = {name: client.finish(status(client, {"job_id": job_id})) for name, job_id in jobs.items()}
    assert {name: job["status"] for name, job in ended.items()} == {
        "failed": "failed",
        "cancelled": "cancelled",
        "transcription": "done",
        "preparation": "done",
        "playlist": "done",
    }
    assert client.finish(same_request)["transcript_id"] == ended["transcription"]["transcript_id"]
    assert ended["playlist"]["added"] == 2 and ended["preparation"]["frame_count"] > 0
    playlist_video = client.call("read_transcript", video_id="journal1003")
    for text in client.text(ended["transcription"]), speech(client, ended["preparation"]), client.text(playlist_video):
        assert "zeppelin" in text and words(text).count("hospital") == 18
    assert daemon.checkpoints() == {}
