"""Times `prepare_video` through MCP, from the call to published images, beside PySceneDetect and ffmpeg.

A video NAME.ext with a NAME.json from `rig/make_lecture.py` is also scored against that truth.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig.daemon import Daemon, Json
from rig.score_frames import score

PEERS = {
    "pyscenedetect": [
        sys.executable,
        "-m",
        "scenedetect",
        "-q",
        "-i",
        "{video}",
        "-o",
        "{out}",
        "detect-adaptive",
        "save-images",
    ],
    "ffmpeg_scene": [
        "ffmpeg",
        "-i",
        "{video}",
        "-an",
        "-vf",
        "select=gt(scene\\,0.3)",
        "-fps_mode",
        "vfr",
        "{out}/%d.jpg",
    ],
    "ffmpeg_decode": ["ffmpeg", "-i", "{video}", "-an", "-f", "null", "-"],
}


def ours(video: Path, scratch: Path) -> Json:
    with Daemon(scratch, VIDEO_MCP_ALLOW_DIRS=video.parent) as daemon, daemon.client() as client:
        time.sleep(0.5)  # The model loads behind.
        idle = daemon.memory_mb()
        daemon.reset_peak_memory()
        started = time.perf_counter()
        job = client.run("prepare_video", path=str(video), transcript={"policy": "none"})
        seconds = time.perf_counter() - started
        frames = json.loads(Path(job["folder"], "frames.json").read_text())["frames"]
        result = {
            "video": video.name,
            "seconds": round(seconds, 2),
            "frames": len(frames),
            "left_out": job["frames_left_out"],
        }
        result["mb_above_idle"] = round(daemon.memory_mb("VmHWM") - idle)
    if (truth := video.with_suffix(".json")).exists():
        result |= score(json.loads(truth.read_text()), [frame["time_ms"] for frame in frames])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--peer", nargs="*", default=list(PEERS), choices=list(PEERS))
    args = parser.parse_args()
    for video in args.videos:
        with tempfile.TemporaryDirectory() as scratch:
            result = ours(video.resolve(), Path(scratch))
            for name in args.peer:
                started = time.perf_counter()
                subprocess.run(
                    [word.format(video=video, out=scratch) for word in PEERS[name]], check=True, capture_output=True
                )
                seconds = time.perf_counter() - started
                result[name] = {"seconds": round(seconds, 2), "we_are_faster_by": round(seconds / result["seconds"], 2)}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
