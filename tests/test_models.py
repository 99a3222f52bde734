"""Installing models, from a hub on loopback that passes on the real one's files."""

import hashlib
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from support import eventually, refusal

from rig.daemon import BINARY, CACHE, MODELS, environment, install_model
from rig.youtube import json3

FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


@pytest.fixture
def hub():
    folder = CACHE / "whisper-tiny-checkpoint"
    folder.mkdir(exist_ok=True)
    for name in (name for name in FILES if not (folder / name).exists()):
        address = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co')}/openai/whisper-tiny/resolve/main/{name}"
        (folder / name).write_bytes(httpx2.get(address, follow_redirects=True, timeout=300).raise_for_status().content)
    contents = {name: (folder / name).read_bytes() for name in FILES}
    tags = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.open.wait()
            name = self.path.rpartition("/")[2]
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            self.send_response(404 if "whisper-tiny/" not in self.path else 206 if start else 200)
            self.send_header("ETag", f'"{tags[name]}"')
            self.send_header("Content-Length", len(contents[name]) - start)
            self.end_headers()
            return memoryview(contents[name])[start:]

        def do_GET(self):
            body = self.do_HEAD()[: server.most]
            self.wfile.write(body)
            server.sent += len(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.most, server.sent, server.open, server.contents = None, 0, threading.Event(), contents
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.open.set()
    server.shutdown()


def install(hub, folder):
    hub.open.set()
    env = environment(folder, {"VIDEO_MCP_MODEL_CACHE_DIR": folder, "HF_ENDPOINT": hub.url})
    return subprocess.run([BINARY, "install-model", "tiny"], env=env, capture_output=True, text=True)


def test_an_install_is_atomic_resumes_and_then_does_nothing(hub, tmp_path):
    hub.most = 10_000_000
    assert "resumes" in install(hub, tmp_path).stderr and not (tmp_path / "tiny").exists()
    hub.most = None
    assert install(hub, tmp_path).returncode == install(hub, tmp_path).returncode == 0
    assert hub.sent == sum(map(len, hub.contents.values()))
    assert (tmp_path / "tiny/model.bin").read_bytes() == (MODELS / "tiny/model.bin").read_bytes()
    assert [entry.name for entry in tmp_path.iterdir() if entry.is_dir()] == ["tiny"]


def test_a_damaged_download_is_not_installed(hub, tmp_path):
    hub.contents["model.safetensors"] = hub.contents["model.safetensors"][:-1] + b"\xff"
    assert "checksum" in install(hub, tmp_path).stderr and not (tmp_path / "tiny").exists()


def test_the_daemon_installs_its_model_and_serves_captions_meanwhile(start, hub, youtube, voice, tmp_path):
    _, client = start(VIDEO_MCP_MODEL_CACHE_DIR=tmp_path / "models", HF_ENDPOINT=hub.url, SYNC_LIMIT_SEC=0)
    video = youtube.add("meanwhile01", captions=[{"language": "en", "files": {"json3": json3(["Hello"])}}])
    assert client.call("get_subtitles", url=video)["text"] == "Hello\n"
    job = client.call("transcribe_video", path=str(voice["brother"]))
    eventually(lambda: client.call("get_job_status", job_id=job["job_id"])["stage"] == "installing_model")
    hub.open.set()
    assert "hospital" in client.finish(job)["text"]


def test_a_failed_install_says_what_to_do(start, hub, voice, tmp_path):
    hub.open.set()
    _, client = start(VIDEO_MCP_MODEL_CACHE_DIR=tmp_path / "models", HF_ENDPOINT=hub.url, WHISPER_MODEL="base")
    error = refusal(client, "transcribe_video", path=str(voice["brother"]))
    assert error.code == "model_missing" and "install-model base" in error.message


def test_the_operators_own_folder(start, voice):
    _, client = start(WHISPER_MODEL=MODELS / "base")
    assert "hospital" in client.run("transcribe_video", path=str(voice["brother"]))["text"]


def damage(file, how):
    if how == "missing":
        file.unlink()
    else:
        os.truncate(file, {"empty": 0, "halved": file.stat().st_size // 2, "short": file.stat().st_size - 2}[how])


def contents(folder):
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("model.bin", "missing"),
        ("model.bin", "empty"),
        ("model.bin", "short"),
        ("config.json", "missing"),
        ("vocabulary.json", "halved"),
        ("tokenizer.json", "halved"),
    ],
)
def test_an_install_repairs_a_damaged_model(hub, tmp_path, name, how):
    shutil.copytree(MODELS / "tiny", tmp_path / "tiny")
    assert "already installed" in install(hub, tmp_path).stderr
    damage(tmp_path / "tiny" / name, how)
    assert "now installed" in install(hub, tmp_path).stderr
    assert contents(tmp_path / "tiny") == contents(MODELS / "tiny")


@pytest.mark.parametrize(
    ("name", "how"), [("model.onnx", "missing"), ("model.onnx", "short"), ("tokenizer.json", "empty")]
)
def test_an_install_repairs_the_embedding_model(tmp_path, name, how):
    whole = install_model("all-MiniLM-L6-v2")
    shutil.copytree(whole, tmp_path / whole.name)
    env = environment(tmp_path, {"VIDEO_MCP_MODEL_CACHE_DIR": tmp_path})
    command = [BINARY, "install-model", whole.name]
    assert "already installed" in subprocess.run(command, env=env, capture_output=True, text=True).stderr
    damage(tmp_path / whole.name / name, how)
    assert "now installed" in subprocess.run(command, env=env, capture_output=True, text=True).stderr
    assert contents(tmp_path / whole.name) == contents(whole)


def test_a_repair_replaces_a_link_and_leaves_the_folder_behind_it(hub, tmp_path):
    own = shutil.copytree(MODELS / "tiny", tmp_path / "own")
    damage(own / "model.bin", "halved")
    before = contents(own)
    (tmp_path / "tiny").symlink_to(own)
    assert "now installed" in install(hub, tmp_path).stderr
    assert contents(own) == before and contents(tmp_path / "tiny") == contents(MODELS / "tiny")


def test_the_daemon_repairs_its_model(start, hub, voice, tmp_path):
    hub.open.set()
    damage(shutil.copytree(MODELS / "tiny", tmp_path / "models/tiny") / "model.bin", "halved")
    _, client = start(VIDEO_MCP_MODEL_CACHE_DIR=tmp_path / "models", HF_ENDPOINT=hub.url)
    assert "hospital" in client.run("transcribe_video", path=str(voice["brother"]))["text"]


def test_the_operators_damaged_folder_is_named_and_left_alone(start, hub, voice, tmp_path):
    hub.open.set()
    own = shutil.copytree(MODELS / "tiny", tmp_path / "mine/tiny")
    damage(own / "model.bin", "halved")
    before = contents(own)
    _, client = start(WHISPER_MODEL=own, HF_ENDPOINT=hub.url)
    error = refusal(client, "transcribe_video", path=str(voice["brother"]))
    assert error.code == "model_missing" and str(own) in error.message
    assert contents(own) == before and list(own.parent.iterdir()) == [own] and hub.sent == 0


def test_health_follows_the_model(start, voice, tmp_path):
    own = shutil.copytree(MODELS / "tiny", tmp_path / "mine/tiny")
    damage(own / "model.bin", "halved")
    daemon, client = start(WHISPER_MODEL=own)
    eventually(lambda: daemon.http("GET", "/healthz").status_code == 503)
    assert daemon.http("GET", "/healthz").json() == {"status": "unhealthy", "code": "model_missing"}
    shutil.copy(MODELS / "tiny/model.bin", own)
    eventually(lambda: daemon.http("GET", "/healthz").status_code == 200)
    assert "hospital" in client.run("transcribe_video", path=str(voice["brother"]))["text"]


def test_ctranslate2_takes_hotwords_and_translates(start, voice):
    _, client = start(WHISPER_MODEL="base", WHISPER_COMPUTE="float32")
    job = client.run("transcribe_video", path=str(voice["brother"]), hotwords=["hospital"], word_timestamps=True)
    starts = [word["start"] for segment in client.segments(job) for word in segment["words"]]
    assert "hospital" in job["text"] and starts == sorted(starts) and starts[-1] > 1
    spoken = client.run("transcribe_video", path=str(voice["de"]))
    translated = client.run("transcribe_video", path=str(voice["de"]), task="translate")
    assert spoken["language"] == "de" and " the " in translated["text"] and " the " not in spoken["text"]
