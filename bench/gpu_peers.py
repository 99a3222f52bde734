"""The peers' side of the GPU benchmark. Each decodes greedily, gives no word times, and is told the language."""

import importlib.metadata
import importlib.util
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.peer_whisper import load_model

# Takes a file and a batch size. Gives the text, and the number of tokens in each window.
Transcriber = Callable[[Path, int], tuple[str, list[int]]]


@dataclass(frozen=True)
class Task:
    model_folder: Path
    device: str
    language: str
    warm_up: Path
    recording: Path
    batch_sizes: list[int]


@dataclass(frozen=True)
class PeerRun:
    batch_size: int
    seconds: float
    text: str
    token_counts: list[int]


def faster_whisper(task: Task, compute: str) -> Transcriber:
    from faster_whisper import BatchedInferencePipeline

    pipeline = BatchedInferencePipeline(load_model(str(task.model_folder), task.device, compute))

    def transcribe(file: Path, batch_size: int) -> tuple[str, list[int]]:
        # Without timestamps, each window is one segment.
        options = {"language": task.language, "beam_size": 1, "without_timestamps": True}
        windows = list(pipeline.transcribe(str(file), batch_size=batch_size, **options)[0])
        return "".join(window.text for window in windows), [len(window.tokens) for window in windows]

    return transcribe


def transformers(task: Task, compute: str) -> Transcriber:
    from bench.peer_transformers import load_pipeline

    pipeline = load_pipeline(task.model_folder, task.device, compute)

    def transcribe(file: Path, batch_size: int) -> tuple[str, list[int]]:
        decoding = {"language": task.language, "task": "transcribe", "num_beams": 1}
        result = pipeline(str(file), chunk_length_s=30, batch_size=batch_size, generate_kwargs=decoding)
        return result["text"], result["token_counts"]

    return transcribe


@dataclass(frozen=True)
class Peer:
    # The first is the peer itself.
    modules: tuple[str, ...]
    load: Callable[[Task, str], Transcriber]
    cpu_compute: str

    def missing_modules(self) -> list[str]:
        return [module for module in self.modules if not importlib.util.find_spec(module)]

    def version(self) -> str:
        return importlib.metadata.version(self.modules[0])

    def compute(self, device: str) -> str:
        return "float16" if device == "cuda" else self.cpu_compute

    def runs(self, task: Task) -> list[PeerRun]:
        """One for each batch size that fits. They get a process of their own, whose end frees the card."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(self.runs_in_this_process, task).result()

    def runs_in_this_process(self, task: Task) -> list[PeerRun]:
        transcribe = self.load(task, self.compute(task.device))
        transcribe(task.warm_up, min(task.batch_sizes))
        runs: list[PeerRun] = []
        for batch_size in sorted(task.batch_sizes):
            started = time.perf_counter()
            try:
                text, token_counts = transcribe(task.recording, batch_size)
            except RuntimeError as error:
                if runs and "out of memory" in str(error):
                    break
                raise
            runs.append(PeerRun(batch_size, time.perf_counter() - started, text, token_counts))
        return runs


PEERS = {
    "faster-whisper": Peer(("faster_whisper",), faster_whisper, cpu_compute="int8"),
    "transformers": Peer(("transformers", "torch"), transformers, cpu_compute="float32"),
}
