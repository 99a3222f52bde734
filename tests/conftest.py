import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from support import TEXTS

from rig import media
from rig.daemon import BINARY, Daemon, environment, install_model
from rig.youtube import FakeYoutube


@pytest.fixture(scope="session", autouse=True)
def models():
    for name in ("tiny", "base"):
        install_model(name)


@pytest.fixture(autouse=True)
def skip_without_ct2(request, tmp_path_factory):
    """Tests named test_ctranslate2_* need that feature. With REQUIRE_CT2 set they fail without it."""
    if request.node.name.startswith("test_ctranslate2_") and not os.environ.get("REQUIRE_CT2"):
        env = environment(tmp_path_factory.mktemp("doctor"), {"WHISPER_COMPUTE": "float32"})
        if "--features ct2" in subprocess.run([BINARY, "doctor"], env=env, capture_output=True, text=True).stderr:
            pytest.skip("this binary was built without the feature ct2")


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Every test's folder is under this one, which the daemons may read."""
    return tmp_path_factory.getbasetemp()


@pytest.fixture(scope="session")
def voice(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voice")
    spoken = {
        name: media.speak(folder / f"{name}.wav", text, name if len(name) == 2 else "en-us")
        for name, text in TEXTS.items()
    }
    spoken["story"] = media.join(folder / "story.flac", [spoken["weather"], 1, spoken["brother"], 1, spoken["window"]])
    spoken["long"] = media.ffmpeg(
        folder / "long.flac", "-stream_loop 17 -i", media.join(folder / "once.flac", [spoken["story"], 1])
    )
    return spoken


@pytest.fixture(scope="session")
def lecture(tmp_path_factory, voice):
    """A 720p slide lecture with sound, and the truth about it. This seed has a toast."""
    folder = tmp_path_factory.mktemp("lecture")
    silent = folder / "silent.mp4"
    subprocess.run(
        [sys.executable, "-m", "rig.make_lecture", silent, "--seed=1", "--minutes=0.7", "--height=720"], check=True
    )
    video = media.ffmpeg(folder / "lecture.mp4", "-i", silent, "-i", voice["story"], "-c:v copy -c:a aac")
    return video, json.loads(silent.with_suffix(".json").read_text())


@pytest.fixture(scope="session")
def youtube(tmp_path_factory):
    with FakeYoutube(tmp_path_factory.mktemp("youtube")) as fake:
        yield fake


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, files, youtube):
    """Shared by a file's tests."""
    settings = {"WHISPER_MODEL": "base", "VIDEO_MCP_ALLOW_DIRS": files, "VIDEO_MCP_YTDLP": youtube.command}
    with Daemon(tmp_path_factory.mktemp("daemon"), VIDEO_MCP_ENABLE_WEBP=1, LOG_LEVEL="debug", **settings) as running:
        yield running


@pytest.fixture(scope="module")
def client(daemon):
    with daemon.client() as connected:
        yield connected


@pytest.fixture
def start(tmp_path, files, youtube):
    """Starts a daemon of the test's own, and returns it with a client."""
    with ExitStack() as stack:

        def start(name="own", token=None, **settings):
            usual = {"VIDEO_MCP_ALLOW_DIRS": files, "VIDEO_MCP_YTDLP": youtube.command}
            daemon = stack.enter_context(Daemon(tmp_path / name, **(usual | settings)))
            return daemon, stack.enter_context(daemon.client("legacy", token))

        yield start


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium")
            or shutil.which("chromium-browser")
            or shutil.which("google-chrome")
        )
