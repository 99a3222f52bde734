"""The commands, the stdio mode, and the daemon that they start."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import mcp
import pytest
from support import STORY, TEXTS, assert_says, eventually, refusal

from rig.daemon import BINARY, Daemon, connect, environment

ROOT = Path(__file__).parent.parent


def owner(data):
    """The process behind the folder's socket."""
    folder = os.open(data, os.O_RDONLY)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"/proc/self/fd/{folder}/daemon.sock")
        os.close(folder)
        return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def test_transcribe_many_with_one_failure(daemon, voice, tmp_path):
    assert_says(daemon.command("transcribe", voice["story"]).stdout, STORY)
    (tmp_path / "other").mkdir()
    twin = shutil.copy(voice["brother"], tmp_path / "other/weather.wav")
    result = daemon.command(
        "transcribe", voice["weather"], "absent.mp4", twin, "--format", "srt", "--output", tmp_path / "out"
    )
    assert result.returncode == 1 and "absent.mp4" in result.stderr
    first, second = map(Path, result.stdout.splitlines())
    assert first == tmp_path / "out/weather.srt" and "river" in first.read_text() and "hospital" in second.read_text()
    lines = [
        json.loads(line)
        for line in daemon.command("--json", "transcribe", voice["weather"], "absent.mp4").stdout.splitlines()
    ]
    assert lines[0]["cached"] and lines[1]["error"]["code"] == "not_found"
    assert daemon.command("transcribe", voice["weather"], "--language", "zz").returncode == 2
    assert daemon.metric("model_loads_total") == 1

    assert (
        len(daemon.command("list").stdout.splitlines())
        == json.loads(daemon.command("list", "--json").stdout)["total"]
        == 3
    )
    assert "hospital in the city" in daemon.command("search", "hospital", "brother").stdout
    read_end, write_end = os.pipe()
    os.close(read_end)
    closed = subprocess.run([BINARY, "list"], env=daemon.env, stdout=write_end, stderr=subprocess.PIPE)
    assert (closed.returncode, closed.stderr) == (0, b"")


def test_prepare_copies_its_outputs(daemon, lecture, tmp_path):
    result = daemon.command(
        "prepare", lecture[0], "--interval", 20, "--end", "0:30", "--transcript", "none", "-o", tmp_path
    )
    assert result.stdout == f"{tmp_path}/lecture\n"
    assert (
        len(list(tmp_path.glob("lecture/frames/*.jpg"))) == 2
        and "screen_text" in (tmp_path / "lecture/timeline.tsv").read_text()
    )


def test_ctrl_c_cancels_the_job(start, voice):
    daemon, client = start(WHISPER_MODEL="base")
    command = subprocess.Popen([BINARY, "transcribe", voice["long"]], env=daemon.env)
    eventually(lambda: daemon.metric("jobs_running"))
    command.send_signal(signal.SIGINT)
    assert command.wait(10) == 130
    eventually(lambda: daemon.leftovers() == [], 2)
    assert daemon.metric("jobs_running") == client.call("list_transcripts")["total"] == 0


def test_a_remote_server(start, voice, tmp_path):
    daemon, _ = start(token="the-token", VIDEO_MCP_TOKEN="the-token", VIDEO_MCP_ALLOW_DIRS="")

    def run(*arguments):
        env = environment(tmp_path / "unused", {"WHISPER_MODEL": ""})
        return subprocess.run(
            [BINARY, "--server", f"{daemon.url}/mcp", *arguments], env=env, capture_output=True, text=True
        )

    assert "token" in run("transcribe", voice["long"]).stderr
    assert_says(run("--token", "the-token", "transcribe", voice["brother"]).stdout, TEXTS["brother"])
    assert "brother" in run("list", "--token", "the-token").stdout and not (tmp_path / "unused").exists()


