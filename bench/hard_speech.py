"""Counts the words that are lost or misplaced in hard cases, which it cuts from a folder of recordings.

Each recording NAME.ext needs NAME.segments.tsv, with a header and then each sentence's start, end and text. A name
that ends in a language's code, such as fleurs-de, is in that language, and any other is in English.
"""

import argparse
import csv
import difflib
import random
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.common import recordings, report
from rig import media
from rig.daemon import Client, Daemon, Json, install_model


@dataclass(frozen=True)
class Sentence:
    recording: Path
    start: float
    length: float
    text: str
    language: str


def sentences(folder: Path) -> list[Sentence]:
    found = []
    for recording in recordings(folder):
        code = re.search(r"-([a-z]{2})$", recording.stem)
        with recording.with_suffix(".segments.tsv").open() as table:
            for start, end, text in list(csv.reader(table, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]:
                found.append(
                    Sentence(recording, float(start), float(end) - float(start), text, code[1] if code else "en")
                )
    return found


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def shared_words(one: str, other: str) -> int:
    blocks = difflib.SequenceMatcher(None, words(one), words(other), autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks)


class Cases:
    """Each case returns what went wrong, and out of how much."""

    def __init__(self, client: Client, scratch: Path, material: list[Sentence], seed: int) -> None:
        self.client, self.scratch, self.material, self.random = client, scratch, material, random.Random(seed)
        self.files = 0

    def new_file(self) -> Path:
        self.files += 1
        return self.scratch / f"{self.files}.wav"

    def pick(self, shortest: float, longest: float, language: str = "en") -> Sentence:
        fitting = [one for one in self.material if one.language == language and shortest <= one.length <= longest]
        return self.random.choice(fitting)

    def cut(self, sentence: Sentence, effect: str = "") -> Path:
        return media.ffmpeg(
            self.new_file(), f"-ss {sentence.start} -t {sentence.length} -i", sentence.recording, effect
        )

    def hear(self, *parts: Path | float) -> list[Json]:
        joined = str(media.join(self.new_file(), parts))
        return self.client.segments(self.client.run("transcribe_video", path=joined, word_timestamps=True))

    def text(self, *parts: Path | float) -> str:
        return " ".join(segment["text"] for segment in self.hear(*parts))

    def noise_before_a_pause(self) -> tuple[int, int]:
        """Sentences whose first word is put at a noise, which is a scrap of reversed speech."""
        noise = self.cut(self.pick(4, 20), f"-af atrim=2:{self.random.uniform(2.2, 2.5):.2f},areverse")
        pause = round(self.random.uniform(1.3, 20), 2)
        sentence = self.cut(self.pick(4, 12))
        first = words(self.text(sentence))[0]
        early = [one["text"] for one in self.hear(1, noise, pause, sentence) if one["start"] < 0.7 + pause]
        return first in words(" ".join(early)), 1

    def stressed_last_word(self) -> tuple[int, int]:
        """Last words that are right in their sentence by itself, and lost before a pause among others."""
        parts: list[Path | float] = []
        last_words: list[str] = []
        for sentence in (self.pick(3, 9) for _ in range(4)):
            plain = self.cut(sentence)
            last = self.hear(plain)[-1]["words"][-1]
            stress = f"rubberband=pitch={self.random.uniform(1.1, 1.35):.2f}:tempo=0.85,volume=1.6"
            head = media.ffmpeg(self.new_file(), "-i", plain, f"-af atrim=end={last['start']}")
            tail = media.ffmpeg(self.new_file(), "-i", plain, f"-af atrim={last['start']},{stress}")
            stressed = media.join(self.new_file(), [head, round(self.random.uniform(0.01, 0.6), 2), tail])
            parts += [stressed, round(self.random.uniform(1.2, 2), 2)]
            last_words += set(words(last["word"])[-1:]) & set(words(self.text(stressed))[-1:])
        together = words(self.text(*parts))
        return sum(word not in together for word in last_words), len(last_words)

    def repeated_line(self) -> tuple[int, int]:
        """Repeats that are lost or added."""
        line, count = self.cut(self.pick(1.5, 4.5)), self.random.randint(5, 11)
        after = self.cut(self.pick(4, 10))
        parts: list[Path | float] = [line, round(self.random.uniform(0.2, 0.8), 2)] * count
        heard = len(words(self.text(*parts, after))) - len(words(self.text(after)))
        return abs(round(heard / len(words(self.text(line)))) - count), count

    def changes_of_language(self) -> tuple[int, int]:
        """Words that are right in each sentence by itself, and wrong among the others."""
        languages = sorted({one.language for one in self.material})
        chosen = [self.pick(3, 13, self.random.choice(languages)) for _ in range(6)]
        files = [self.cut(one) for one in chosen]
        alone = sum(shared_words(one.text, self.text(file)) for one, file in zip(chosen, files, strict=True))
        together = self.text(*(part for file in files for part in (file, 0.5)))
        return alone - shared_words(" ".join(one.text for one in chosen), together), alone

    def one_foreign_sentence(self) -> tuple[int, int]:
        """The same, for a short sentence amid English."""
        language = self.random.choice(sorted({one.language for one in self.material} - {"en"}))
        foreign = self.pick(3, 9, language)
        file = self.cut(foreign)
        english = [self.cut(self.pick(6, 14)) for _ in range(4)]
        together = self.text(english[0], 0.5, english[1], 0.5, file, 0.5, english[2], 0.5, english[3])
        alone = shared_words(foreign.text, self.text(file))
        return max(alone - shared_words(foreign.text, together), 0), alone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="base")
    parser.add_argument("--cases", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--match", default="", help="runs the kinds whose names hold this")
    args = parser.parse_args()
    install_model(args.model)
    kinds: list[Callable[[Cases], tuple[int, int]]] = [
        Cases.noise_before_a_pause,
        Cases.stressed_last_word,
        Cases.repeated_line,
        Cases.changes_of_language,
        Cases.one_foreign_sentence,
    ]
    for kind in (kind for kind in kinds if args.match in kind.__name__):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            with (
                Daemon(scratch, WHISPER_MODEL=args.model, VIDEO_MCP_ALLOW_DIRS=scratch) as daemon,
                daemon.client() as client,
            ):
                cases = Cases(client, scratch, sentences(args.folder), args.seed)
                wrong, total = zip(*(kind(cases) for _ in range(args.cases)), strict=True)
                windows = daemon.metric("batch_windows_total")
                report(kind.__name__, wrong=sum(wrong), out_of=sum(total), each=list(map(int, wrong)), windows=windows)


if __name__ == "__main__":
    main()
