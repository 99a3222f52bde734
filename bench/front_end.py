"""Times what comes before the model (decoding, voice detection, windows, mel) on one core and on all of them."""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.common import recordings, report
from rig import media
from rig.daemon import TARGET

FORMATS = {"opus.webm": "-ar 48000 -c:a libopus -compression_level 0", "aac.m4a": "-ar 44100 -c:a aac -aac_coder fast"}
# The right channel is late and softer, so that the encoder cannot treat the two as one.
STEREO = "-af 'pan=stereo|c0=c0|c1=0.7*c0,adelay=0|3' -b:a 128k"
RUNS = 5


def seconds_on(cores: list[int], stage: str, file: Path) -> float:
    command = [str(TARGET / "release/examples/front_end"), stage, str(file)]
    return float(subprocess.check_output(command, preexec_fn=lambda: os.sched_setaffinity(0, cores)))


def measure(file: Path) -> None:
    cores, length = sorted(os.sched_getaffinity(0)), media.duration(file)
    for stage in ["one-ffmpeg", "decoding", "all"]:
        runs = [(seconds_on(cores[:1], stage, file), seconds_on(cores, stage, file)) for _ in range(RUNS)]
        one, every = (statistics.median(times) for times in zip(*runs, strict=True))
        speeds = {"one_core": round(length / one), f"{len(cores)}_cores": round(length / every)}
        report(file.name, stage=stage, times_real_time=speeds, gain=round(one / every, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=57, help="the recordings are repeated to this length")
    arguments = parser.parse_args()
    build = "cargo build --quiet --release --package video-mcp --example front_end".split()
    subprocess.run(build, cwd=Path(__file__).parent.parent, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        speech = media.join(Path(scratch, "joined.wav"), recordings(arguments.folder))
        for name, codec in FORMATS.items():
            length = f"-t {60 * arguments.minutes}"
            measure(media.ffmpeg(Path(scratch, name), "-stream_loop -1 -i", speech, length, STEREO, codec))


if __name__ == "__main__":
    main()
