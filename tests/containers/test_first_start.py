"""From a fresh clone to a daemon that works, by scripts/up and by plain compose."""

import os
import shutil

from container_support import owners, start, wait_until_it_answers


def test_up_needs_no_settings(first):
    assert f"video-mcp is at {first.url}/mcp" in first.output and "model=tiny device=cpu" in first.output
    assert "token" not in first.output.partition("video-mcp is at")[2]
    assert first.inspect()["State"]["Health"]["Status"] == "healthy"
    assert first.inspect()["NetworkSettings"]["Ports"] == {
        "8765/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(first.port)}]
    }


def test_the_smoke_test_passes(first):
    assert "ok   doctor is content: tiny on cpu" in first.run("scripts/smoke").stdout


def test_what_up_makes_belongs_to_the_user_behind_sudo(first, writes_as):
    assert first.inside("sh", "-c", "echo $(id -u):$(id -g)").stdout.strip() == "1234:2345"
    for made in (first.folder / ".env", first.data, first.data / "jobs.sqlite", first.media):
        assert (made.stat().st_uid, made.stat().st_gid) == (1234, 2345), made
    assert writes_as(1234, first.media)


def test_plain_compose_finds_nothing_to_change_after_up(first):
    before = first.inspect()
    first.compose("up", "--detach")
    after = first.inspect()
    assert (after["Id"], after["State"]["StartedAt"]) == (before["Id"], before["State"]["StartedAt"])


def test_only_the_data_folder_and_tmp_can_be_written(first):
    mounts = [line.split() for line in first.inside("cat", "/proc/mounts").stdout.splitlines()]
    modes = {mount[1]: mount[3].split(",")[0] for mount in mounts}
    assert [modes[path] for path in ("/", "/media", "/data", "/tmp")] == ["ro", "ro", "rw", "rw"]
    # These two would be the user's to write, but for the mounts.
    for folder in ("/var/tmp", "/media"):
        assert "Read-only file system" in first.inside("touch", f"{folder}/probe", check=False).stdout
    status = first.inside("cat", "/proc/1/status").stdout
    assert "CapBnd:\t0000000000000000" in status and "NoNewPrivs:\t1" in status


def test_a_file_put_in_media_can_be_transcribed(first, voice):
    shutil.copy(voice["brother"], first.media)
    with first.client() as client:
        assert "hospital" in client.run("transcribe_video", path="/media/brother.wav")["text"]


def test_plain_compose_builds_and_starts_it(first, deploy, writes_as):
    chosen = (first.folder / ".env").read_text().splitlines()
    box = deploy(with_model=False, **dict(line.split("=") for line in chosen if line.startswith("CPU_FEATURES=")))
    box.run("docker", "image", "rm", box.image)
    old = os.environ.get("OLD_COMPOSE")
    box.run(*([old] if old else ["docker", "compose"]), "up", "--detach", "--build")
    wait_until_it_answers(box)
    assert box.inspect()["Config"]["User"] == "1000:1000"
    assert writes_as(1000, box.media) and writes_as(1000, box.data) and not writes_as(1001, box.media)


def test_the_data_follows_a_change_of_user(deploy, writes_as):
    box = start(deploy())
    # The user of a rootless engine is root in the container.
    for uid, gid in [(4321, 5432), (0, 0)]:
        box.write_env(ACCELERATOR="cpu", PUID=uid, PGID=gid)
        box.compose("up", "--detach")
        # Straight away, since it must wait for the daemon by itself.
        assert "ok   the files in data are yours" in box.run("scripts/smoke").stdout
        assert owners(box.data) == {(uid, gid)} and writes_as(uid, box.media)


def test_media_that_is_there_already_keeps_its_owner(deploy, tmp_path):
    library = tmp_path / "library"
    box = deploy(MEDIA_DIR=library)
    for folder in (library, box.media):
        folder.mkdir()
        (folder / f"{folder.name}.mp4").touch()
    assert start(box).inside("ls", "/media").stdout.split() == ["library.mp4"]
    assert owners(library) == owners(box.media) == {(0, 0)}


def test_up_shows_why_the_daemon_does_not_start(deploy):
    result = deploy(VIDEO_MCP_MAX_JOBS="many").run("scripts/up", check=False)
    assert result.returncode == 1 and "did not become healthy" in result.stdout
    assert "VIDEO_MCP_MAX_JOBS" in result.stdout
