"""Times Parakeet in transformers, or Whisper in OpenVINO GenAI, on one recording. Prints one JSON line.

The model is loaded and warm before the clock starts, and decoding the file is on the clock. This file imports
nothing of ours, so that it can run in the peer's own environment.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable, Iterator

import numpy

RATE = 16_000
PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
Transcriber = Callable[[numpy.ndarray], str]


def read_samples(recording: str) -> numpy.ndarray:
    command = ["ffmpeg", "-v", "error", "-i", recording, "-ac", "1", "-ar", str(RATE), "-f", "f32le", "-"]
    return numpy.frombuffer(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout, "float32").copy()


def windows(samples: numpy.ndarray) -> Iterator[numpy.ndarray]:
    """Each is cut at its quietest moment between 15 and 30 s. Whole recordings are slower, and lose words."""
    while len(samples) > 30 * RATE:
        moments = samples[15 * RATE : 30 * RATE].reshape(-1, RATE // 5)
        cut = 15 * RATE + int((moments**2).sum(axis=1).argmin()) * (RATE // 5) + RATE // 10
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def parakeet(model_name: str, precision: str) -> Transcriber:
    import torch
    from transformers import AutoModelForTDT, AutoProcessor

    processor = AutoProcessor.from_pretrained(model_name)
    model = AutoModelForTDT.from_pretrained(model_name, dtype=getattr(torch, precision))

    def hear(window: numpy.ndarray) -> str:
        inputs = processor(window, sampling_rate=RATE, return_tensors="pt").to(dtype=model.dtype)
        with torch.inference_mode():
            return processor.batch_decode(model.generate(**inputs).sequences, skip_special_tokens=True)[0]

    return lambda samples: " ".join(map(hear, windows(samples)))


def openvino(folder: str) -> Transcriber:
    from openvino_genai import WhisperPipeline

    pipeline = WhisperPipeline(folder, "CPU")
    return lambda samples: pipeline.generate(samples, return_timestamps=True).texts[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["bfloat16", "float32", "openvino"])
    parser.add_argument("recording")
    parser.add_argument("model", nargs="?", default=PARAKEET)
    args = parser.parse_args()
    transcribe = openvino(args.model) if args.mode == "openvino" else parakeet(args.model, args.mode)
    transcribe(read_samples(args.recording)[: 2 * RATE])
    started = time.perf_counter()
    text = transcribe(read_samples(args.recording))
    print(json.dumps({"mode": args.mode, "seconds": round(time.perf_counter() - started, 2), "text": text}))


if __name__ == "__main__":
    main()
