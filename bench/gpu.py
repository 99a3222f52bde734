#!/usr/bin/env python3
"""The GPU check. Runs on its own, with only Python, ffmpeg and a video-mcp built with `--features cuda`:

    python3 bench/gpu.py path/to/video-mcp FOLDER_OF_RECORDINGS

It loops the recordings to an hour, and reports the speed and the card's memory. If torch and transformers are
installed, their batched pipeline then gets the same hour.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

AUDIO = {".flac", ".m4a", ".mp3", ".ogg", ".opus", ".wav"}


def looped(folder: Path, out: Path, seconds: float) -> Path:
    files = sorted(path for path in folder.iterdir() if path.suffix in AUDIO)
    inputs = [word for file in files for word in ("-i", str(file))]
    graph = f"concat=n={len(files)}:v=0:a=1,aformat=r=16000:cl=mono,aloop=-1:2e9"
    subprocess.run(["ffmpeg", "-v", "error", *inputs, "-filter_complex", graph, "-t", str(seconds), out], check=True)
    return out


def ours(binary: Path, files: list[Path], env: dict[str, str]) -> dict:
    subprocess.run([binary, "install-model", env["WHISPER_MODEL"]], env=env, check=True)
    with subprocess.Popen([binary, "serve"], env=env, stderr=subprocess.PIPE, text=True) as daemon:
        assert daemon.stderr
        try:
            for line in daemon.stderr:
                print(line, end="", file=sys.stderr)
                if address := re.search(r"listening on (http://\S+)/mcp", line):
                    break
            else:
                sys.exit("the daemon did not start")
            threading.Thread(target=sys.stderr.writelines, args=[daemon.stderr], daemon=True).start()
            for file in files:
                started = time.perf_counter()
                text = subprocess.run(
                    [binary, "transcribe", file], env=env, check=True, stdout=subprocess.PIPE, text=True
                ).stdout
                seconds = time.perf_counter() - started
            metrics = (
                urllib.request.build_opener(urllib.request.ProxyHandler({}))
                .open(f"{address[1]}/metrics")
                .read()
                .decode()
            )
        finally:
            daemon.terminate()
    figures = dict(re.findall(r"^video_mcp_((?:batch|gpu_memory_used)\S*) (\S+)", metrics, re.M))
    return {"seconds": round(seconds, 2), "words": len(text.split()), "opening": text[:80], **figures}


def peer(model: str, device: str, files: list[Path]) -> dict:
    import torch
    from transformers import pipeline

    dtype = torch.float16 if device == "cuda" else torch.float32
    recognise = pipeline("automatic-speech-recognition", f"openai/whisper-{model}", dtype=dtype, device=device)
    for file in files:
        started = time.perf_counter()
        text = recognise(
            str(file), chunk_length_s=30, batch_size=24, return_timestamps=True, generate_kwargs={"num_beams": 1}
        )["text"]
        seconds = time.perf_counter() - started
    return {"seconds": round(seconds, 2), "words": len(text.split())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="large-v3")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--minutes", type=float, default=60)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # The first warms each side up, and the second is timed.
        files = [
            looped(args.folder, Path(scratch, f"{n}.flac"), length) for n, length in enumerate((40, 60 * args.minutes))
        ]
        env = {
            "VIDEO_MCP_MODEL_CACHE_DIR": str(Path.home() / ".cache/video-mcp/models"),
            **os.environ,
            "VIDEO_MCP_DATA_DIR": scratch,
            "VIDEO_MCP_BIND": "127.0.0.1:0",
            "VIDEO_MCP_DEVICE": args.device,
            "VIDEO_MCP_SEMANTIC_SEARCH": "off",
            "WHISPER_MODEL": args.model,
        }
        own = ours(args.binary.resolve(), files, env)
        print(
            json.dumps({"what": "video-mcp", "times_real_time": round(60 * args.minutes / own["seconds"]), **own}),
            flush=True,
        )
        if importlib.util.find_spec("transformers"):
            theirs = peer(args.model, args.device, files)
            print(
                json.dumps(
                    {"what": "transformers", "we_are_faster_by": round(theirs["seconds"] / own["seconds"], 2), **theirs}
                )
            )


if __name__ == "__main__":
    main()