def test_stdio_clients_share_one_daemon_which_gives_way_to_serve(voice, tmp_path):
    folder = tmp_path / ("deep" * 30)
    env = environment(folder / "data", {})

    def stdio(*flags):
        return connect(mcp.StdioServerParameters(command=str(BINARY), args=["serve", "--stdio", *flags], env=env))

    with stdio("--allow-dir", str(voice["story"].parent)) as allowed, stdio() as other:
        job = allowed.run("transcribe_video", path=str(voice["brother"]))
        on_demand = owner(folder / "data")
        try:
            assert other.call("get_job_status", job_id=job["job_id"])["text"] == job["text"]
            assert refusal(other, "get_video_info", path=str(voice["brother"])).code == "path_not_allowed"
            assert (folder / "data/daemon.sock").stat().st_mode & 0o077 == 0
            assert "http://" not in (folder / "data/daemon.log").read_text()
            with Daemon(folder) as served:
                assert owner(served.data) == served.process.pid != on_demand
                assert other.call("list_transcripts")["total"] == 1
                assert "Another daemon owns" in served.command("serve").stderr
        finally:
            subprocess.run(["kill", str(on_demand)], capture_output=True)


@pytest.mark.parametrize(
    "setting",
    [
        "WHISPER_MODEL=huge",
        "WHISPER_COMPUTE=int4",
        "RETURN_CHARS=0",
        "LOG_LEVEL=loud",
        "VIDEO_MCP_BIND=8765",
        "MAX_DURATION_SEC=nan",
        "VIDEO_MCP_ALLOW_DIRS=/absent",
        "VIDEO_MCP_ENABLE_WEBP=maybe",
        "MCP_ALLOWED_HOSTS=*",
    ],
)
def test_a_bad_setting_stops_start_up_and_is_named(tmp_path, setting):
    name, value = setting.split("=")
    result = subprocess.run(
        [BINARY, "serve"], env=environment(tmp_path, {name: value}), capture_output=True, text=True, timeout=10
    )
    assert result.returncode != 0 and name in result.stderr


def test_every_setting_is_documented_and_may_be_empty(tmp_path):
    declared = set(
        re.findall(r"\[env:\s+(\w+)", subprocess.run([BINARY, "--help"], capture_output=True, text=True).stdout)
    ) - {"VIDEO_MCP_SERVER"}
    assert len(declared) > 30
    assert (
        set(re.findall(r"^\| `([A-Z_]+)` \|", (ROOT / "docs/settings.md").read_text().partition("## Compose")[0], re.M))
        == declared
    )
    example = set(re.findall(r"^#? ?([A-Z_]+)=", (ROOT / ".env.example").read_text(), re.M))
    for_compose = set(re.findall(r"\$\{([A-Z_]+)", "".join(file.read_text() for file in ROOT.glob("compose*.yaml"))))
    for_the_build = set(re.findall(r"^ARG (\w+)", (ROOT / "Dockerfile").read_text(), re.M))
    assert example == declared | for_compose | for_the_build | {"COMPOSE_FILE", "COMPOSE_PROFILES"}
    needed = {"VIDEO_MCP_DATA_DIR", "VIDEO_MCP_MODEL_CACHE_DIR", "VIDEO_MCP_BIND", "VIDEO_MCP_SEMANTIC_SEARCH"}
    with Daemon(
        tmp_path, **dict.fromkeys(declared - needed, "") | {"LOG_LEVEL": "Info\r", "WHISPER_MODEL": " TINY\r"}
    ) as daemon:
        assert re.search(r"allowed hosts: .*\n.*model=tiny device=\w+ compute=\w+", daemon.log)


def test_completions():
    script = subprocess.run([BINARY, "completions", "bash"], capture_output=True, text=True, check=True).stdout
    assert "--allow-dir" in script and subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0


def test_an_output_never_replaces_another(daemon, voice, tmp_path):
    def written(*options):
        result = daemon.command("transcribe", voice["es"], "-f", "srt", "-o", tmp_path, *options)
        return Path(result.stdout.strip()).name

    names = [written(), written("--task", "translate"), written(), written("--task", "translate")]
    assert names == ["es.srt", "es.en.srt"] * 2
    (tmp_path / "es.srt").write_text("Corrected by the user")
    assert written() == "es.es.srt" and (tmp_path / "es.srt").read_text() == "Corrected by the user"
    assert "(translated)" in daemon.command("list").stdout
