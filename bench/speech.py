"""Times transcription through MCP beside its peers, on the same recording.

The recordings are joined into one file. The reference of NAME.ext is NAME.txt. Both sides are warm
before the clock starts, and ours runs from the call until the transcript is stored.

default, batched and fastest are faster-whisper's modes. bfloat16 and float32 are Parakeet in transformers, and need
torch, transformers and librosa. openvino needs openvino-genai, and as --peer-model what this makes:

    optimum-cli export openvino --model openai/whisper-small --weight-format int8 FOLDER
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.common import recordings
from bench.peer_whisper import word_error_rate
from rig import media
from rig.daemon import Daemon, Json, install_model

FASTER_WHISPER = ["default", "batched", "fastest"]
OTHERS = ["bfloat16", "float32", "openvino"]


def ours(folder: Path, recording: Path, model: str, english: bool) -> Json:
    with Daemon(folder, WHISPER_MODEL=model, VIDEO_MCP_ALLOW_DIRS=folder) as daemon, daemon.client() as client:
        client.run("transcribe_video", path=str(media.speak(folder / "warm.wav", "Warming up.")))
        warm_windows, started = daemon.metric("batch_windows_total"), time.perf_counter()
        job = client.run("transcribe_video", path=str(recording))
        seconds = time.perf_counter() - started
        return {
            "mode": "video-mcp",
            "seconds": round(seconds, 2),
            "wer": word_error_rate([recording], [" ".join(client.text(job).splitlines())], english),
            "language": job["language"],
            "used": job["model"],
            "windows": daemon.metric("batch_windows_total") - warm_windows,
            "peak_mb": round(daemon.memory_mb("VmHWM")),
        }


def peer(model_folder: Path, recording: Path, mode: str, english: bool) -> Json:
    command = [sys.executable, "-m", "bench.peer_whisper", str(model_folder), str(recording), "--mode", mode]
    return json.loads(
        subprocess.run(command + ([] if english else ["--not-english"]), check=True, stdout=subprocess.PIPE).stdout
    )


def other_peer(args: argparse.Namespace, recording: Path, mode: str) -> Json:
    command = [args.peer_python, Path(__file__).with_name("peer_others.py"), mode, recording, *args.peer_model]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    wer = word_error_rate([recording], [result.pop("text")], not args.not_english)
    return {**result, "wer": wer}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="*", help="which of the folder's recordings to join")
    parser.add_argument("--model", default="base")
    parser.add_argument("--peer", nargs="*", default=["default", "fastest"], choices=FASTER_WHISPER + OTHERS)
    parser.add_argument("--peer-python", default=sys.executable, help="the Python that has transformers or OpenVINO")
    parser.add_argument("--peer-model", nargs=1, default=[], help="a folder with that peer's model")
    parser.add_argument("--not-english", action="store_true")
    args = parser.parse_args()
    model_folder, parts = install_model(args.model), recordings(args.folder, args.match)
    with tempfile.TemporaryDirectory() as scratch:
        joined = media.join(Path(scratch, "joined.flac"), parts)
        joined.with_suffix(".txt").write_text(
            " ".join(" ".join(part.with_suffix(".txt").read_text().split()) for part in parts)
        )
        own = ours(Path(scratch), joined, args.model, not args.not_english)
        print(json.dumps({"model": args.model, "audio_sec": round(media.duration(joined)), **own}), flush=True)
        for mode in args.peer:
            if mode in OTHERS:
                theirs = other_peer(args, joined, mode)
            else:
                theirs = peer(model_folder, joined, mode, not args.not_english)
            print(json.dumps({**theirs, "we_are_faster_by": round(theirs["seconds"] / own["seconds"], 2)}), flush=True)


if __name__ == "__main__":
    main()
