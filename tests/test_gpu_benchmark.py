"""bench/gpu.py with random weights, on the CPU."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from bench import gpu
from bench.gpu_daemon import serving
from bench.random_whisper import SHAPES, TOKEN_COUNTS, RandomWeights, make_model
from rig import media
from rig.daemon import BINARY, MODELS, environment

TINY = MODELS / "tiny"


def benchmark(tmp_path, folder, *options, **settings):
    command = [sys.executable, gpu.__file__, BINARY, folder, "--device=cpu", "--random-weights", *options]
    return subprocess.run(command, cwd=tmp_path, env=environment(tmp_path, settings), capture_output=True, text=True)


def run_once(tmp_path, shape, token_count, recording):
    folder = tmp_path / "model"
    model = gpu.Model("tiny", folder, make_model(folder, shape, TINY, token_count))
    with serving(BINARY, tmp_path, folder, "cpu") as daemon:
        return model, daemon.run([recording])


def test_every_window_says_the_planted_words_at_its_first_try(tmp_path, voice):
    options = ("--model=tiny", "--match=story.flac", "--minutes=0.7", "--tokens=60", "--peers")
    finished = benchmark(tmp_path, voice["story"].parent, *options)
    assert finished.returncode == 0, finished.stderr
    set_up, one_job, eight_clients = map(json.loads, finished.stdout.splitlines())
    assert set_up["audio_sec"] == 42 and "device=cpu" in set_up["daemon"]
    assert (one_job["windows"], eight_clients["windows"]) == (2, 8)
    for result in (one_job, eight_clients):
        assert result["weights"] == "random, 60 tokens a window"
        assert (result["words"], result["decoded_again"], result["dropped"]) == (60 * result["windows"], 0, 0)
        assert 0 < result["batch_fill"] <= 1


@pytest.mark.parametrize("token_count", [TOKEN_COUNTS[0], TOKEN_COUNTS[-1]])
def test_the_tokens_and_mel_bins_of_large_v3_with_the_fewest_and_most_words(tmp_path, voice, token_count):
    recording = media.ffmpeg(tmp_path / "speech.wav", "-t 29.9 -i", voice["long"])
    model, run = run_once(tmp_path, replace(SHAPES["tiny"], is_v3=True), token_count, recording)
    assert len(json.loads((model.folder / "vocabulary.json").read_text())) == 51_866
    assert len(set(run.words)) == token_count
    assert (run.words, run.language, run.windows, run.verdicts) == (model.planted_words, "en", 1, {})


def test_windows_that_are_decoded_again_are_counted_and_fail_the_benchmark(tmp_path, voice):
    # Ten words take nearly three seconds each, which looks like skipped speech.
    model, run = run_once(tmp_path, SHAPES["tiny"], 10, voice["weather"])
    assert run.verdicts["Skips"] >= 1 and run.windows > 1
    with pytest.raises(SystemExit, match="quality checks.*Skips"):
        gpu.report_own("one job", model, run, 7)


def test_random_large_v3_has_as_many_parameters_as_the_real_one():
    shape = SHAPES["large-v3"]
    stored = sum(values.size for values in RandomWeights(shape, 51_866).variables.values() if values.ndim)
    # CTranslate2 stores a bias of zeros for the keys, which have none.
    key_biases = shape.width * (shape.encoder_layers + 2 * shape.decoder_layers)
    assert stored - key_biases == 1_543_490_560


def test_all_that_is_missing_is_named_at_once(tmp_path):
    finished = benchmark(tmp_path, tmp_path, f"--vocabulary={tmp_path}", PATH=tmp_path)
    assert finished.returncode == 1
    assert all(need in finished.stderr for need in ("ffmpeg on", "ffprobe on", "tokenizer.json", "install-model tiny"))
