"""Jobs: sharing, cancelling, limits, and outliving the process."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from support import eventually, refusal, words

from rig import media

LANDMARKS = ["weather", "river", "hospital", "evening", "window", "story"]


def progress(client, job):
    return client.call("get_job_status", job_id=job["job_id"])["progress"]


def test_a_waiting_call_reports_progress(client, voice):
    seen = []

    async def note(progress, total, message):
        seen.append(progress / total)

    result = client.raw("transcribe_video", {"path": str(voice["long"])}, progress_callback=note)
    assert result.structured_content["status"] == "done"
    assert seen == sorted(set(seen)) and any(0.2 < share < 0.95 for share in seen)


def test_identical_requests_share_work_and_one_delete_spares_the_other(start, voice):
    daemon, client = start(SYNC_LIMIT_SEC=60, WHISPER_MODEL="base")
    first, second = (client.call("transcribe_video", path=str(voice["long"])) for _ in range(2))
    assert first["job_id"] != second["job_id"] and first["status"] in ("queued", "running")
    assert refusal(client, "delete_video", video_id=first["video_id"]).code == "in_use"
    client.call("delete_job", job_id=first["job_id"])
    assert client.call("get_job_status", job_id=first["job_id"])["status"] == "cancelled"

    eventually(lambda: progress(client, second) > 0)
    so_far = client.call("read_transcript", video_id=second["video_id"])
    done = client.finish(second)
    assert so_far["incomplete"] and not done["incomplete"]
    assert so_far["text"] and client.text(done).startswith(so_far["text"])
    assert daemon.metric("audio_seconds_total") == pytest.approx(media.duration(voice["long"]), abs=1)
    client.call("delete_job", job_id=second["job_id"])
    assert client.call("list_transcripts")["total"] == 1


def test_a_cancelled_job_leaves_no_file_and_no_process(start, voice, lecture):
    daemon, client = start(SYNC_LIMIT_SEC=0)
    for tool, file in [("transcribe_video", voice["long"]), ("prepare_video", lecture[0])]:
        job = client.call(tool, path=str(file))
        eventually(daemon.children)
        client.call("delete_job", job_id=job["job_id"])
        eventually(lambda: daemon.leftovers() == [], 2)
    assert not [*daemon.data.glob("transcripts/*"), *daemon.data.glob("cache/shelf/*")]


def test_past_the_limit_the_answer_is_busy(start, voice):
    _, client = start(SYNC_LIMIT_SEC=0, VIDEO_MCP_MAX_JOBS=2)
    jobs = [client.call("transcribe_video", path=str(voice["long"])) for _ in range(2)]
    assert refusal(client, "transcribe_video", path=str(voice["story"])).code == "busy"
    client.call("delete_job", job_id=jobs[0]["job_id"])
    assert client.run("transcribe_video", path=str(voice["story"]))["status"] == "done"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_resumes_under_its_id_from_its_last_window(start, voice, how):
    daemon, client = start(SYNC_LIMIT_SEC=0, WHISPER_MODEL="base")
    job = client.call("transcribe_video", path=str(voice["long"]))
    eventually(lambda: progress(client, job) > 0.2)
    assert daemon.stop(how) == (0 if how == signal.SIGTERM else -9)
    daemon.start()
    with daemon.client() as client:
        text = client.text(client.finish(job))
    assert [word for word in words(text) if word in LANDMARKS] == LANDMARKS * 18
    assert 0 < daemon.metric("audio_seconds_total") < 0.85 * media.duration(voice["long"])
    assert daemon.leftovers() == []


def test_children_and_their_children_die_with_the_daemon(start, tmp_path):
    slow, pid_file = tmp_path / "slow-yt-dlp", tmp_path / "grandchild"
    slow.write_text(
        f"#!/bin/sh\ncd {tmp_path}\nenv > env\ngrep CapEff /proc/self/status > powers\n"
        "sleep 100 &\necho $! > grandchild\nwait\n"
    )
    slow.chmod(0o755)
    daemon, client = start(VIDEO_MCP_YTDLP=slow, VIDEO_MCP_WAIT_SEC=0, SOME_SECRET="hidden")
    client.call("add_playlist", url="https://www.youtube.com/@slow")
    status = Path(f"/proc/{eventually(lambda: pid_file.exists() and pid_file.read_text().strip())}/status")
    assert "SOME_SECRET" not in (tmp_path / "env").read_text()
    assert int((tmp_path / "powers").read_text().split()[1], 16) == 0
    daemon.stop(signal.SIGKILL)
    eventually(lambda: not status.exists() or "zombie" in status.read_text(), 3)


def test_a_job_that_keeps_crashing_the_daemon_is_given_up(start, tmp_path):
    fatal = tmp_path / "fatal-yt-dlp"
    fatal.write_text("#!/bin/sh\nsleep 0.3\nkill -9 $PPID\n")
    fatal.chmod(0o755)
    daemon, client = start(VIDEO_MCP_YTDLP=fatal, VIDEO_MCP_WAIT_SEC=0)
    job = client.call("add_playlist", url="https://www.youtube.com/@fatal")
    for _ in range(8):
        assert daemon.process.wait(10) == -9
        daemon.start()
    with daemon.client() as client:
        assert (
            "kept crashing"
            in eventually(lambda: client.call("get_job_status", job_id=job["job_id"])["error"])["message"]
        )


def test_crashes_where_a_job_has_passed_before_are_not_held_against_it(start, files, tmp_path):
    video = media.ffmpeg(files / "innocent.mp4", "-f lavfi -i testsrc=s=1280x720:r=10:d=30 -preset ultrafast")
    # This ffmpeg does its work and then lingers, so that the job cannot end before its last crash.
    lingering, hold = tmp_path / "ffmpeg", tmp_path / "hold"
    lingering.write_text(f'#!/bin/sh\n{shutil.which("ffmpeg")} "$@" || exit\nwhile [ -e {hold} ]; do sleep 0.1; done\n')
    lingering.chmod(0o755)
    daemon, client = start(VIDEO_MCP_WAIT_SEC=0, PATH=f"{tmp_path}:{os.environ['PATH']}")
    job = client.call("prepare_video", path=str(video), sampling={"mode": "fps", "capture_fps": 10})
    eventually(lambda: progress(client, job) > 0.2)
    hold.touch()
    for _ in range(10):
        daemon.stop(signal.SIGKILL)
        daemon.start()
        eventually(daemon.children)
    hold.unlink()
    with daemon.client() as client:
        assert client.finish(job)["status"] == "done"


@pytest.mark.parametrize("loss", ["deleted", "garbage"])
def test_a_lost_index_is_rebuilt_from_the_files(start, voice, loss):
    daemon, client = start()
    client.run("transcribe_video", path=str(voice["story"]))
    before = client.call("list_transcripts")
    daemon.stop()
    for file in daemon.data.glob("index.sqlite*"):
        file.unlink()
    if loss == "garbage":
        (daemon.data / "index.sqlite").write_bytes(os.urandom(8192))
    daemon.start()
    with daemon.client() as client:
        assert client.call("list_transcripts") == before
        assert client.call("search_videos", query="hospital")["hits"]


def test_a_folder_from_a_newer_release_is_left_alone(start):
    daemon, _ = start()
    daemon.stop()
    with sqlite3.connect(daemon.data / "jobs.sqlite") as journal:
        journal.execute("PRAGMA user_version = 99")
    assert "newer video-mcp" in daemon.command("serve").stderr


def test_the_first_releases_library_opens_whole(start, tmp_path):
    """Never change this fixture. For a new format, add another."""
    fixture = Path(__file__).with_name("fixtures") / "library-1"
    shutil.copytree(fixture / "data", tmp_path / "own/data", symlinks=True)
    _, client = start()
    for expected in json.loads((fixture / "expected.json").read_text()):
        result = client.call(expected["tool"], **expected["arguments"])
        assert {field: result[field] for field in expected["fields"]} == expected["fields"]


def test_work_is_refused_without_the_reserve(start, voice, lecture):
    _, client = start(VIDEO_MCP_RESERVE_GIB=10**7)
    for tool, file in [("transcribe_video", voice["story"]), ("prepare_video", lecture[0])]:
        assert refusal(client, tool, path=str(file)).code == "disk_full"


def test_a_disk_that_fills_up_fails_the_job_cleanly(start, voice, tmp_path):
    disk = tmp_path / "own/data"
    disk.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        daemon, client = start(SYNC_LIMIT_SEC=0)
        job = client.call("transcribe_video", path=str(voice["long"]))
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=64k"], capture_output=True)
        assert client.finish(job)["error"]["code"] == "disk_full"
        (disk / "filler").unlink()
        assert client.run("transcribe_video", path=str(voice["story"]))["status"] == "done"
        assert client.call("list_transcripts")["total"] == 1 and daemon.leftovers() == []
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_an_idle_model_is_unloaded_and_comes_back(start, voice):
    daemon, client = start(VIDEO_MCP_IDLE_UNLOAD_SEC=0.5, WHISPER_MODEL="base")
    client.run("transcribe_video", path=str(voice["weather"]))
    loaded = daemon.memory_mb()
    eventually(lambda: daemon.metric("models_loaded") == 0)
    assert daemon.memory_mb() < loaded - 60
    assert "hospital" in client.run("transcribe_video", path=str(voice["brother"]))["text"]
