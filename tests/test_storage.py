"""The data folder: strangers' files, damage, copies, and a full disk."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support import eventually, refusal, srt

from rig import media

LINES = ("My brother works in a hospital.", "He reads about history.")
TEXT = "".join(f"{line}\n" for line in LINES)


def add_video(client, folder, name="talk", seconds=5):
    """Stores captions, which needs no model."""
    file = media.ffmpeg(folder / f"{name}.wav", f"-f lavfi -i sine=d={seconds}")
    file.with_suffix(".srt").write_text(srt(*LINES))
    return client.call("get_subtitles", path=str(file))


def listed(client):
    return [row["transcript_id"] for row in client.call("list_transcripts")["transcripts"]]


def remove_index(daemon):
    for file in daemon.data.glob("index.sqlite*"):
        file.unlink()


def overwrite_after_first_page(file):
    content = file.read_bytes()
    file.write_bytes(content[:4096] + os.urandom(len(content) - 4096))


@pytest.fixture
def fill_disk(tmp_path):
    """Puts the test's own daemon on a disk of 20 MB, and returns a function that fills it."""
    disk = tmp_path / "own/data"
    disk.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    command = ["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", "oflag=append", "conv=notrunc"]
    yield lambda: subprocess.run(command, capture_output=True)
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_strangers_files_are_left_alone(start, tmp_path):
    cache = tmp_path / "shared"
    theirs = [cache / "scratch/mine", cache / "shelf/books/mine", tmp_path / "own/data/staging/mine"]
    ours = cache / "scratch/.tmpAb12Cd/audio"
    for file in [*theirs, ours]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    start(VIDEO_MCP_CACHE_DIR=cache)
    assert all(file.exists() for file in theirs) and not ours.parent.exists()


def test_a_second_daemon_on_the_same_cache_is_refused(start):
    first, _ = start()
    with pytest.raises(RuntimeError, match=r"Another daemon uses the cache folder .*VIDEO_MCP_CACHE_DIR"):
        start("second", VIDEO_MCP_CACHE_DIR=first.data / "cache")


def test_damaged_databases_are_replaced_at_the_start(start, tmp_path):
    daemon, client = start()
    stored = add_video(client, tmp_path)
    daemon.stop()
    for name in ("index.sqlite", "jobs.sqlite"):
        with closing(sqlite3.connect(daemon.data / name)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        overwrite_after_first_page(daemon.data / name)
    daemon.start()
    with daemon.client() as client:
        assert listed(client) == [stored["transcript_id"]]
        assert client.call("search_videos", query="hospital")["hits"]
    assert daemon.http("GET", "/").status_code == 200
    assert "index.sqlite is damaged" in daemon.log and "jobs.sqlite is damaged" in daemon.log
    assert (daemon.data / "jobs.damaged").exists()


def test_an_index_that_is_damaged_while_running_is_rebuilt(start, tmp_path):
    daemon, client = start()
    add_video(client, tmp_path)
    with closing(sqlite3.connect(daemon.data / "index.sqlite")) as index, index:
        index.execute("DELETE FROM words_data WHERE id > 10")
    assert client.call("search_videos", query="hospital")["hits"]
    assert "index.sqlite is damaged" in daemon.log


@pytest.mark.parametrize("name", ["transcript.txt", "transcript.json", "meta.json", "../video.json"])
def test_a_broken_file_is_recovered_and_kept(start, tmp_path, name):
    daemon, client = start()
    stored = add_video(client, tmp_path)
    video_id = stored["video_id"]
    file = (Path(stored["path"]).parent / name).resolve()
    file.write_text("{broken")
    assert client.call("read_transcript", video_id=video_id)["text"] == TEXT
    assert daemon.http("GET", f"/videos/{video_id}").status_code == 200
    assert file.with_name(f"{file.name}.damaged").read_text() == "{broken" and file.name in daemon.log
    client.call("delete_video", video_id=video_id)
    assert listed(client) == []


def test_a_video_whose_record_was_recovered_can_still_be_transcribed(start, voice, youtube):
    daemon, client = start()
    url = youtube.add("recovered01", [{"itag": 251, "file": voice["brother"]}], duration=7)
    sources = [{"path": str(voice["brother"])}, {"url": url}]
    for source in sources:
        video_id = client.run("transcribe_video", **source)["video_id"]
        (daemon.data / "transcripts" / video_id / "video.json").write_text("{")
        assert "hospital" in client.run("transcribe_video", **source, force=True)["text"]
        assert client.call("get_video_info", video_id=video_id)["audio_stream"]


def test_a_copied_transcript_survives_a_rebuild_with_its_original(start, tmp_path):
    daemon, client = start()
    stored = add_video(client, tmp_path)
    daemon.stop()
    original = Path(stored["path"]).parent
    shutil.copytree(original, original.with_name("0" * 12))
    remove_index(daemon)
    daemon.start()
    with daemon.client() as client:
        assert sorted(listed(client)) == ["0" * 12, stored["transcript_id"]]
        page = client.call("read_transcript", video_id=stored["video_id"])
    assert (page["transcript_id"], page["text"]) == (stored["transcript_id"], TEXT)


def test_a_video_from_a_newer_release_is_not_deleted(start, tmp_path):
    daemon, client = start()
    video_id = add_video(client, tmp_path)["video_id"]
    record = daemon.data / "transcripts" / video_id / "video.json"
    record.write_text('{"version": 2}')
    assert f"{record} was written by a newer" in refusal(client, "delete_video", video_id=video_id).message
    assert record.read_text() == '{"version": 2}'


def test_a_full_disk_can_be_emptied_even_after_a_restart(fill_disk, start, tmp_path):
    daemon, client = start()
    first = add_video(client, tmp_path)
    second = add_video(client, tmp_path, "other", seconds=6)
    clip = media.ffmpeg(tmp_path / "clip.mp4", "-f lavfi -i testsrc=s=64x64:r=1:d=3")
    job = client.run("prepare_video", path=str(clip), transcript={"policy": "none"})
    fill_disk()
    client.call("delete_job", job_id=job["job_id"])
    eventually(lambda: not Path(job["folder"]).exists())
    fill_disk()
    client.call("delete_video", video_id=first["video_id"])
    assert listed(client) == [second["transcript_id"]]
    daemon.stop()
    fill_disk()
    daemon.start()
    with daemon.client() as client:
        client.call("delete_video", video_id=second["video_id"])
        assert listed(client) == []
