"""Parakeet, and the model auto, which chooses between it and Whisper. `test_speech.py` has auto's hard audio."""

import functools
import http.server
import json
import signal
import threading
from pathlib import Path

import pytest
from support import STORY, TEXTS, assert_says, eventually, refusal, words

from rig import media
from rig.daemon import MODELS, Daemon, install_model

JAPANESE = "きょうは てんきが いいので こうえんに さんぽに いきます。ありがとう ございました"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, files):
    install_model("auto")
    with Daemon(tmp_path_factory.mktemp("daemon"), WHISPER_MODEL="auto", VIDEO_MCP_ALLOW_DIRS=files) as running:
        yield running


def transcribe(client, path, **options):
    return client.run("transcribe_video", path=str(path), **options)


@pytest.mark.parametrize("model", ["parakeet", "auto"])
def test_parakeet_gives_the_words_their_times_and_the_language(client, voice, model):
    job = transcribe(client, voice["story"], model=model, word_timestamps=True)
    assert_says(job["text"], STORY, 0.95)
    assert (job["model"], job["language"]) == ("parakeet", "en")
    spoken = [word for segment in client.segments(job) for word in segment["words"]]
    second_sentence = next(word for word in spoken if word["word"] == "My")
    assert second_sentence["start"] == pytest.approx(media.duration(voice["weather"]) + 1, abs=0.2)
    german = transcribe(client, voice["de"], model=model)
    assert (german["model"], german["language"]) == ("parakeet", "de")
    assert_says(german["text"], TEXTS["de"], 0.85)


@pytest.mark.parametrize(
    ("options", "lack"),
    [({"task": "translate"}, "translate"), ({"hotwords": "Europa"}, "hotwords"), ({"language": "ja"}, "language ja")],
)
def test_what_parakeet_cannot_do_goes_to_whisper(client, voice, options, lack):
    assert lack in refusal(client, "transcribe_video", path=str(voice["de"]), model="parakeet", **options).message
    assert transcribe(client, voice["de"], **options)["model"] == "small"


def test_a_passage_in_a_language_that_parakeet_lacks_goes_to_whisper(client, voice, tmp_path):
    japanese = media.speak(tmp_path / "ja.wav", JAPANESE, "ja")
    job = transcribe(client, media.join(tmp_path / "a.wav", [voice["story"], 0.7, japanese, 0.7, voice["brother"]]))
    assert (job["model"], job["language"]) == ("parakeet+small", "en")
    assert "ありがとう" in job["text"] and words(job["text"]).count("hospital") == 2


def test_a_german_sentence_straight_after_english_stays_german(client, voice, tmp_path):
    german = media.ffmpeg(tmp_path / "de.wav", "-i", voice["de"], "-af atrim=2.2")
    job = transcribe(client, media.join(tmp_path / "a.wav", [voice["story"], german, voice["brother"]]))
    assert {"geschichte", "deutschland"} <= set(words(job["text"])) and job["language"] == "en"


def test_a_recording_that_starts_in_such_a_language_comes_back_to_parakeet(client, voice, tmp_path):
    japanese = media.speak(tmp_path / "ja.wav", JAPANESE, "ja")
    job = transcribe(client, media.join(tmp_path / "a.wav", [japanese, 1] * 4 + [voice["story"], 1] * 3))
    assert job["model"] == "parakeet+small" and "ありがとう" in job["text"]
    assert words(job["text"]).count("hospital") == 3


def test_a_first_start_transcribes_while_parakeet_is_on_its_way(daemon, start, voice, tmp_path):
    models, hub = tmp_path / "models", tmp_path / "hub"
    for folder in (models, hub):
        folder.mkdir()
    (models / "small").symlink_to(MODELS / "small")
    serve = functools.partial(http.server.SimpleHTTPRequestHandler, directory=hub)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), serve) as empty_hub:
        threading.Thread(target=empty_hub.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{empty_hub.server_port}"
        own, client = start(WHISPER_MODEL="auto", VIDEO_MCP_MODEL_CACHE_DIR=models, HF_ENDPOINT=endpoint)
        first = transcribe(client, voice["weather"])
        eventually(lambda: "staying on small" in own.log)
        empty_hub.shutdown()
    assert first["model"] == "small" and own.http("GET", "/healthz").status_code == 200
    prepared = client.run("prepare_video", path=str(voice["weather"]))

    (models / "parakeet").symlink_to(MODELS / "parakeet")
    eventually(lambda: "parakeet is loaded" in own.log)
    repeat = transcribe(client, voice["weather"])
    assert repeat["cached"] and repeat["transcript_id"] == first["transcript_id"]
    assert client.run("prepare_video", path=str(voice["weather"]))["folder"] == prepared["folder"]
    assert transcribe(client, voice["weather"], force=True)["model"] == "parakeet"


def test_a_job_goes_on_after_a_crash(daemon, voice, tmp_path):
    recording = media.join(tmp_path / "a.flac", [voice["story"], 1] * 7)
    with Daemon(tmp_path, WHISPER_MODEL="auto", VIDEO_MCP_ALLOW_DIRS=tmp_path, SYNC_LIMIT_SEC=1) as own:
        with own.client() as client:
            job = client.call("transcribe_video", path=str(recording), max_chars=45000)
        eventually(own.checkpoints)
        own.stop(signal.SIGKILL)
        own.start()
        with own.client() as client:
            job = client.finish(job)
    assert_says(job["text"], f"{STORY} " * 7, 0.95)
    assert job["model"].startswith("parakeet")


def test_every_kernel_of_this_cpu_gives_the_same_transcript(daemon, tmp_path, start, voice):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    transcripts = set()
    for isa, flag in [("avx512-vnni", "avx512_vnni"), ("avx-vnni", "avx_vnni"), ("avx2", "avx2")]:
        if flag not in flags:
            refused = daemon.command("serve", "--cpu-isa", isa, "--data-dir", tmp_path / "refused", timeout=30)
            assert refused.returncode != 0 and "this CPU lacks" in refused.stderr
            continue
        own, client = start(isa, WHISPER_MODEL="base", VIDEO_MCP_CPU_ISA=isa)
        jobs = [transcribe(client, voice["story"], model=model) for model in ("base", "parakeet")]
        assert f"threads with {isa})" in own.log
        for job in jobs:
            assert_says(job["text"], STORY)
        transcripts.add(json.dumps([client.segments(job) for job in jobs]))
        own.stop()
    assert len(transcripts) == 1
