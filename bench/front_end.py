"""Times everything before the model (Opus decoding, voice detection, windows, mel) on a folder of recordings."""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

from bench.common import recordings, report, seconds
from rig import media
from rig.daemon import TARGET


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(file: Path) -> None:
    decode = [
        "ffmpeg",
        "-v",
        "error",
        "-i",
        str(file),
        "-af",
        "aresample=16000:async=1",
        "-flush_packets",
        "0",
        "-f",
        "f32le",
        "-",
    ]
    with subprocess.Popen(decode, stdout=subprocess.PIPE) as decoder:
        subprocess.run([TARGET / "release/examples/front_end"], stdin=decoder.stdout, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    subprocess.run(
        "cargo build --quiet --release --package video-mcp-whisper --example front_end".split(),
        cwd=Path(__file__).parent.parent,
        check=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        file = media.join(
            Path(scratch, "joined.webm"), recordings(parser.parse_args().folder), "-ac 2 -ar 48000 -b:a 50k"
        )
        length, before = media.duration(file), cpu_seconds()
        wall = seconds(lambda: run(file))
        cores = 600 * (cpu_seconds() - before) / length
        report(
            "the front end",
            audio_sec=round(length),
            times_real_time=round(length / wall),
            cores_for_600x=round(cores, 2),
        )


if __name__ == "__main__":
    main()
