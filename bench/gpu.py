#!/usr/bin/env python3
"""Times video-mcp on one card, beside batched faster-whisper and transformers where they are installed.

    python3 bench/gpu.py path/to/video-mcp FOLDER_OF_RECORDINGS [--random-weights]

The recordings are looped to an hour of stereo Opus. video-mcp gets that as one job, and then as eight parts from eight
clients at once. Each peer gets the same file and the same weights, and its best batch size counts. Every side is warm
before its clock starts, and decoding the file is on the clock. Each result is one line of JSON.

It needs Python with numpy, ffmpeg, ffprobe, and a binary built with `--features cuda`.

--random-weights needs no network and no weights. It makes a model of the same shape that says the same number of
tokens in every window, and fails if any side decodes another number, or if video-mcp decodes a window again.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
if not importlib.util.find_spec("numpy"):
    sys.exit("this benchmark needs numpy: pip install numpy")

from bench.common import recordings, report
from bench.gpu_daemon import OwnRun, environment, models_folder, serving
from bench.gpu_peers import PEERS, Task
from bench.random_whisper import SHAPES, TOKEN_COUNTS, VOCABULARY_FILES, make_model
from rig import media

CLIENTS = 8
WARM_UP_SECONDS = 20
# Encoding is slow, so no more than this is encoded, and the rest is copies of it.
ENCODED_SECONDS = 300
OPUS_PACKET_SAMPLES = 960


@dataclass(frozen=True)
class Inputs:
    warm_up: Path
    whole: Path
    parts: list[Path]


def make_inputs(scratch: Path, sources: list[Path], seconds: float) -> Inputs:
    # The channels differ, as real ones do.
    stereo = "-af 'pan=stereo|c0=c0|c1=0.8*c0,aresample=48000,adelay=0|3S'"
    encoding = f"{stereo} -c:a libopus -b:a 128k -vbr constrained -t {min(seconds, ENCODED_SECONDS)}"
    encoded = media.ffmpeg(scratch / "encoded.opus", "-i", media.join(scratch / "joined.wav", sources), encoding)
    looped = media.ffmpeg(scratch / "looped.opus", "-stream_loop -1 -i", encoded, f"-t {seconds} -c copy")
    # Looping leaves a small jump in the times at each seam. ffmpeg 5 cannot mend that in the same run.
    even_times = f"-bsf:a setts=ts=STARTPTS+N*{OPUS_PACKET_SAMPLES}:duration={OPUS_PACKET_SAMPLES}"

    def first(length: float, name: str) -> Path:
        # The title makes each file's bytes its own, or equal files would share one job.
        copying = f"-t {length} -c copy {even_times} -metadata title={name}"
        return media.ffmpeg(scratch / f"{name}.opus", "-i", looped, copying)

    parts = [first(seconds / CLIENTS, f"part-{number}") for number in range(CLIENTS)]
    return Inputs(first(WARM_UP_SECONDS, "warm-up"), first(seconds, "whole"), parts)


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    # What random weights say in every window. None if the weights are real.
    planted_words: list[str] | None

    def report(self, what: str, **figures: object) -> None:
        weights = f"random, {len(self.planted_words)} tokens a window" if self.planted_words else "real"
        report(what, model=self.name, weights=weights, **figures)


def prepare_model(args: argparse.Namespace, scratch: Path) -> Model:
    if args.random_weights:
        folder = scratch / f"random-{args.model}"
        return Model(args.model, folder, make_model(folder, SHAPES[args.model], args.vocabulary, args.tokens))
    install = [args.binary, "install-model", args.model]
    if subprocess.run(install, env=environment(scratch), stdout=sys.stderr).returncode:
        sys.exit(f"{args.model} could not be installed. With no network, use --random-weights.")
    return Model(args.model, models_folder() / args.model, None)


def speed(audio_seconds: float, seconds: float) -> dict[str, float]:
    return {"seconds": round(seconds, 2), "times_real_time": round(audio_seconds / seconds, 1)}


def report_own(what: str, model: Model, run: OwnRun, audio_seconds: float) -> None:
    if not run.windows:
        sys.exit(f"{what}: the recordings hold no speech")
    # A retry adds a window without adding its words, so this also catches those that leave no verdict.
    if model.planted_words and (run.verdicts or run.words != model.planted_words * run.windows):
        sys.exit(
            f"{what}: each of {run.windows} windows should give the {len(model.planted_words)} planted words at its "
            f"first try. They gave {len(run.words)} words, starting {run.words[:8]}, "
            f"and failed these quality checks: {dict(run.verdicts)}."
        )
    dropped = run.verdicts["NoSpeech"]
    model.report(
        what,
        **speed(audio_seconds, run.seconds),
        windows=run.windows,
        decoded_again=run.verdicts.total() - dropped,
        dropped=dropped,
        batches=run.batches,
        batch_fill=round(run.windows / run.batch_slots, 2),
        gpu_memory_mb=run.gpu_memory_bytes and round(run.gpu_memory_bytes / 2**20),
        words=len(run.words),
        opening=" ".join(run.words[:12]),
    )


def compare(name: str, model: Model, task: Task, own_seconds: float) -> bool:
    """Reports on one peer, and returns False if it failed. That does not keep the next from running."""
    peer = PEERS[name]
    if missing := peer.missing_modules():
        report(name, skipped=f"not installed: {', '.join(missing)}")
        return True
    try:
        runs = peer.runs(task)
    except Exception as error:
        traceback.print_exc()
        report(name, failed=str(error))
        return False
    token_counts = {count for run in runs for count in run.token_counts}
    if model.planted_words and token_counts != {len(model.planted_words)}:
        report(name, failed=f"its windows had {sorted(token_counts)} tokens, and not {len(model.planted_words)}")
        return False
    best = min(runs, key=lambda run: run.seconds)
    model.report(
        name,
        we_are_faster_by=round(best.seconds / own_seconds, 2),
        **speed(media.duration(task.recording), best.seconds),
        version=peer.version(),
        compute=peer.compute(task.device),
        batch_size=best.batch_size,
        seconds_by_batch_size={run.batch_size: round(run.seconds, 2) for run in runs},
        windows=len(best.token_counts),
        tokens=sum(best.token_counts),
        opening=" ".join(best.text.split()[:12]),
    )
    return True


def missing_needs(args: argparse.Namespace) -> list[str]:
    missing = [f"{program} on the PATH" for program in ("ffmpeg", "ffprobe") if not shutil.which(program)]
    if not missing and b"libopus" not in subprocess.run(["ffmpeg", "-encoders"], capture_output=True).stdout:
        missing.append("an ffmpeg with the libopus encoder")
    if not shutil.which(args.binary):
        missing.append(f"a video-mcp that can be run at {args.binary}")
    if args.random_weights and (files := [file for file in VOCABULARY_FILES if not (args.vocabulary / file).is_file()]):
        missing.append(
            f"{', '.join(files)} in {args.vocabulary}: run `video-mcp install-model tiny` where there is a network, "
            "and give --vocabulary a copy of that model's JSON files"
        )
    return missing


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("binary", type=lambda path: Path(path).resolve())
    add("folder", type=Path)
    add("--match", default="*", help="which of the folder's recordings to loop")
    add("--model", default="large-v3", choices=SHAPES)
    add("--device", default="cuda", choices=["cuda", "cpu"])
    add("--minutes", type=float, default=60, help="the length of the one job, and of the eight together")
    add("--peers", nargs="*", default=list(PEERS), choices=PEERS, help="give none to time only video-mcp")
    add("--batch-sizes", type=int, nargs="+", default=[16, 32, 64], help="those that the peers try")
    add("--random-weights", action="store_true")
    add("--tokens", type=int, default=120, help="how many the random weights say in each window")
    add("--vocabulary", type=Path, default=models_folder() / "tiny", help="tiny's folder, for the random weights")
    args = parser.parse_args()
    if args.tokens not in TOKEN_COUNTS:
        parser.error(f"--tokens must be from {TOKEN_COUNTS[0]} to {TOKEN_COUNTS[-1]} to pass the quality checks")
    if args.minutes <= 0 or min(args.batch_sizes) <= 0:
        parser.error("--minutes and --batch-sizes must be above zero")
    return args


def main() -> None:
    args = arguments()
    if missing := missing_needs(args):
        sys.exit("\n- ".join(["this benchmark needs:", *missing]))
    sources = recordings(args.folder, args.match)
    # video-mcp would use every card, and the peers only one.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model, inputs = prepare_model(args, scratch), make_inputs(scratch, sources, 60 * args.minutes)
        audio_seconds = media.duration(inputs.whole)
        with serving(args.binary, scratch, model.folder, args.device) as daemon:
            cores = len(os.sched_getaffinity(0))
            model.report("set-up", daemon=daemon.description, cores=cores, audio_sec=round(audio_seconds))
            daemon.run([inputs.warm_up])
            one_job = daemon.run([inputs.whole])
            report_own("video-mcp, one job", model, one_job, audio_seconds)
            report_own("video-mcp, eight clients", model, daemon.run(inputs.parts), audio_seconds)
        task = Task(model.folder, args.device, one_job.language, inputs.warm_up, inputs.whole, args.batch_sizes)
        if failed := [peer for peer in args.peers if not compare(peer, model, task, one_job.seconds)]:
            sys.exit(f"{' and '.join(failed)} failed")


if __name__ == "__main__":
    main()
