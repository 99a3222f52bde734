"""Holds our Parakeet to transformers' in float32, stage by stage, on the start of a recording.

It needs torch, transformers and librosa, and `video-mcp install-model parakeet`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy
import torch
from transformers import AutoModelForTDT, AutoProcessor

from bench.common import report
from bench.peer_others import PARAKEET, RATE, read_samples


def reference(samples: numpy.ndarray) -> dict[str, torch.Tensor]:
    inputs = AutoProcessor.from_pretrained(PARAKEET)(samples, sampling_rate=RATE, return_tensors="pt")
    encoder = AutoModelForTDT.from_pretrained(PARAKEET).encoder
    states: list[torch.Tensor] = []
    for stage in [encoder.subsampling, *encoder.layers]:
        stage.register_forward_hook(lambda _stage, _inputs, output: states.append(output))
    with torch.inference_mode():
        encoder(**inputs)
    return {"features": inputs.input_features} | {f"layers-{count}": state for count, state in enumerate(states)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_folder")
    parser.add_argument("recording")
    args = parser.parse_args()
    samples = read_samples(args.recording)[: int(12.51 * RATE)]
    with tempfile.TemporaryDirectory() as folder:
        samples.tofile(Path(folder, "samples"))
        example = ["cargo", "run", "--quiet", "--release", "--example", "stages"]
        subprocess.run([*example, args.model_folder, folder], check=True)
        for name, expected in reference(samples).items():
            if Path(folder, name).exists():
                ours = numpy.fromfile(Path(folder, name), "float32")
                theirs = expected.numpy().ravel()[: len(ours)]
                report(name, relative_error=float(numpy.linalg.norm(ours - theirs) / numpy.linalg.norm(theirs)))


if __name__ == "__main__":
    main()
