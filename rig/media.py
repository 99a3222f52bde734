"""Makes test media with ffmpeg and espeak-ng."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path


def ffmpeg(out: Path, *parts: str | Path) -> Path:
    """Strings are split like a command line. Paths are taken whole."""
    words = [word for part in parts for word in ([str(part)] if isinstance(part, Path) else shlex.split(part))]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words, out], check=True)
    return out


def duration(path: Path) -> float:
    probe = ["ffprobe", "-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0", str(path)]
    return float(subprocess.run(probe, check=True, capture_output=True).stdout)


def speak(out: Path, text: str, voice: str = "en-us") -> Path:
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", out, text], check=True)
    return out


def join(out: Path, parts: Sequence[Path | float], options: str = "") -> Path:
    """Recordings, and pauses given in seconds, one after another as 16 kHz mono."""
    inputs: list[str | Path] = []
    for part in parts:
        inputs += ["-i", part] if isinstance(part, Path) else [f"-f lavfi -t {part} -i anullsrc=r=16000:cl=mono"]
    alike = "".join(f"[{index}:a]aformat=f=s16:r=16000:cl=mono[a{index}];" for index in range(len(parts)))
    labels = "".join(f"[a{index}]" for index in range(len(parts)))
    return ffmpeg(out, *inputs, f"-filter_complex {alike}{labels}concat=n={len(parts)}:v=0:a=1", options)
