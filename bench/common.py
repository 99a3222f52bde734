"""Timing, reporting and inputs that several benchmarks share."""

import json
import random
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

AUDIO = {".flac", ".m4a", ".mp3", ".ogg", ".opus", ".wav"}
COMMON_WORDS = (
    "the and to of a i you that it is in we this so for on be have with like just what can do but not are".split()
)


def recordings(folder: Path, pattern: str = "*") -> list[Path]:
    found = sorted(path.resolve() for path in folder.glob(pattern) if path.suffix in AUDIO)
    return found or sys.exit(f"no recording matches {pattern} in {folder}")


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def milliseconds(samples: Sequence[float], share: float) -> float:
    """The time below which this share of the samples fall."""
    return round(1000 * sorted(samples)[min(int(len(samples) * share), len(samples) - 1)], 1)


def report(what: str, **figures: object) -> None:
    print(json.dumps({"what": what, **figures}), flush=True)


class Babble:
    """Made-up speech in which words are as unevenly common as in real speech."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        self.vocabulary = COMMON_WORDS + ["".join(self.random.choices(syllables, k=3)) for _ in range(40_000)]
        self.weights = [1.0]
        for rank in range(2, len(self.vocabulary) + 1):
            self.weights.append(self.weights[-1] + 1 / rank)

    def words(self, count: int) -> list[str]:
        return self.random.choices(self.vocabulary, cum_weights=self.weights, k=count)

    def store_video(self, data: Path, video_id: str, minutes: int) -> None:
        """Puts captions of 150 words a minute straight into a library, which indexes them at its next start."""
        segments = [{"start": at, "end": at + 4, "text": " ".join(self.words(10))} for at in range(0, minutes * 60, 4)]
        folder = data / "transcripts" / video_id / ("0" * 12)
        folder.mkdir(parents=True)
        video = {"video_id": video_id, "title": " ".join(self.words(5)), "duration_sec": minutes * 60}
        meta = {
            "transcript_id": folder.name,
            "video_id": video_id,
            "key": "",
            "source": "auto_captions",
            "language": "en",
        }
        meta_rest = {"translated": False, "partial": False, "created_at_ms": self.random.randrange(10**12)}
        (folder.parent / "video.json").write_text(json.dumps(video))
        (folder / "meta.json").write_text(json.dumps(meta | meta_rest))
        (folder / "transcript.json").write_text(json.dumps({"language": "en", "segments": segments}))
        (folder / "transcript.txt").write_text("".join(f"{segment['text']}\n" for segment in segments))
