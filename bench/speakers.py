"""Times and scores the finding of speakers through MCP, beside sherpa-onnx.

FOLDER holds recordings. Those with NAME.rttm are scored as they are. Those with NAME.segments.tsv (a header, then a
start and an end on each line) are each one reader's, and are shuffled into conversations. The words are stored
beforehand, so the clock has only the speakers: from the call until the labelled transcript is stored.

--peer-models takes sherpa-onnx's own exports of pyannote's segmentation 3.0 and of the same CAM++.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
import wave
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy

from bench.common import recordings, report
from bench.score_speakers import Turn, score, turns
from rig.daemon import Client, Daemon, install_model
from rig.speaker_hub import modelscope

RATE = 16_000
SHORT_TURN_SECONDS = (1.5, 4.0)
Case = tuple[Path, list[Turn]]
# Gives a recording's turns, and the seconds that they took.
Finder = Callable[[Path], tuple[list[Turn], float]]


def samples(path: Path) -> numpy.ndarray:
    command = ["ffmpeg", "-v", "error", "-i", str(path), "-ac", "1", "-ar", str(RATE), "-f", "s16le", "-"]
    return numpy.frombuffer(subprocess.run(command, check=True, capture_output=True).stdout, "int16")


def utterances(path: Path) -> list[numpy.ndarray]:
    sound, rows = samples(path), path.with_suffix(".segments.tsv").read_text().splitlines()[1:]
    return [sound[int(float(start) * RATE) : int(float(end) * RATE)] for start, end, *_ in map(str.split, rows)]


def short_turns(sound: numpy.ndarray, chance: random.Random) -> Iterator[numpy.ndarray]:
    """An utterance without its silent ends, cut anywhere, even inside a word."""
    loud = numpy.flatnonzero(numpy.abs(sound) > 0.05 * numpy.abs(sound).max())
    sound = sound[loud[0] : loud[-1]]
    while len(sound) > SHORT_TURN_SECONDS[0] * RATE:
        piece, sound = numpy.split(sound, [int(chance.uniform(*SHORT_TURN_SECONDS) * RATE)])
        yield piece


def conversation(path: Path, said: list[tuple[str, numpy.ndarray]], pause: float) -> Case:
    truth, now = [], 0.0
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for reader, sound in said:
            file.writeframes(sound.tobytes() + bytes(2 * int(pause * RATE)))
            truth.append((now, now + len(sound) / RATE, reader))
            now = truth[-1][1] + pause
    return path, truth


def cases(args: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, list[Case]]]:
    found, chance = recordings(args.folder, args.match), random.Random(args.seed)
    references = [path for path in found if path.with_suffix(".rttm").exists()]
    if references:
        yield "references", [(path, turns(path.with_suffix(".rttm").read_text())) for path in references]
    readers = {path.stem: utterances(path) for path in found if path.with_suffix(".segments.tsv").exists()}
    for count in sorted({1, 2, len(readers)} if len(readers) > 1 else set(), reverse=True):
        whole = [(name, sound) for name in chance.sample(sorted(readers), count) for sound in readers[name]]
        short = [(name, piece) for name, sound in whole for piece in short_turns(sound, chance)]
        for kind, said, pause in ("whole utterances", whole, 0.5), ("short turns, no pause", short, 0.0):
            shuffled = [one for _ in range(args.repeats) for one in chance.sample(said, len(said))]
            yield f"{count} readers, {kind}", [conversation(scratch / f"{count}-{pause}.wav", shuffled, pause)]
            if args.repeats > 1:
                return


def ours(client: Client) -> Finder:
    def find(path: Path) -> tuple[list[Turn], float]:
        client.run("transcribe_video", path=str(path))
        started = time.perf_counter()
        job = client.run("transcribe_video", path=str(path), speakers=True, formats=["rttm"])
        seconds = time.perf_counter() - started
        return turns(client.text(job)), seconds

    return find


def sherpa(segmentation: str, embedding: str) -> Finder:
    import sherpa_onnx as peer

    threads = len(os.sched_getaffinity(0))
    pyannote = peer.OfflineSpeakerSegmentationPyannoteModelConfig(model=segmentation)
    config = peer.OfflineSpeakerDiarizationConfig(
        segmentation=peer.OfflineSpeakerSegmentationModelConfig(pyannote=pyannote, num_threads=threads),
        embedding=peer.SpeakerEmbeddingExtractorConfig(model=embedding, num_threads=threads),
        clustering=peer.FastClusteringConfig(threshold=0.5),
    )
    diarizer = peer.OfflineSpeakerDiarization(config)

    def find(path: Path) -> tuple[list[Turn], float]:
        started = time.perf_counter()
        found = diarizer.process(samples(path).astype("float32") / 32768).sort_by_start_time()
        return [(turn.start, turn.end, str(turn.speaker)) for turn in found], time.perf_counter() - started

    return find


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--repeats", type=int, default=1, help="makes only the first conversation, so many times as long"
    )
    parser.add_argument("--peer-models", nargs=2, metavar=("SEGMENTATION", "CAMPPLUS"))
    parser.add_argument("--peer-cases", default="", help="the peer gets only the cases whose names hold this")
    args = parser.parse_args()
    install_model("tiny")
    with tempfile.TemporaryDirectory() as name, modelscope() as hub:
        allowed = f"{name}:{args.folder.resolve()}"
        with (
            Daemon(Path(name), VIDEO_MCP_ALLOW_DIRS=allowed, MODELSCOPE_ENDPOINT=hub) as daemon,
            daemon.client() as client,
        ):
            own, peer = ours(client), args.peer_models and sherpa(*args.peer_models)
            own(conversation(Path(name, "warm.wav"), [("", samples(recordings(args.folder)[0])[: 9 * RATE])], 0)[0])
            for case, inputs in cases(args, Path(name)):
                finders = {"video-mcp": own} | ({"sherpa-onnx": peer} if peer and args.peer_cases in case else {})
                for system, find in finders.items():
                    found, seconds = zip(*(find(path) for path, _ in inputs), strict=True)
                    report(
                        case,
                        system=system,
                        audio_sec=round(sum(max(end for _, end, _ in truth) for _, truth in inputs)),
                        seconds=round(sum(seconds), 2),
                        voices=[len({speaker for *_, speaker in each}) for each in found],
                        **score([(truth, each) for (_, truth), each in zip(inputs, found, strict=True)]),
                    )
            report("daemon", peak_mb=round(daemon.memory_mb("VmHWM")))


if __name__ == "__main__":
    main()
