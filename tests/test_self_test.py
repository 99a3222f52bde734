"""A model proves itself when it is loaded, and `doctor` says how that went and how fast it is."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import eventually, refusal

from rig.daemon import BINARY, MODELS, environment


def doctor(folder, *flags, **settings):
    env = environment(folder / "data", {"VIDEO_MCP_YTDLP": "/bin/echo", **settings})
    done = subprocess.run([BINARY, "doctor", "--json", *flags], env=env, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)


def device_check(report):
    (check,) = (check for check in report["checks"] if check["name"] == "device")
    return check


@pytest.fixture
def corrupt_models(tmp_path):
    """The decoder's token embeddings are rotated by a row. Every file is whole, and the model loads."""
    weights = shutil.copytree(MODELS / "tiny", tmp_path / "models/tiny") / "model.bin"
    content = bytearray(weights.read_bytes())
    row, rows = 384 * 2, 50_000
    start = content.index(b"decoder/embeddings/weight\0") + 100 * row
    content[start : start + rows * row] = content[start + row : start + (rows + 1) * row]
    weights.write_bytes(content)
    return tmp_path / "models"


def test_doctor_tests_the_device_without_a_daemon(tmp_path):
    status, report = doctor(tmp_path)
    assert status == 0 and "the CPU passed its self-test" in device_check(report)["detail"]


def test_a_model_that_hears_nonsense_is_never_used(start, corrupt_models, voice, tmp_path):
    status, report = doctor(tmp_path, VIDEO_MCP_MODEL_CACHE_DIR=corrupt_models)
    assert status == 1 and device_check(report)["status"] == "error"

    daemon, client = start(VIDEO_MCP_MODEL_CACHE_DIR=corrupt_models)
    eventually(lambda: daemon.http("GET", "/healthz").status_code == 503)
    assert daemon.http("GET", "/healthz").json() == {"status": "unhealthy", "code": "inference_failed"}
    assert "self-test" in refusal(client, "transcribe_video", path=str(voice["brother"])).message
    assert "self-test" in device_check(client.call("doctor"))["fix"]


def test_the_operators_own_model_may_know_no_english(corrupt_models, tmp_path):
    status, report = doctor(tmp_path, WHISPER_MODEL=corrupt_models / "tiny")
    assert status == 0 and device_check(report)["status"] == "warning"


@pytest.mark.parametrize("is_remote", [False, True])
def test_doctor_times_a_real_job_and_leaves_nothing(start, is_remote):
    daemon, client = start(MAX_DURATION_SEC=77, VIDEO_MCP_YTDLP="/bin/echo")
    done = daemon.command("doctor", "--speed", "--json", *(["--server", daemon.url] if is_remote else []))
    speed = json.loads(done.stdout)["speed"]
    assert done.returncode == 0 and speed["model"] == "tiny" and 30 <= speed["audio_sec"] < 77
    assert speed["times_real_time"] == pytest.approx(speed["audio_sec"] / speed["seconds"])
    assert daemon.metric("audio_seconds_total") >= speed["audio_sec"] + 19
    assert client.call("list_transcripts")["transcripts"] == []


def test_ctranslate2_aligns_each_window_of_a_batch_in_its_own_language(start, voice):
    daemon, client = start(WHISPER_MODEL="base", WHISPER_COMPUTE="float32", LOG_LEVEL="trace")
    requests = [("story", "transcribe"), ("brother", "transcribe"), ("de", "transcribe"), ("de", "translate")]

    def times(request):
        name, task = request
        job = client.run("transcribe_video", path=str(voice[name]), task=task, word_timestamps=True, force=True)
        return [(word["word"], word["start"]) for segment in client.segments(job) for word in segment["words"]]

    alone = [times(request) for request in requests]
    logged = len(daemon.log)
    with ThreadPoolExecutor(len(requests)) as pool:
        assert list(pool.map(times, requests)) == alone
    assert any(f"windows={count}" in daemon.log[logged:] for count in (2, 3, 4, 5))
