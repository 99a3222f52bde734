"""Restarts, kills and upgrades."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing

from container_support import owners, start, wait_until_it_answers
from support import eventually, words

from rig import media
from rig.deployment import ROOT, docker

# One word of each of the story's three parts, all of which the smallest model hears.
LANDMARKS = ["river", "hospital", "window"]


def checkpoints(box):
    with closing(sqlite3.connect(f"file:{box.data / 'jobs.sqlite'}?mode=ro", uri=True)) as journal:
        return set(journal.execute("SELECT * FROM checkpoints"))


def test_a_job_outlives_a_restart_a_kill_and_a_crash(deploy, voice):
    box = start(deploy(SYNC_LIMIT_SEC=0))
    media.ffmpeg(box.media / "talk.flac", "-stream_loop 3 -i", voice["long"])
    # However fast the machine is, the job must still be running at each blow.
    docker("update", "--cpus", "0.5", box.container())
    with box.client() as client:
        job = client.call("transcribe_video", path="/media/talk.flac")

    def restart():
        box.compose("stop", "video-mcp")
        assert box.inspect()["State"]["ExitCode"] == 0
        box.compose("restart", "video-mcp")

    def kill():
        docker("kill", box.container())
        box.compose("up", "--detach")

    def crash():
        os.kill(box.inspect()["State"]["Pid"], signal.SIGKILL)
        eventually(lambda: box.inspect()["RestartCount"] == 1)

    for blow in (restart, kill, crash):
        saved = eventually(lambda: checkpoints(box), 180)
        blow()
        wait_until_it_answers(box)
        with box.client() as client:
            assert client.call("get_job_status", job_id=job["job_id"], wait_sec=0)["status"] in ("queued", "running")
        assert checkpoints(box) >= saved
    docker("update", "--cpus", os.cpu_count(), box.container())
    with box.client() as client:
        text = client.text(client.finish(job))
    assert [word for word in words(text) if word in LANDMARKS] == LANDMARKS * 18 * 4
    assert not checkpoints(box)


def test_an_upgrade_keeps_the_library(deploy, voice):
    fixture = ROOT / "tests/fixtures/library-1"
    box = deploy()
    shutil.copytree(fixture / "data", box.data, symlinks=True, dirs_exist_ok=True)
    shutil.copy(voice["brother"], start(box).media)
    with box.client() as client:
        for expected in json.loads((fixture / "expected.json").read_text()):
            result = client.call(expected["tool"], **expected["arguments"])
            assert {field: result[field] for field in expected["fields"]} == expected["fields"]
        made = client.run("transcribe_video", path="/media/brother.wav")
        library = client.call("list_transcripts")

    # A change to the image that needs no compiling.
    with (box.folder / "scripts/upgrade-yt-dlp").open("a") as script:
        script.write("# The next release.\n")
    box.run("scripts/up")
    assert "The next release" in box.inside("cat", "/usr/local/bin/upgrade-yt-dlp").stdout
    with box.client() as client:
        assert client.call("list_transcripts") == library
        again = client.run("transcribe_video", path="/media/brother.wav")
    assert again["cached"] and again["transcript_id"] == made["transcript_id"]
    assert owners(box.data) == {(1000, 1000)}


def test_an_upgraded_yt_dlp_takes_over_at_once_and_stays(deploy):
    box = start(deploy(PUID=4321, PGID=4321))

    def version_in_doctor():
        with box.client() as client:
            return next(check["detail"] for check in client.call("doctor")["checks"] if check["name"] == "yt-dlp")

    installed = box.inside("upgrade-yt-dlp").stdout.split()[-1]
    assert installed in version_in_doctor()
    # The image may have the same version, so the new copy is given one of its own.
    (version_file,) = box.data.glob("yt-dlp/lib/*/site-packages/yt_dlp/version.py")
    version_file.write_text(version_file.read_text().replace(installed, "2999.01.01"))
    assert "2999.01.01" in version_in_doctor()
    # An upgrade that finds no packages must not take the last one away.
    box.inside("env", "PIP_NO_INDEX=1", "upgrade-yt-dlp", check=False)
    box.compose("up", "--detach", "--force-recreate")
    wait_until_it_answers(box)
    assert "2999.01.01" in version_in_doctor()
