"""Lengths and rates that are not round numbers. LENGTH_CASES asks for more of them."""

import math
import os
import random
from pathlib import Path

import pytest
from support import NO_WORDS, STORY, assert_says, images, timeline

from rig import media

CASES = int(os.environ.get("LENGTH_CASES", 12))
FRAME_RATES = [1, 2.5, 12, 24000 / 1001, 25, 30000 / 1001, 50]
SAMPLE_RATES = [11025, 22050, 32000, 37800, 44100, 48000]


def draw_video(seed):
    """Seconds, frames a second, and frames to capture a second, if not the automatic choice."""
    chance = random.Random(seed)
    seconds = chance.uniform(3, 270) if chance.random() < 0.3 else chance.uniform(271, 3599)
    rate = chance.choice([rate for rate in FRAME_RATES if rate * seconds < 9000])
    capture = chance.uniform(2, min(60, seconds * 0.9)) / seconds
    return round(seconds, 3), rate, chance.choice([None, capture])


@pytest.mark.parametrize(
    ("seconds", "rate", "capture"), [(284, 1, None), (7, 5, 1.1), *(draw_video(seed) for seed in range(CASES))]
)
def test_a_preparation_can_be_read_repeated_and_deleted(client, tmp_path, seconds, rate, capture):
    video = media.ffmpeg(tmp_path / "a.mp4", f"-f lavfi -i testsrc=s=64x64:r={rate}:d={seconds} -preset ultrafast")
    sampling = {"mode": "fps", "capture_fps": capture} if capture else {}
    job = client.run("prepare_video", path=str(video), sampling=sampling, transcript=NO_WORDS)
    frames = [row for row in timeline(client, job) if row[2] == "frame"]
    assert len(frames) == job["frame_count"] > 0
    if capture:
        assert len(frames) == math.ceil(media.duration(video) * capture)
    assert images(client.call("get_frames", job_id=job["job_id"], frame_ids=[frames[-1][3]]))[0].size == (64, 64)
    repeat = client.run("prepare_video", path=str(video), sampling=sampling, transcript=NO_WORDS)
    assert repeat["cached"] and repeat["folder"] == job["folder"]
    for made in (job, repeat):
        client.call("delete_job", job_id=made["job_id"])
    assert not Path(job["folder"]).exists()


@pytest.mark.parametrize("seed", range(CASES // 4))
def test_speech_is_found_whole_wherever_it_starts(client, voice, tmp_path, seed):
    chance = random.Random(seed)
    before, after = round(chance.uniform(0.1, 70), 3), round(chance.uniform(0.1, 40), 3)
    sound = media.join(tmp_path / "a.wav", [before, voice["story"], after], f"-ar {chance.choice(SAMPLE_RATES)}")
    job = client.run("transcribe_video", path=str(sound))
    assert_says(job["text"], STORY)
    segments = client.segments(job)
    assert segments[0]["start"] == pytest.approx(before, abs=0.5)
    assert segments[-1]["end"] == pytest.approx(before + media.duration(voice["story"]), abs=1)
