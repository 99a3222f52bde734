"""Lengths and rates that are not round numbers."""

from pathlib import Path

import pytest
from support import NO_WORDS, timeline

from rig import media


@pytest.mark.parametrize(("seconds", "sampling"), [(284, {}), (7, {"mode": "fps", "capture_fps": 1.1})])
def test_a_preparation_can_be_read_and_deleted(client, tmp_path, seconds, sampling):
    video = media.ffmpeg(tmp_path / "a.mp4", f"-f lavfi -i testsrc=s=64x64:r=1:d={seconds}")
    job = client.run("prepare_video", path=str(video), sampling=sampling, transcript=NO_WORDS)
    assert sum(row[2] == "frame" for row in timeline(client, job)) == job["frame_count"] > 0
    client.call("delete_job", job_id=job["job_id"])
    assert not Path(job["folder"]).exists()
